"""From films to words, at a model's rate."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from jaxtyping import Int

from svrnn_jax.data.footage import SKELETON, Footage
from svrnn_jax.data.names import listed
from svrnn_jax.data.recording import BACKGROUND, Level, Recording
from svrnn_jax.errors import UserError
from svrnn_jax.pipelines.video.model import VideoIntake, VideoModel, VideoRecipe
from svrnn_jax.preprocess.resampling import EARLY, LONG_GAP, Clock
from svrnn_jax.video.blocks import last_frame, moving_blocks, step_count
from svrnn_jax.video.words import Words, as_words

_FEWEST_STEPS = 2


def film_clock(films: Sequence[Recording], rate: float) -> Clock:
    rates = sorted(film.fps for film in films if film.fps)
    fps = round(rates[len(rates) // 2], 3) if rates else None
    return Clock(fps, stride=max(round((fps or rate) / rate), 1))


def as_films(expects: VideoIntake, readings: Sequence[Recording]) -> list[Recording]:
    """With the model's modalities and no others."""
    films = []
    for one in readings:
        has = one.modalities if one.is_video else ("poses",)
        if not one.is_video or set(expects.modalities) - set(has):
            raise UserError(
                f"{one.place} gives {listed(has)}, and the model takes {listed(expects.modalities)}. "
                "Give each of those, in a folder of its name."
            )
        footage = {name: one.footage[name] for name in expects.modalities if name != SKELETON}
        films.append(replace(one, footage=footage, skeleton=one.skeleton if SKELETON in expects.modalities else None))
    return films


def check_films(
    recipe: VideoRecipe, clock: Clock, films: Sequence[Recording], levels: Sequence[Level] = ()
) -> list[str]:
    """Refuse clips that are too short or motionless. Where stillness can be meant, it only gets a note."""
    least = _FEWEST_STEPS * recipe.blocks.stride[0]
    if short := [film for film in films if len(_rows(clock, film)) < least]:
        raise UserError(
            f"Too short, at {len(short[0])} frames: {listed([film.place for film in short], 3)}. "
            f"Give {(least - 1) * clock.stride + 1} frames or more, or leave it out."
        )
    still = [
        (film, own.place)
        for film in films
        for own in at_rate(clock, film).values()
        if not any(len(moving.corners) for moving in moving_blocks(recipe.blocks, own))
    ]
    faults = [place for film, place in still if recipe.classifier == "mkl" and not _may_be_still(film, levels)]
    if faults:
        raise UserError(f"Nothing moves in {listed(faults, 3)}. Leave it out, or train with such clips labelled none.")
    return [f"Nothing moves in {listed([place for _, place in still], 3)}."] * bool(still)


def at_rate(clock: Clock, film: Recording) -> dict[str, Footage]:
    rows = _rows(clock, film)
    return {name: own.take(rows) for name, own in film.footage.items()}


def film_words(model: VideoModel, film: Recording) -> dict[str, Words]:
    """By modality."""
    footage = at_rate(model.expects.clock, film)
    return {name: as_words(model.recipe.blocks, model.codebooks[name], own) for name, own in footage.items()}


def step_ends(model: VideoModel, film: Recording) -> Int[np.ndarray, "steps"]:
    """The film's row by which each step of words is complete."""
    rows, blocks = _rows(model.expects.clock, film), model.recipe.blocks
    return rows[last_frame(blocks, np.arange(step_count(blocks, len(rows))))]


def _rows(clock: Clock, film: Recording) -> Int[np.ndarray, "frames"]:
    """The first frame at or after each of the model's ticks."""
    ticks = clock.ticks(film) if clock.fps and film.times is not None else np.arange(len(film))
    ticks = np.cumsum(np.diff(ticks, prepend=0).clip(max=LONG_GAP * clock.stride)) + EARLY
    return np.searchsorted(ticks, np.arange(0, ticks[-1], clock.stride))


def _may_be_still(film: Recording, levels: Sequence[Level]) -> bool:
    """Whether there is a background class, and the film has no other label."""
    return any(BACKGROUND in level.classes for level in levels) and all(
        one.label == BACKGROUND for one in film.annotations
    )
