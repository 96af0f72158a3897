"""Training a model of video. Every stage sees the films that it is given, and no others."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import jax
import numpy as np
from msgspec import structs
from tqdm import tqdm

from svrnn_jax.data.copies import related_groups
from svrnn_jax.data.footage import SKELETON
from svrnn_jax.data.recording import UNKNOWN, Level, Recording, Up
from svrnn_jax.errors import UserError
from svrnn_jax.kernels.chi_square import chi_square, kernel_width
from svrnn_jax.kernels.mkl import Mkl, fit_mkl, held_out_decisions
from svrnn_jax.pipelines.course import Course, as_steps
from svrnn_jax.pipelines.recipe import derive
from svrnn_jax.pipelines.video.clips import PoseBeliefs, clip_histograms, pose_beliefs, stacked
from svrnn_jax.pipelines.video.model import TOGETHER, Gallery, VideoIntake, VideoModel, VideoRecipe
from svrnn_jax.pipelines.video.online import fit_components, word_reading
from svrnn_jax.pipelines.video.reading import at_rate, film_words
from svrnn_jax.preprocess.fitting import survey
from svrnn_jax.preprocess.preprocessor import fitted
from svrnn_jax.threads import parallel_map
from svrnn_jax.video.words import Words, fit_codebook

MOST_CLIPS = 10_000
"""With labels, for the SVMs, whose kernels grow with its square."""
_PLATT_FOLDS, _SURE = 5, 0.5
_SKELETON_WIDTH = 8
"""Times the usual. Class probabilities differ far more than histograms do, and would drown them."""


def fit_video(
    recipe: VideoRecipe,
    intake: VideoIntake,
    levels: Sequence[Level],
    films: Sequence[Recording],
    folder: Path,
    up: Up | None = None,
) -> VideoModel:
    """Films without labels help to learn the filters and words. Any SVRNN keeps its checkpoints in `folder`."""
    model = VideoModel(recipe, intake, tuple(levels), {})
    labelled = [film for film in films if film.is_labelled]
    if recipe.classifier == "mkl" and len(labelled) > MOST_CLIPS:
        raise UserError(f"{len(labelled):,} clips have labels, and the limit is {MOST_CLIPS:,}. Train on fewer.")
    footage, names = [at_rate(intake.clock, film) for film in films], list(films[0].footage)
    for index, name in enumerate(tqdm(names, "Learning filters", unit="modality")):
        key = jax.random.fold_in(jax.random.key(recipe.seed), index)
        model.codebooks[name] = fit_codebook(
            key, recipe.blocks, recipe.layers, recipe.words, [own[name] for own in footage]
        )
    if recipe.classifier == "svrnn":
        return _fit_online(model, films, folder, up)
    return _fit_clips(model, labelled, [film for film in films if not film.is_labelled], folder, up)


def _fit_online(model: VideoModel, films: Sequence[Recording], folder: Path, up: Up | None) -> VideoModel:
    recipe, words = model.recipe, parallel_map(partial(film_words, model), films, "Describing")
    components = {
        name: fit_components([own[name] for own in words], recipe.components, recipe.seed) for name in words[0]
    }
    model = replace(model, components=components)
    course, readings = _course(model, [word_reading(model, *pair) for pair in zip(films, words, strict=True)], up)
    return replace(model, svrnns=tuple(course.train([(folder / "svrnn_1", readings)])))


def _fit_clips(
    model: VideoModel, clips: Sequence[Recording], unlabelled: Sequence[Recording], folder: Path, up: Up | None
) -> VideoModel:
    labels = {level.name: np.array([film.labels[level.name].max() for film in clips]) for level in model.levels}
    beliefs: dict[int, PoseBeliefs] = {}
    if SKELETON in model.expects.modalities:
        folds = _folds(clips, next(iter(labels.values())), model.recipe.training.folds)
        course, poses = _course(model, [film.poses for film in (*clips, *unlabelled)], up)
        rest = [[one for index, one in enumerate(poses) if index not in held] for held in map(set, folds)]
        svrnns = course.train([(folder / f"svrnn_{number}", own) for number, own in enumerate(rest, 1)])
        for svrnn, held in zip(svrnns, folds, strict=True):
            own = pose_beliefs([svrnn], [clips[index] for index in held], course.intake.up)
            beliefs |= zip(held, own, strict=True)
        model = replace(model, svrnns=tuple(svrnns))

    words = parallel_map(partial(film_words, model), clips, "Describing")
    choices = {"auto": (False, True), "never": (False,), "always": (True,)}[model.recipe.mirror]
    found = [_with_galleries(replace(model, mirrored=mirrored), words, beliefs) for mirrored in choices]

    def margin(choice: tuple[VideoModel, np.ndarray]) -> float:
        mean = choice[1][[name != SKELETON for name in model.kernel_names]].mean(axis=0, keepdims=True)
        return sum(_held_out_margin(model, clips, own, mean) for own in labels.values())

    model, kernels = max(found, key=margin) if len(found) > 1 else found[0]
    machines = {}
    for name in (TOGETHER, *(model.codebooks if len(model.expects.modalities) > 1 else ())):
        used = np.array([name == TOGETHER or kernel.startswith(name) for kernel in model.kernel_names])
        machines[name] = {
            one.name: _machine(model, one, clips, labels[one.name], kernels, used) for one in model.levels
        }
    return replace(model, machines=machines)


def _with_galleries(
    model: VideoModel, words: Sequence[dict[str, Words]], beliefs: dict[int, PoseBeliefs]
) -> tuple[VideoModel, np.ndarray]:
    """The model with the training clips' histograms, and its kernels between them."""
    clips = parallel_map(
        lambda index: clip_histograms(model, words[index], beliefs.get(index)), range(len(words)), "Counting"
    )
    galleries, kernels = {}, np.empty((len(model.kernel_names), len(clips), len(clips)), np.float32)
    for index, own in enumerate(stacked(clips)):
        distances = chi_square(own, own)
        name = model.kernel_names[index]
        galleries[name] = gallery = Gallery(own, kernel_width(distances) * (_SKELETON_WIDTH if name == SKELETON else 1))
        kernels[index] = np.exp(-distances / gallery.width)
    return replace(model, galleries=galleries), kernels


def _held_out_margin(model: VideoModel, clips: Sequence[Recording], labels: np.ndarray, kernels: np.ndarray) -> float:
    """The lead of each clip's own class, by SVMs of the other folds. It is a smoother measure than their accuracy."""
    known, folds = _known_folds(clips, labels)
    members = labels[known] == np.unique(labels[known])[:, None]
    decisions = held_out_decisions(kernels[:, known][:, :, known], members, folds, model.recipe.svm)
    leads = decisions[members.T] - np.where(members.T, -np.inf, np.nan_to_num(decisions, nan=-1)).max(axis=1)
    return float(np.nansum(leads.clip(-_SURE, _SURE)))


def _machine(
    model: VideoModel,
    level: Level,
    clips: Sequence[Recording],
    labels: np.ndarray,
    kernels: np.ndarray,
    used: np.ndarray,
) -> Mkl:
    """Over the kernels `used` and the clips with a label, and with zeros for the others."""
    known, folds = _known_folds(clips, labels)
    found = fit_mkl(kernels[np.ix_(used, known, known)], labels[known], folds, len(level.classes), model.recipe.svm)
    weights, coefficients = (np.zeros((len(level.classes), count)) for count in (len(used), len(clips)))
    weights[:, used], coefficients[:, known] = found.weights, found.coefficients
    return jax.tree.map(np.float32, found._replace(weights=weights, coefficients=coefficients))


def _known_folds(clips: Sequence[Recording], labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The clips with a label, and the fold of each."""
    known = np.flatnonzero(labels != UNKNOWN)
    if len(np.unique(labels[known])) < 2:
        raise UserError("The training clips have fewer than two classes of a level. Label more clips.")
    folds = np.zeros(len(known), int)
    for number, held in enumerate(_folds([clips[index] for index in known.tolist()], labels[known], _PLATT_FOLDS)):
        folds[held] = number
    return known, folds


def _folds(clips: Sequence[Recording], labels: np.ndarray, count: int) -> list[list[int]]:
    """Whole subjects if there are several, with copies together, and each class spread over the folds."""
    groups = related_groups(clips, by_subject=True)
    groups = groups if groups.max() >= 2 else related_groups(clips, by_subject=False)
    in_order = list(dict.fromkeys(groups[np.argsort(labels, kind="stable")].tolist()))
    folds = [np.flatnonzero(np.isin(groups, in_order[start::count])).tolist() for start in range(count)]
    return [fold for fold in folds if fold]


def _course(model: VideoModel, readings: Sequence[Recording], up: Up | None) -> tuple[Course, list[Recording]]:
    intake, schema = survey(readings, model.levels, up)
    # Words have no unit to get wrong, and a quiet video has few of them.
    intake = structs.replace(intake, magnitudes=()) if model.components else intake
    readings = fitted(intake, schema, readings, intake.up)
    recipe, own = derive(intake, schema, as_steps(intake, schema, readings)), model.recipe.training
    widths = dict.fromkeys(("encoder_layers", "mixing_layers", "cell_layers", "decoder_layers"), (own.width,))
    objective = structs.replace(recipe.training.objective, input_dropout=0.2 * bool(model.components))
    training = structs.replace(recipe.training, steps=own.steps or recipe.training.steps, objective=objective)
    sizes = structs.replace(recipe.model, **widths)
    return Course(
        intake, schema, structs.replace(recipe, seed=model.recipe.seed, model=sizes, training=training)
    ), readings
