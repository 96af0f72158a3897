"""What `train` does differently for poses and for video."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from svrnn_jax.data.footage import SKELETON
from svrnn_jax.data.names import listed
from svrnn_jax.data.recording import Gaps, Level, Recording, Up
from svrnn_jax.errors import UserError
from svrnn_jax.evaluation import trailing
from svrnn_jax.evaluation.holdout import Split
from svrnn_jax.evaluation.settings import checked_spec, with_changes
from svrnn_jax.kernels.mkl import Svm
from svrnn_jax.pipelines.course import Course, as_steps
from svrnn_jax.pipelines.recipe import derive
from svrnn_jax.pipelines.saved import AnyModel, load_model, save_model
from svrnn_jax.pipelines.skeleton import Predictor, total_steps
from svrnn_jax.pipelines.timelines import Timeline, label_readings
from svrnn_jax.pipelines.video.fitting import fit_video
from svrnn_jax.pipelines.video.model import FUSED_NORM, VideoIntake, VideoRecipe
from svrnn_jax.pipelines.video.reading import as_films, check_films, film_clock
from svrnn_jax.preprocess.fitting import survey
from svrnn_jax.preprocess.preprocessor import fitted
from svrnn_jax.report import readings as report
from svrnn_jax.settings import Settings

Job = tuple[Path, Sequence[Recording]]


class Choices(NamedTuple):
    """The user's."""

    up: Up | None
    confidence: float
    gaps: Gaps
    settings: Mapping[str, Any]


class Learner:
    readings: Sequence[Recording]
    """As the model takes them."""
    levels: Sequence[Level]
    recipe: Settings
    facts: dict[str, Any]
    """For `config.json`."""
    rows: list[list[str]]
    """Of the table of settings."""
    notes: list[str]

    def train(self, jobs: Sequence[Job]) -> Sequence[AnyModel]:
        """The first model is the one that is kept."""
        raise NotImplementedError

    def baseline(self, model: AnyModel, split: Split) -> list[Timeline]:
        raise NotImplementedError


def learner_for(readings: Sequence[Recording], levels: Sequence[Level], choices: Choices) -> Learner:
    return (VideoLearner if readings[0].is_video else PoseLearner)(readings, levels, choices)


class PoseLearner(Learner):
    def __init__(self, readings: Sequence[Recording], levels: Sequence[Level], choices: Choices) -> None:
        intake, schema = survey(readings, levels, choices.up)
        intake = replace(intake, confidence=choices.confidence, gaps=choices.gaps)
        self.readings, self.levels, self.notes = fitted(intake, schema, readings, intake.up), schema.levels, []
        steps = as_steps(intake, schema, self.readings)
        if not any(one.is_labelled for one in steps):
            raise UserError("Nobody is seen in any labelled frame. Check the files with `svrnn inspect`.")
        self.recipe = recipe = with_changes(derive(intake, schema, steps), choices.settings)
        self.course, self.facts = Course(intake, schema, recipe), {"intake": intake, "schema": schema}
        window = recipe.training.batch.window
        self.rows = [
            *report.anatomy_rows(intake, schema),
            ["window", f"{window} steps" if window else "whole clips"],
            ["mirroring", "yes, and the model is told when" if recipe.training.augmentation.mirror else "no"],
            ["training steps", str(total_steps(checked_spec(schema, recipe.model), recipe.training))],
        ]
        names = {name for one in readings for name in one.joints + one.columns}
        if unused := sorted(name for name in names if not intake.takes(name)):
            self.notes.append(f"Not used, being never seen, not in every file, or only counters: {listed(unused)}.")
        if not intake.always_upright and intake.up != "none":
            self.notes.append(
                f"Not every recording shows {intake.up} as up. That is fine if bodies lie down, but not if axes differ."
            )

    def train(self, jobs: Sequence[Job]) -> Sequence[AnyModel]:
        return self.course.train(jobs, generating=1)

    def baseline(self, model: AnyModel, split: Split) -> list[Timeline]:
        assert isinstance(model, Predictor)
        intake, schema, _ = self.course
        recognise = trailing.fit_trailing(schema, as_steps(intake, schema, split.train))
        return label_readings(model, split.test, recognise=recognise)


class VideoLearner(Learner):
    def __init__(self, readings: Sequence[Recording], levels: Sequence[Level], choices: Choices) -> None:
        films = [one for one in readings if one.is_video]
        for film in (film for film in films if film.modalities != films[0].modalities):
            raise UserError(
                f"{films[0].place} is {listed(films[0].modalities)}, and {film.place} is {listed(film.modalities)}. "
                "Put each modality in a folder rgb/ or depth/, with the same recordings in both."
            )
        clips = all(film.is_clip for film in films)
        svm = Svm(norm=FUSED_NORM) if SKELETON in films[0].modalities else Svm()
        derived = VideoRecipe(classifier="mkl" if clips else "svrnn", svm=svm)
        self.recipe = recipe = with_changes(derived, choices.settings)
        if recipe.classifier == "mkl" and not clips:
            raise UserError("--config.classifier=mkl needs one label for each whole clip. Leave it out.")
        intake = VideoIntake(films[0].modalities, film_clock(films, recipe.rate), choices.confidence, choices.gaps)
        self.video, self.intake, self.up, self.levels = recipe, intake, choices.up, levels
        self.readings, self.facts = as_films(intake, films), {"intake": intake, "levels": levels, "up": choices.up}
        self.notes, self.rows = check_films(recipe, intake.clock, films, levels), report.video_rows(intake, recipe)
        if SKELETON in intake.modalities:
            self.rows += report.anatomy_rows(*survey([film.poses for film in films], levels, choices.up))[:-1]

    def train(self, jobs: Sequence[Job]) -> Sequence[AnyModel]:
        """Each model is saved as soon as it is whole, and a second run takes up those that are."""
        for folder, readings in jobs:
            if not (folder / _UNCALIBRATED).exists():
                model = fit_video(
                    self.video, self.intake, self.levels, as_films(self.intake, readings), folder, self.up
                )
                save_model(model, folder / _UNCALIBRATED)
        return [load_model(folder / _UNCALIBRATED) for folder, _ in jobs]

    def baseline(self, model: AnyModel, split: Split) -> list[Timeline]:
        return trailing.thumbnail_timelines(self.levels, split.train, split.test)


_UNCALIBRATED = "checkpoints/model"
