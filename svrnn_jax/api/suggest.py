"""What to label next, as a labels file to fill in."""

from pathlib import Path
from typing import NamedTuple

import pandas as pd

from svrnn_jax.api.inputs import Data, Labels, read, with_labels
from svrnn_jax.api.predict import as_predictor, labelled_by
from svrnn_jax.data.io.labels.frames import apply_labels
from svrnn_jax.data.recording import Gaps, Up, usual_step
from svrnn_jax.errors import UserError
from svrnn_jax.pipelines.saved import AnyModel
from svrnn_jax.pipelines.suggestions import MOST_CANDIDATES, Stretch, most_useful
from svrnn_jax.pipelines.tables import write_csv


class Suggestions(NamedTuple):
    table: pd.DataFrame
    """Best first, with `label` empty."""
    text: str


def suggest(
    model: AnyModel | str | Path,
    data: Data,
    labels: Labels = None,
    *,
    count: int = 20,
    out: str | Path | None = None,
    gaps: Gaps | None = None,
    fps: float | None = None,
    up: Up | None = None,
) -> Suggestions:
    """The `count` stretches without a label that are most worth one. `out` is a CSV file that must not exist."""
    if not 1 <= count <= MOST_CANDIDATES:
        raise UserError(f"--count is {count}. Give 1 to {MOST_CANDIDATES}.")
    if out is not None and (Path(out).exists() or Path(out).suffix.lower() != ".csv"):
        raise UserError(f"{out} exists and may hold your labels, or is not a .csv file. Give a new .csv file as --out.")
    predictor = as_predictor(model)
    readings, notes = with_labels(read(data, fps=fps, confidence=predictor.expects.confidence), labels)
    readings = apply_labels(readings, gaps or predictor.expects.gaps, predictor.levels).readings
    _, methods, fit_notes = labelled_by(predictor, readings, 1, up)
    found = most_useful(predictor, next(iter(methods.values())), count)
    if not found:
        raise UserError("Every stretch has a label. Add recordings without any, or pass --gaps unlabelled.")
    table = pd.DataFrame(map(_row, found))
    if out is not None:
        write_csv(table, Path(out))
    lead = f"Suggested {len(found)} stretches. Fill in `label`, and give `svrnn train` this file as one more --labels."
    return Suggestions(table, "\n".join([lead, *notes, *fit_notes]))


def _row(stretch: Stretch) -> dict[str, object]:
    line, recording = stretch.line, stretch.line.recording
    first, last = line.rows[stretch.rows][[0, -1]] if stretch.rows != slice(0, len(line.rows)) else (0, -1)
    row: dict[str, object] = {
        "recording": recording.name,
        "start": recording.frames[first],
        "end": recording.frames[last],
        "label": "",
    }
    row |= {"entity": line.entity, "level": line.level.name, "subject": next(iter(recording.subjects), "")}
    row |= {"model_guess": line.level.classes[stretch.belief.argmax()], "doubt": round(stretch.doubt, 3)}
    if recording.times is not None:
        row |= {"start_time": recording.times[first], "end_time": recording.times[last] + usual_step(recording.times)}
    return row
