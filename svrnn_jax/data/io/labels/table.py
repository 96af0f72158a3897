"""The labels file: `recording,start,end,label`, and optionally `entity`, `level` and `subject`."""

import re
from collections.abc import Sequence

from svrnn_jax.data.io.labels.sheet import Columns, roles_in
from svrnn_jax.data.recording import DEFAULT_LEVEL, Annotation
from svrnn_jax.errors import UserError

_SECONDS = "(times?|timesec|timeseconds|s|sec|secs|seconds)"
ROLES = {
    "recording": "(recording|file|video|clip)(name|id)?",
    "label": "label|class|behaviou?r|action|activity",
    "start": "start(frame)?|framestart|firstframe",
    "end": "(end|stop)(frame)?|frameend|lastframe",
    "start_time": f"start{_SECONDS}",
    "end_time": f"(end|stop){_SECONDS}",
    "entity": "entity|individual",
    "level": "level|tier",
    "subject": "(subject|participant)(id)?",
    "guess": "modelguess",
}


def is_header(cells: Sequence[str]) -> bool:
    roles = roles_in(cells, ROLES).keys()
    spans = {"start", "end"} <= roles or {"start_time", "end_time"} <= roles
    return ("label" in roles and spans) or ({"recording", "label"} <= roles and len(cells) <= len(roles) + 3)


def annotations(table: Columns, source: str, own_name: str) -> list[Annotation]:
    """Without a `recording` column, the file labels the recording that has its name."""
    for pair in (("start", "end"), ("start_time", "end_time")):
        if len(table.cells.keys() & set(pair)) == 1:
            raise UserError(f"{source} has only one of the columns {' and '.join(pair)}. Add the other.")
    frames, times = table.numbers("start", "end"), table.numbers("start_time", "end_time", seconds=True)
    found = []
    for row, place in enumerate(table.places):
        recording, label, entity, level, subject = (
            table.text(role)[row] for role in ("recording", "label", "entity", "level", "subject")
        )
        seconds = frames[0][row] is None and frames[1][row] is None
        start, end = (column[row] for column in (times if seconds else frames))
        if "guess" in table.cells:
            # Without the mark that kept a name from being a formula.
            recording, entity, level, subject = (
                re.sub("^'(?=[=+@-])", "", one) for one in (recording, entity, level, subject)
            )
        if "recording" in table.cells and not recording:
            raise UserError(f"{place} names no recording. Fill it in, or delete the row.")
        if (start is None) != (end is None):
            raise UserError(f"{place} has only one end. Give both, or neither for the whole recording.")
        if not seconds and not all(float(one or 0).is_integer() for one in (start, end)):
            raise UserError(
                f"{place}: {start:g} to {end:g} are not frame numbers. For seconds, name the columns start_time and "
                "end_time."
            )
        seconds &= start is not None
        found.append(
            Annotation(
                place,
                recording or own_name,
                label,
                start,
                end,
                seconds,
                level or DEFAULT_LEVEL,
                entity,
                subject,
                suggested="guess" in table.cells,
            )
        )
    return found
