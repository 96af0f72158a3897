"""What to label next, as a labels file to fill in."""

from pathlib import Path
from typing import NamedTuple

import pandas as pd

from svrnn_jax.api.inputs import Data, Labels, annotate
from svrnn_jax.api.predict import ModelOrFolder, open_inputs, predict_with_notes
from svrnn_jax.data.io.labels.frames import apply_labels
from svrnn_jax.data.recording import Gaps, Up, usual_step
from svrnn_jax.errors import UserError
from svrnn_jax.pipelines.suggestions import MAX_CANDIDATES, Stretch, most_useful
from svrnn_jax.pipelines.tables import write_csv


class Suggestions(NamedTuple):
    """The stretches, best first and with `label` empty, and what the command prints."""

    table: pd.DataFrame
    text: str


def suggest(
    model: ModelOrFolder,
    data: Data,
    labels: Labels = None,
    *,
    count: int = 20,
    out: str | Path | None = None,
    gaps: Gaps | None = None,
    fps: float | None = None,
    up: Up | None = None,
) -> Suggestions:
    """List the `count` stretches without a label that are most worth one. `out` is a CSV file that must not exist."""
    if not 1 <= count <= MAX_CANDIDATES:
        raise UserError(f"--count is {count}. Give 1 to {MAX_CANDIDATES}.")
    if out is not None and (Path(out).exists() or Path(out).suffix.lower() != ".csv"):
        raise UserError(f"{out} exists and may hold your labels, or is not a .csv file. Give a new .csv file as --out.")
    predictor, recordings = open_inputs(model, data, fps, up)
    recordings, notes = annotate(recordings, labels)
    recordings = apply_labels(recordings, gaps or predictor.file_preprocessor.gaps, predictor.levels).recordings
    predictions = predict_with_notes(predictor, recordings)
    stretches = most_useful(predictor, predictions.all_timelines, count)
    if not stretches:
        raise UserError("Every stretch has a label. Add recordings without any, or pass --gaps unlabelled.")
    table = pd.DataFrame(map(_row, stretches))
    if out is not None:
        write_csv(table, Path(out))
    lead = f"Suggested {len(table)} stretches. Fill in `label`, and give `svrnn train` this file as one more --labels."
    return Suggestions(table, "\n".join([lead, *notes, *predictions.notes]))


def _row(stretch: Stretch) -> dict[str, object]:
    timeline, recording = stretch.timeline, stretch.timeline.recording
    rows = timeline.rows[stretch.rows]
    first, last = (0, -1) if len(rows) == len(timeline.rows) else (rows[0], rows[-1])
    row: dict[str, object] = {
        "recording": recording.name,
        "start": recording.frames[first],
        "end": recording.frames[last],
        "label": "",
        "entity": timeline.entity,
        "level": timeline.level.name,
        "subject": next(iter(recording.subjects), ""),
        "model_guess": timeline.level.classes[stretch.belief.argmax()],
        "doubt": round(stretch.doubt, 3),
    }
    if recording.times is not None:
        row |= {"start_time": recording.times[first], "end_time": recording.times[last] + usual_step(recording.times)}
    return row
