"""Fitting a model of video: ISA filters and words without labels, then SVMs or an SVRNN on the words."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import jax
import numpy as np
from jaxtyping import Bool, Float, Int
from msgspec import structs
from scipy.sparse import vstack
from sklearn.utils.extmath import randomized_svd
from tqdm import tqdm

from svrnn_jax.config.derive import Plan, derive
from svrnn_jax.config.schema import Overrides
from svrnn_jax.data.footage import SKELETON
from svrnn_jax.data.recording import UNKNOWN, Dataset, Recording
from svrnn_jax.data.splits import inner_folds, split
from svrnn_jax.errors import UserError
from svrnn_jax.estimators.svrnn import train_by_plan
from svrnn_jax.kernels.chi_square import chi_square, kernel_width
from svrnn_jax.kernels.mkl import Mkl, Svm, fit_mkl, held_out_decisions
from svrnn_jax.pipelines.predictor import Predictor
from svrnn_jax.pipelines.saving import load_model, save_model
from svrnn_jax.pipelines.video.description import PoseBeliefs, clip_histograms, used_footage
from svrnn_jax.pipelines.video.predictor import TOGETHER, Gallery, VideoPredictor, pose_beliefs, stack_histograms
from svrnn_jax.threads import parallel_map
from svrnn_jax.training.parallel import run_side_by_side
from svrnn_jax.video.words import Words, fit_codebook, step_histograms

_MAX_CLIPS = 10_000
"""With labels, for the SVMs, whose kernels grow with its square."""
_MAX_COMPONENT_STEPS = 20_000
_PLATT_FOLDS, _SURE_MARGIN = 5, 0.5
_SKELETON_WIDTH = 8
"""Times the usual. Class probabilities differ far more than histograms do, and would drown them."""

type Kernels = Float[np.ndarray, "kernels clips clips"]
type Labels = Int[np.ndarray, "clips"]


def fit_bag_of_words(dataset: Dataset, overrides: Overrides, workdir: Path) -> Predictor:
    """Train on videos. Those without labels help to learn the filters and words.

    The model is kept in `workdir` as soon as it is whole, and a second call takes it from there.
    """
    finished = workdir / "checkpoints" / "model"
    if finished.exists():
        return load_model(finished)
    plan = derive(dataset, overrides)
    assert plan.preprocessor
    recipe = structs.replace(plan.config.video, seed=(plan.config.video.seed + plan.config.seed) % 2**32)
    videos = dataset.recordings
    labelled = sum(video.is_labelled for video in videos)
    if recipe.classifier == "mkl" and labelled > _MAX_CLIPS:
        raise UserError(f"{labelled:,} clips have labels, and the limit is {_MAX_CLIPS:,}. Train on fewer.")
    codebooks = {}
    for index, modality in enumerate(tqdm(videos[0].footage, "Learning filters", unit="modality")):
        key = jax.random.fold_in(jax.random.key(recipe.seed), index)
        footage = [used_footage(plan.preprocessor.clock, video)[modality] for video in videos]
        codebooks[modality] = fit_codebook(key, recipe.blocks, recipe.layers, recipe.words, footage)
    predictor = VideoPredictor(schema=plan.schema, preprocessor=plan.preprocessor, recipe=recipe, codebooks=codebooks)
    fit_classifier = _fit_svrnn_on_words if recipe.classifier == "svrnn" else _fit_svms
    save_model(fit_classifier(predictor, dataset, workdir), finished)
    return load_model(finished)


def _fit_svrnn_on_words(predictor: VideoPredictor, dataset: Dataset, workdir: Path) -> VideoPredictor:
    words = parallel_map(predictor.words, dataset.recordings, "Describing")
    components = {name: _fit_components(predictor, [video[name] for video in words]) for name in words[0]}
    predictor = replace(predictor, components=components)
    features = Dataset.of(list(map(predictor.word_features, dataset.recordings, words)), predictor.levels)
    features = replace(features, is_untrimmed=dataset.is_untrimmed)
    plan = _svrnn_plan(predictor, features)
    svrnns = run_side_by_side(lambda folder: train_by_plan(plan, features, folder), [workdir / "svrnn_1"])
    return replace(predictor, svrnns=tuple(svrnns))


def _fit_components(predictor: VideoPredictor, videos: Sequence[Words]) -> Float[np.ndarray, "components words"]:
    steps = [int(words.places[:, 0].max(initial=0)) + 1 for words in videos]
    interval = sum(steps) // _MAX_COMPONENT_STEPS + 1
    sample = vstack([step_histograms(words, count)[0][::interval] for words, count in zip(videos, steps, strict=True)])
    count = min(predictor.recipe.components, *sample.shape)
    return randomized_svd(sample, count, random_state=predictor.recipe.seed)[2].astype(np.float32)


def _svrnn_plan(predictor: VideoPredictor, dataset: Dataset) -> Plan:
    """Derive the settings of an SVRNN on words or on skeletons."""
    settings, on_words = predictor.recipe.training, bool(predictor.components)
    overrides: dict[str, object] = {"seed": predictor.recipe.seed, "model.synthesiser_width": 0}
    overrides |= {f"model.{name}_layers": settings.width for name in ("encoder", "mixing", "cell", "decoder")}
    overrides["training.objective.input_dropout"] = 0.2 if on_words else 0.0
    if settings.steps:
        overrides["training.steps"] = settings.steps
    # Words have no unit to get wrong, and a quiet video has few of them.
    return derive(dataset, overrides, check_magnitudes=not on_words)


def _fit_svms(predictor: VideoPredictor, dataset: Dataset, workdir: Path) -> VideoPredictor:
    unlabelled, clips = split(dataset.recordings, (video.is_labelled for video in dataset.recordings))
    labels = {level.name: np.array([clip.labels[level.name].max() for clip in clips]) for level in predictor.levels}
    poses: list[PoseBeliefs] = [{} for _ in clips]
    if clips[0].skeleton is not None:
        folds = inner_folds(clips, next(iter(labels.values())), predictor.recipe.training.folds)
        predictor, poses = _fit_skeleton_svrnns(predictor, clips, unlabelled, folds, workdir)
    words = parallel_map(predictor.words, clips, "Describing")
    mirrorings = {"auto": (False, True), "never": (False,), "always": (True,)}[predictor.recipe.mirror]
    choices = [_with_galleries(replace(predictor, mirrored=mirrored), words, poses) for mirrored in mirrorings]

    def margin(choice: tuple[VideoPredictor, Kernels]) -> float:
        mean_kernel = choice[1][[name != SKELETON for name in predictor.kernel_names]].mean(axis=0, keepdims=True)
        return sum(_held_out_margin(clips, known, mean_kernel, predictor.recipe.svm) for known in labels.values())

    predictor, kernels = max(choices, key=margin) if len(choices) > 1 else choices[0]
    alone = predictor.codebooks if len(clips[0].modalities) > 1 else ()
    machines: dict[str, dict[str, Mkl]] = {name: {} for name in (TOGETHER, *alone)}
    for name, by_level in machines.items():
        used = np.array([name == TOGETHER or kernel.startswith(name) for kernel in predictor.kernel_names])
        for level in predictor.levels:
            classes = len(level.classes)
            by_level[level.name] = _fit_machine(clips, labels[level.name], classes, kernels, used, predictor.recipe.svm)
    return replace(predictor, machines=machines)


def _fit_skeleton_svrnns(
    predictor: VideoPredictor, clips: list[Recording], unlabelled: list[Recording], folds: Labels, workdir: Path
) -> tuple[VideoPredictor, list[PoseBeliefs]]:
    """Train one SVRNN without each fold, and give each clip the beliefs of the one that never saw it."""
    skeletons = Dataset.of([video.poses for video in (*clips, *unlabelled)], predictor.levels)
    plan = _svrnn_plan(predictor, skeletons)
    assert plan.preprocessor

    def train_without(fold: int) -> Predictor:
        held_out = np.r_[folds == fold, np.zeros(len(unlabelled), bool)]
        train = split(skeletons.recordings, held_out).train
        return train_by_plan(plan, skeletons.subset(train), workdir / f"svrnn_{fold + 1}")

    svrnns: list = run_side_by_side(train_without, range(folds.max() + 1))
    poses: dict[int, PoseBeliefs] = {}
    for fold, svrnn in enumerate(svrnns):
        test = plan.preprocessor.assume_same_axes(split(clips, folds == fold).test)
        poses.update(zip(np.flatnonzero(folds == fold).tolist(), pose_beliefs([svrnn], test), strict=True))
    return replace(predictor, svrnns=tuple(svrnns)), [poses[index] for index in range(len(clips))]


def _with_galleries(
    predictor: VideoPredictor, words: Sequence[dict[str, Words]], poses: Sequence[PoseBeliefs]
) -> tuple[VideoPredictor, Kernels]:
    """Add the training clips' histograms to the model, and return the kernels between them."""
    clips = list(zip(words, poses, strict=True))
    rows = parallel_map(
        lambda clip: clip_histograms(*clip, predictor.recipe.grids, predictor.mirrored), clips, "Counting"
    )
    galleries, kernels = {}, np.empty((len(predictor.kernel_names), len(clips), len(clips)), np.float32)
    for name, histograms, kernel in zip(predictor.kernel_names, stack_histograms(rows), kernels, strict=True):
        distances = chi_square(histograms, histograms)
        galleries[name] = Gallery(histograms, kernel_width(distances) * (_SKELETON_WIDTH if name == SKELETON else 1))
        kernel[:] = np.exp(-distances / galleries[name].width)
    return replace(predictor, galleries=galleries), kernels


def _held_out_margin(clips: Sequence[Recording], labels: Labels, kernels: Kernels, svm: Svm) -> float:
    """Sum the lead of each clip's own class, by SVMs of the other folds. It is a smoother measure than accuracy."""
    known, folds = _labelled_folds(clips, labels)
    members = labels[known] == np.unique(labels[known])[:, None]
    decisions = held_out_decisions(kernels[:, known][:, :, known], members, folds, svm)
    leads = decisions[members.T] - np.where(members.T, -np.inf, np.nan_to_num(decisions, nan=-1)).max(axis=1)
    return float(np.nansum(leads.clip(-_SURE_MARGIN, _SURE_MARGIN)))


def _fit_machine(
    clips: Sequence[Recording],
    labels: Labels,
    classes: int,
    kernels: Kernels,
    used: Bool[np.ndarray, "kernels"],
    svm: Svm,
) -> Mkl:
    """Fit on the kernels `used` and the clips with a label. The other kernels and clips get weights of zero."""
    known, folds = _labelled_folds(clips, labels)
    machine = fit_mkl(kernels[np.ix_(used, known, known)], labels[known], folds, classes, svm)
    weights, coefficients = np.zeros((classes, len(used))), np.zeros((classes, len(clips)))
    weights[:, used], coefficients[:, known] = machine.weights, machine.coefficients
    return jax.tree.map(np.float32, machine._replace(weights=weights, coefficients=coefficients))


def _labelled_folds(clips: Sequence[Recording], labels: Labels) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices of the clips with a label, and the fold of each."""
    known = np.flatnonzero(labels != UNKNOWN)
    if len(np.unique(labels[known])) < 2:
        raise UserError("The training clips have fewer than two classes of a level. Label more clips.")
    return known, inner_folds([clips[index] for index in known.tolist()], labels[known], _PLATT_FOLDS)
