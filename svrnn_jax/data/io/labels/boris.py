"""BORIS's exports: aggregated events, with a row for each, and tabular events, with START and STOP rows."""

import re
from collections.abc import Sequence
from itertools import takewhile

from svrnn_jax.data.io.cells import Sheet, read_rows
from svrnn_jax.data.io.labels.table import find_roles, label_table
from svrnn_jax.data.names import plain
from svrnn_jax.data.recording import DEFAULT_LEVEL, Annotation
from svrnn_jax.errors import UserError

_ROLES = {
    "observation": "observationid",
    "media": "mediafile(name|path)?",
    "fps": "fps(frames)?",
    "entity": "subject",
    "label": "behaviou?r",
    "level": "behaviou?ralcategory",
    "status": "status|behaviou?rtype",
    "time": "time",
    "start": "starts",
    "end": "stops",
    "offset": "timeoffsets",
}
_REMEDY = 'Use BORIS\'s "Fix unpaired events".'


def is_header(cells: Sequence[str]) -> bool:
    """Tell whether these are the column names of either export."""
    roles = find_roles(cells, _ROLES).keys()
    return {"label", "time", "status"} <= roles or {"label", "entity", "start", "end"} <= roles


def read_boris(sheet: Sheet, file_name: str) -> tuple[list[Annotation], list[str]]:
    """Read the state events as annotations in seconds, and return them with notes for the user.

    An event's recording is its media file, else its observation, else `file_name`.
    """
    table = label_table(str(sheet.path), sheet.header, sheet.body(), _ROLES, sheet.separator)
    # Tabular exports may give the observation and its offset once, above the header.
    above = takewhile(lambda row: row != sheet.head[0], read_rows(sheet.path, sheet.separator))
    preamble = {plain(cells[0]): cells[1] for _, cells in above if len(cells) > 1}
    for row in table.rows:
        row |= {role: preamble.get(_ROLES[role], "") for role in {"observation", "offset"} - table.roles}
    numbers = table.numbers("time", "start", "end", "offset", seconds=True)
    is_aggregated = "start" in table.roles
    annotations = []
    started: dict[tuple[str, ...], Annotation] = {}
    for row, place, (time, start, end, offset) in zip(table.rows, table.places, numbers, strict=True):
        if (status := row["status"].upper()) == "POINT":
            continue
        start, end = (start, end) if is_aggregated else (time, time)
        if start is None or end is None:
            raise UserError(f"{place} has no time. Export the events again.")
        # BORIS adds an observation's offset to the times of its video.
        event = _event(row, place, file_name)._replace(start=start - (offset or 0), end=end - (offset or 0))
        key = (row["observation"], event.entity, event.label)
        if is_aggregated:
            annotations.append(event)
        elif status == "START" and key not in started:
            started[key] = event
        elif status == "STOP" and key in started:
            annotations.append(started.pop(key)._replace(end=event.end))
        else:
            raise UserError(f'{place}: this {status or "row"} of "{event.label}" is unpaired. {_REMEDY}')
    if endless := next(iter(started.values()), None):
        raise UserError(f'{endless.place}: "{endless.label}" starts and never stops. {_REMEDY}')
    points = sum(row["status"].upper() == "POINT" for row in table.rows)
    return annotations, [f"{points} point events of {file_name} last no time, and are not used."] if points else []


def _event(row: dict[str, str], place: str, file_name: str) -> Annotation:
    """Make a row's annotation, still without its start and end."""
    blank = ("nofocalsubject", "notdefined", "na")
    entity, level = ("" if plain(row[role]) in blank else row[role] for role in ("entity", "level"))
    media = re.split(r"[\\/]", row["media"])[-1]
    recording, *aliases = [name for name in (media, row["observation"], file_name) if name not in ("", "NA")]
    rate = re.match(r"\d+(\.\d+)?", row["fps"].replace(",", "."))
    event = Annotation(place, recording, row["label"], seconds=True, level=level or DEFAULT_LEVEL, entity=entity)
    return event._replace(fps=(float(rate[0]) or None) if rate else None, aliases=tuple(aliases))
