"""What `train` is about to do, as tables and notes."""

from collections.abc import Sequence

from svrnn_jax.config.derive import Plan
from svrnn_jax.data.footage import SKELETON
from svrnn_jax.data.names import join_names, positions
from svrnn_jax.data.recording import Dataset, Recording
from svrnn_jax.data.splits import Split
from svrnn_jax.estimators.svrnn import total_steps
from svrnn_jax.preprocess.fitting import fit_preprocessor
from svrnn_jax.report.blocks import Section, Table
from svrnn_jax.report.recordings import class_table, overview, overview_table, preprocessor_rows

_LISTED_RECORDINGS = 20


def plan_sections(plan: Plan, recordings: Sequence[Recording], unit: str, splits: Sequence[Split]) -> list[Section]:
    """Tabulate the recordings, their labels and the derived settings. `unit` is what the splits hold out whole."""
    rows = _video_rows(plan, recordings) if recordings[0].is_video else _svrnn_rows(plan)
    if len(splits) > 1:
        rows.append(["held out", f"whole {unit}, in {len(splits)} folds"])
    elif splits:
        subjects = [subject for recording in splits[0].test for subject in recording.subjects if unit == "subjects"]
        names = dict.fromkeys(subjects or [recording.name for recording in splits[0].test])
        rows.append(["held out", f"whole {unit} ({join_names(list(names))})"])
    return [
        Section("Recordings", table=overview_table(overview(recordings), _LISTED_RECORDINGS)),
        Section("Labels", table=class_table(plan.schema.levels, recordings)),
        Section("Settings", "`config.json` has them all.", Table(["setting", "value"], rows, prose=True)),
    ]


def plan_notes(plan: Plan, recordings: Sequence[Recording]) -> list[str]:
    """Note what the plan leaves out of the recordings, or doubts about them."""
    preprocessor, notes = plan.preprocessor, plan.check(recordings)
    if preprocessor is None or recordings[0].is_video:
        return notes
    unused = set()
    for names in {recording.joints + recording.columns for recording in recordings}:
        used = positions(names, preprocessor.joints + preprocessor.columns)
        unused |= {name for index, name in enumerate(names) if index not in used}
    if unused:
        notes.append(f"Not used, being never seen, not in every file, or only counters: {join_names(sorted(unused))}.")
    if not preprocessor.always_upright and preprocessor.up != "none":
        notes.append(
            f"Not every recording shows {preprocessor.up} as up. "
            "That is fine if bodies lie down, but not if axes differ."
        )
    return notes


def _svrnn_rows(plan: Plan) -> list[list[str]]:
    assert plan.preprocessor
    training, rows = plan.config.training, preprocessor_rows(plan.preprocessor, plan.schema)
    if plan.config.estimator not in ("", "svrnn"):
        return [*rows, ["estimator", plan.config.estimator]]
    return [
        *rows,
        ["window", f"{training.batch.window} steps" if training.batch.window else "whole clips"],
        ["mirroring", "yes, and the model is told when" if training.augmentation.mirror else "no"],
        ["training steps", str(total_steps(training, plan.config.model.synthesiser_width > 0))],
    ]


def _video_rows(plan: Plan, videos: Sequence[Recording]) -> list[list[str]]:
    assert plan.preprocessor
    recipe, clock, modalities = plan.config.video, plan.preprocessor.clock, plan.preprocessor.modalities
    inner, outer = (
        f"{height} × {width} × {time}" for time, height, width in (recipe.blocks.inner, recipe.blocks.outer)
    )
    methods = {"mkl": f"multi-kernel SVMs over {len(recipe.grids)} grids", "svrnn": "an SVRNN on word histograms"}
    rate = f", {clock.fps / clock.stride:.4g} a second" if clock.fps else ""
    rows = [
        ["modalities", join_names(modalities)],
        ["frames used", f"one in {clock.stride}{rate}"],
        ["blocks", f"{inner}, inside {outer}"],
        ["words", str(recipe.words)],
        ["classifier", methods[recipe.classifier]],
    ]
    if SKELETON in modalities:
        skeletons = Dataset.of([video.poses for video in videos], plan.schema.levels)
        rows += preprocessor_rows(*fit_preprocessor(skeletons))[:-1]
    return rows
