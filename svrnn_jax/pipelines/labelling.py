"""Labelling readings with a model of either kind."""

from collections.abc import Sequence

from svrnn_jax.data.recording import Recording, Up
from svrnn_jax.errors import UserError
from svrnn_jax.pipelines.saved import AnyModel
from svrnn_jax.pipelines.timelines import Timeline, label_readings
from svrnn_jax.pipelines.video.labelling import label_films
from svrnn_jax.pipelines.video.model import TOGETHER, VideoModel
from svrnn_jax.pipelines.video.reading import as_films, check_films
from svrnn_jax.preprocess.preprocessor import fitted


def prepared(model: AnyModel, readings: Sequence[Recording], up: Up | None) -> tuple[Sequence[Recording], list[str]]:
    """The readings as the model takes them, and notes; or the reason why they cannot be."""
    if isinstance(model, VideoModel):
        films = as_films(model.expects, readings)
        return films, check_films(model.recipe, model.expects.clock, films, model.levels)
    for film in (one for one in readings if one.is_video and one.skeleton is None):
        raise UserError(f"{film.place} is video, and the model was trained on poses or sensors. Give those.")
    poses = [one.poses if one.is_video else one for one in readings]
    return fitted(model.expects, model.model.spec.schema, poses, up), []


def timelines_by_method(
    model: AnyModel, readings: Sequence[Recording], ahead: int = 1, up: Up | None = None
) -> dict[str, list[Timeline]]:
    """Of `prepared` readings. The model's own come first, and then any of its modalities alone."""
    if not isinstance(model, VideoModel):
        return {"SVRNN": label_readings(model, readings, ahead)}
    found = label_films(model, [one for one in readings if one.is_video], ahead, up)
    return {
        f"ISA + {model.recipe.classifier.upper()}" if name == TOGETHER else name: own for name, own in found.items()
    }
