"""BORIS's exports: aggregated events, and tabular events with START and STOP rows."""

import re
from collections.abc import Sequence

from svrnn_jax.data.io.labels.sheet import Columns, roles_in
from svrnn_jax.data.names import plain
from svrnn_jax.data.recording import DEFAULT_LEVEL, Annotation
from svrnn_jax.errors import UserError

ROLES = {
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
_NOBODY = ("nofocalsubject", "notdefined", "na")


def is_header(cells: Sequence[str]) -> bool:
    roles = roles_in(cells, ROLES).keys()
    return {"label", "time", "status"} <= roles or {"label", "entity", "start", "end"} <= roles


def annotations(table: Columns, preamble: Sequence[list[str]], own_name: str) -> tuple[list[Annotation], list[str]]:
    """The state events, and notes. An event's recording is its media file, else its observation, else `own_name`."""
    above = {plain(cells[0]): cells[1] for cells in preamble if len(cells) > 1}
    known = {role: above.get(key, "") for role, key in (("observation", "observationid"), ("offset", "timeoffsets"))}
    table = table._replace(cells={role: [text] * len(table.places) for role, text in known.items()} | table.cells)
    times, starts, ends, offsets = table.numbers("time", "start", "end", "offset", seconds=True)
    found, points = [], 0
    started: dict[tuple[str, ...], Annotation] = {}
    for row, place in enumerate(table.places):
        observation, media, fps, entity, label, level, status = (table.text(role)[row] for role in list(ROLES)[:7])
        entity, level = ("" if plain(text) in _NOBODY else text for text in (entity, level))
        first, *others = [
            name for name in (re.split(r"[\\/]", media)[-1], observation, own_name) if name not in ("", "NA")
        ]
        rate = re.match(r"\d+([.,]\d+)?", fps)
        mark = Annotation(
            place, first, label, seconds=True, level=level or DEFAULT_LEVEL, entity=entity, aliases=tuple(others)
        )
        mark = mark._replace(fps=(float(rate[0].replace(",", ".")) or None) if rate else None)
        start, end = (starts[row], ends[row]) if "start" in table.cells else (times[row], times[row])
        key, status = (observation, entity, label), status.upper()
        if status == "POINT":
            points += 1
            continue
        if start is None or end is None:
            raise UserError(f"{place} has no time. Export the events again.")
        # BORIS adds an observation's offset to the times of its video.
        start, end = start - (offsets[row] or 0), end - (offsets[row] or 0)
        if "start" in table.cells:
            found.append(mark._replace(start=start, end=end))
        elif status == "START" and key not in started:
            started[key] = mark._replace(start=start)
        elif status == "STOP" and key in started:
            found.append(started.pop(key)._replace(end=end))
        else:
            raise UserError(
                f'{place}: this {status or "row"} of "{label}" is unpaired. Use BORIS\'s "Fix unpaired events".'
            )
    for mark in started.values():
        raise UserError(f'{mark.place}: "{mark.label}" starts and never stops. Use BORIS\'s "Fix unpaired events".')
    return found, [f"{points} point events of {own_name} last no time, and are not used."] * bool(points)
