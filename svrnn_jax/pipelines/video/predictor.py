"""A bag of words as a predictor: multi-kernel SVMs for whole clips, or an SVRNN on words for every frame."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import batched
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.sparse import csr_array, vstack

from svrnn_jax.data.footage import SKELETON
from svrnn_jax.data.recording import Level, Recording
from svrnn_jax.kernels.chi_square import chi_square
from svrnn_jax.kernels.mkl import Mkl
from svrnn_jax.pipelines.calibration import Calibration, tempered
from svrnn_jax.pipelines.predictor import Predictor, Recordings, Task
from svrnn_jax.pipelines.svrnn import SvrnnPredictor
from svrnn_jax.pipelines.timelines import Predictions, Timeline
from svrnn_jax.pipelines.video import description
from svrnn_jax.pipelines.video.description import PoseBeliefs
from svrnn_jax.pipelines.video.model import VideoRecipe
from svrnn_jax.preprocess.preprocessor import Preprocessor
from svrnn_jax.tasks.recognise import clip_belief
from svrnn_jax.threads import parallel_map
from svrnn_jax.video.words import Codebook, Words, as_words

TOGETHER = "together"
"""The name of the SVMs over all modalities."""
_PREFIX_GROWTH, _CLIPS_AT_ONCE = 1.5, 128


class Gallery(NamedTuple):
    """One kernel: the training clips' histograms, and its width."""

    histograms: csr_array
    width: float


@dataclass(frozen=True, kw_only=True)
class VideoPredictor(Predictor):
    """Learned filters and words, and a classifier on them."""

    recipe: VideoRecipe
    codebooks: dict[str, Codebook]
    """By modality."""
    galleries: dict[str, Gallery] = field(default_factory=dict)
    """By `kernel_names`."""
    mirrored: bool = False
    """Whether a histogram is the mean of a clip's and of its mirror image's."""
    machines: dict[str, dict[str, Mkl]] = field(default_factory=dict)
    """The SVMs: for `TOGETHER`, and for each modality of pictures if there are several modalities; then by level."""
    components: dict[str, Float[np.ndarray, "components words"]] = field(default_factory=dict)
    """By modality, for an SVRNN on words."""
    svrnns: tuple[SvrnnPredictor, ...] = ()
    """The one on words, or those on skeletons."""

    @property
    def name(self) -> str:
        """What reports call it."""
        return f"ISA + {self.recipe.classifier.upper()}"

    @property
    def step_preprocessor(self) -> Preprocessor:
        """That of the SVRNN on words, if there is one."""
        return (self.svrnns[0] if self.components else self).file_preprocessor

    @property
    def kernel_names(self) -> list[str]:
        """The name of each kernel, which begins with its modality."""
        grids = ["×".join(map(str, grid)) for grid in self.recipe.grids]
        names = [f"{modality} {grid}" for modality in self.codebooks for grid in grids]
        return [*names, SKELETON] if SKELETON in self.file_preprocessor.modalities else names

    def can(self, task: Task) -> bool:
        """Say whether the model does this task. It only recognises."""
        return task == "recognise"

    def words(self, video: Recording) -> dict[str, Words]:
        """Describe each modality of a conformed video as words."""
        footage = description.used_footage(self.file_preprocessor.clock, video)
        return {name: as_words(self.recipe.blocks, self.codebooks[name], footage[name]) for name in footage}

    def word_features(self, video: Recording, words: dict[str, Words]) -> Recording:
        """Make the input of the SVRNN on words."""
        ends = description.step_ends(self.file_preprocessor.clock, self.recipe.blocks, video)
        return description.word_features(video, words, self.components, ends)

    def predict(self, recordings: Recordings, ahead: int = 1) -> Predictions:
        """Label every frame of each video. The SVMs also say what each modality does alone."""
        videos = self.file_preprocessor.conform(recordings)
        notes = description.check_videos(self.recipe, self.file_preprocessor.clock, videos, self.levels)
        if self.recipe.classifier == "svrnn":
            features = parallel_map(lambda video: self.word_features(video, self.words(video)), videos, "Describing")
            svrnn = replace(self.svrnns[0], calibration=self.calibration)
            return Predictions(videos, svrnn.predict(features, ahead).timelines, notes)
        poses = pose_beliefs(self.svrnns, videos) if self.svrnns else [{} for _ in videos]
        batches = batched(zip(videos, poses, strict=True), _CLIPS_AT_ONCE, strict=False)
        clips = [timelines for batch in batches for timelines in self._classify(batch)]
        by_modality = {name: Predictions(videos, [clip[name] for clip in clips]) for name in clips[0]}
        return by_modality.pop(TOGETHER)._replace(notes=notes, by_modality=by_modality)

    def _classify(self, clips: Sequence[tuple[Recording, PoseBeliefs]]) -> Iterator[dict[str, list[Timeline]]]:
        """Yield each clip's timelines, by the modalities used."""
        described = parallel_map(lambda clip: self._prefix_histograms(*clip), clips, "Describing")
        by_kernel = stack_histograms([rows for _, prefixes in described for rows in prefixes])
        pairs = zip(by_kernel, self.galleries.values(), strict=True)
        kernels = np.array([np.exp(-chi_square(rows, gallery.histograms) / gallery.width) for rows, gallery in pairs])
        parts = np.split(kernels, np.cumsum([len(prefixes) for _, prefixes in described])[:-1], axis=1)
        for (video, poses), (ends, _), similarities in zip(clips, described, parts, strict=True):
            latest_prefix = np.searchsorted(ends, np.arange(len(video)), "right")
            timelines: dict[str, list[Timeline]] = {}
            for level in self.levels:
                calibration = self.calibration.get(level.name, Calibration())
                for name, machines in self.machines.items():
                    *prefixes, whole = machines[level.name].probabilities(similarities)
                    current = tempered(np.array([np.ones_like(whole), *prefixes]), calibration.frames)[latest_prefix]
                    clip = tempered(whole, calibration.clips)
                    timelines.setdefault(name, []).append(_one_segment(video, level, current, clip))
                if poses:
                    current = poses[level.name]
                    timelines.setdefault(SKELETON, []).append(_one_segment(video, level, current, clip_belief(current)))
            yield timelines

    def _prefix_histograms(self, video: Recording, poses: PoseBeliefs) -> tuple[np.ndarray, list[list[csr_array]]]:
        """Describe ever longer beginnings of a clip, and then all of it. Also return the last row of each beginning.

        Each costs a row of every kernel, so they thin out as the clip goes on. None depends on the clip's length.
        """
        words, grids = self.words(video), self.recipe.grids
        ends = description.step_ends(self.file_preprocessor.clock, self.recipe.blocks, video)
        last_rows, histograms, steps = [], [], 2
        while steps <= len(ends):
            last_rows.append(ends[steps - 1])
            early_words = {name: modality.before(steps) for name, modality in words.items()}
            early_poses = {name: level[: last_rows[-1] + 1] for name, level in poses.items()}
            histograms.append(description.clip_histograms(early_words, early_poses, grids, self.mirrored))
            steps = round(_PREFIX_GROWTH * steps)
        return np.array(last_rows), [*histograms, description.clip_histograms(words, poses, grids, self.mirrored)]


def pose_beliefs(svrnns: Sequence[SvrnnPredictor], videos: Recordings) -> list[PoseBeliefs]:
    """Average the SVRNNs' beliefs about each video's skeleton. With nobody in view, all classes are as likely."""
    levels = svrnns[0].levels
    totals = [{level.name: np.full((len(video), len(level.classes)), 1e-9) for level in levels} for video in videos]
    for svrnn in svrnns:
        for total, timelines in zip(totals, svrnn.predict(videos).timelines, strict=True):
            for timeline in timelines:
                total[timeline.level.name][timeline.rows] += timeline.current
    return [{name: sums / sums.sum(axis=1, keepdims=True) for name, sums in total.items()} for total in totals]


def stack_histograms(clips: Sequence[Sequence[csr_array]]) -> list[csr_array]:
    """Turn each clip's row for each kernel into each kernel's matrix of clips × bins."""
    return [vstack(rows, "csr") for rows in zip(*clips, strict=True)]


def _one_segment(video: Recording, level: Level, current: np.ndarray, clip: np.ndarray) -> Timeline:
    rows, breaks = np.arange(len(video)), np.zeros(len(video), bool)
    live, settled = current.argmax(axis=1), np.full(len(video), clip.argmax())
    return Timeline(video, level, 0, "", clip, rows, current, current, live, settled, breaks)
