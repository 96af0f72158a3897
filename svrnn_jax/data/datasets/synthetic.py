"""Synthetic scenes of two people, for the demo and the tests.

An action is a script for where each person's body, hands and feet go. Elbows and knees follow from fixed bone lengths.
Builds, timing, handedness, roles and the camera's angle vary, every scene starts with two people standing, and the
joints jitter as a tracker's do.

A script is called with `time`, which runs from about 0 to about 1 over the scene, the `gap` in metres between the two
people at the start, and the `Moves` of the actor and of the partner, which it adds to.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from svrnn_jax.data.datasets import Data, kinect
from svrnn_jax.data.recording import Dataset, EntityType, Level, Recording, Schema

FPS = 15.0
PEOPLE = 16
_THIGH, _SHIN, _UPPER_ARM, _FOREARM, _HIP_HEIGHT = 0.45, 0.45, 0.30, 0.31, 0.88
_FORWARD, _UP, _RIGHT = np.eye(3)
_HANGING = np.array([0.05, -0.57, 0.03])
"""Where a hand rests, from its shoulder."""
_BOTH_HANDS, RIGHT_HAND = slice(None), 1


@dataclass
class Moves:
    """One person's script over time, in metres: x towards the partner, y up, z to the right."""

    advance: np.ndarray
    """How far the body has moved towards the partner in each frame."""
    lean: np.ndarray
    """The forward tilt of the spine in each frame, in radians."""
    hands: np.ndarray
    """2 × frames × 3: the left and the right hand, each from its shoulder, with z outwards."""
    kick: np.ndarray
    """Frames × 3: the right foot, from where walking would put it."""

    @staticmethod
    def standing(frames: int) -> "Moves":
        """Make the script of a person who stands still for this many frames."""
        return Moves(np.zeros(frames), np.zeros(frames), np.tile(_HANGING, (2, frames, 1)), np.zeros((frames, 3)))

    def reach(self, hands: slice | int, target: tuple[float, float, float], amount: np.ndarray) -> None:
        """Move these hands towards `target`, by the share `amount` of the way in each frame."""
        self.hands[hands] += amount[:, None] * (np.array(target) - _HANGING)


def _ramp(time: np.ndarray, start: float, end: float) -> np.ndarray:
    """Rise smoothly from 0 at `start` to 1 at `end`."""
    share = np.clip((time - start) / (end - start), 0, 1)
    return share**2 * (3 - 2 * share)


def pulse(time: np.ndarray, start: float, peak: float, end: float) -> np.ndarray:
    """Rise smoothly from 0 at the time `start` to 1 at `peak`, and fall back to 0 at `end`."""
    return _ramp(time, start, peak) - _ramp(time, peak, end)


def _approach(time: np.ndarray, gap: float, actor: Moves, partner: Moves) -> None:
    actor.advance += (gap - 0.55) * _ramp(time, 0, 1)


def _depart(time: np.ndarray, gap: float, actor: Moves, partner: Moves) -> None:
    actor.advance -= 0.9 * _ramp(time, 0, 1)


def _kick(time: np.ndarray, gap: float, actor: Moves, partner: Moves) -> None:
    swing = pulse(time, 0.2, 0.55, 0.9)
    actor.advance += (gap - 1.0) * _ramp(time, 0, 0.4)
    actor.kick += swing[:, None] * [0.7, 0.55, 0]
    actor.lean -= 0.25 * swing
    partner.advance -= 0.3 * _ramp(time, 0.45, 0.9)


def _strike(hands: slice | int, height: float, time: np.ndarray, gap: float, actor: Moves, partner: Moves) -> None:
    actor.advance += (gap - 0.8) * _ramp(time, 0, 0.55)
    actor.reach(hands, (0.58, height, -0.08), pulse(time, 0.15, 0.6, 1.1))
    actor.lean += 0.2 * pulse(time, 0.2, 0.6, 1)
    partner.advance -= 0.45 * _ramp(time, 0.55, 1)
    partner.lean -= 0.25 * pulse(time, 0.5, 0.7, 1)


def _shake_hands(time: np.ndarray, gap: float, actor: Moves, partner: Moves) -> None:
    for person, start in ((actor, 0.0), (partner, 0.15)):
        person.advance += (gap - 0.9) / 2 * _ramp(time, start, 0.55)
        person.reach(RIGHT_HAND, (0.42, -0.3, -0.18), _ramp(time, start + 0.1, 0.55))
        person.hands[RIGHT_HAND, :, 1] += 0.06 * np.sin(30 * time) * _ramp(time, 0.5, 0.6)


def _hug(time: np.ndarray, gap: float, actor: Moves, partner: Moves) -> None:
    for person, start, height in ((actor, 0.0, -0.02), (partner, 0.15, -0.25)):
        person.advance += (gap - 0.38) / 2 * _ramp(time, start, 0.8)
        person.reach(_BOTH_HANDS, (0.48, height, 0.08), _ramp(time, start + 0.15, 0.75))


def _bow(time: np.ndarray, gap: float, actor: Moves, partner: Moves) -> None:
    actor.lean += 0.75 * pulse(time, 0.05, 0.5, 0.95)
    partner.lean += 0.4 * pulse(time, 0.3, 0.7, 1.1)


SCRIPTS: dict[str, Callable[[np.ndarray, float, Moves, Moves], None]] = {
    "approaching": _approach,
    "departing": _depart,
    "kicking": _kick,
    "pushing": partial(_strike, _BOTH_HANDS, -0.1),
    "shaking hands": _shake_hands,
    "hugging": _hug,
    "bowing": _bow,
    "punching": partial(_strike, RIGHT_HAND, 0.05),
}


def _limb(base: np.ndarray, goal: np.ndarray, upper: float, lower: float, bend: np.ndarray) -> list[np.ndarray]:
    """Place the three joints of a limb that reaches from `base` as near to `goal` as it can, bent towards `bend`."""
    distance = np.linalg.norm(goal - base, axis=-1, keepdims=True)
    along = (goal - base) / distance
    distance = np.clip(distance, 0.1, 0.995 * (upper + lower))
    across = bend - np.sum(bend * along, axis=-1, keepdims=True) * along
    across /= np.linalg.norm(across, axis=-1, keepdims=True)
    bend_at = (upper**2 - lower**2 + distance**2) / (2 * distance)
    return [base, base + bend_at * along + np.sqrt(upper**2 - bend_at**2) * across, base + distance * along]


def body(moves: Moves, rng: np.random.Generator) -> np.ndarray:
    """Pose a body that follows `moves` and sways at random: time × joints × 3, in metres, as in `kinect.SKELETON`."""
    time = np.arange(len(moves.lean))[:, None] / FPS

    def sway(size: float, axes: int) -> np.ndarray:
        return size * np.sin(time * rng.uniform(1, 4, axes) + rng.uniform(0, 2 * np.pi, axes))

    lean = moves.lean[:, None] + sway(0.05, 1)
    spine = np.sin(lean) * _FORWARD + np.cos(lean) * _UP
    pelvis = moves.advance[:, None] * _FORWARD + _HIP_HEIGHT * _UP + sway(0.015, 3)
    neck = pelvis + 0.5 * spine
    phase = 2 * np.pi * moves.advance[:, None] / rng.uniform(0.9, 1.2) + np.pi * rng.integers(2)
    pace = np.minimum(np.abs(np.gradient(moves.advance))[:, None] * FPS, 1)
    arms: list[np.ndarray] = []
    legs: list[np.ndarray] = []
    for hand, side in zip(moves.hands, (-1, 1), strict=True):
        outwards = side * _RIGHT
        stride = side * np.sin(phase) * _FORWARD
        shoulder, hip = neck + 0.19 * outwards, pelvis + 0.1 * outwards
        goal = shoulder + hand * (_FORWARD + _UP + outwards) - 0.12 * pace * stride + sway(0.05, 3)
        arms += _limb(shoulder, goal, _UPPER_ARM, _FOREARM, 0.4 * outwards - _FORWARD - _UP)
        foot = hip * [1, 0, 1] + 0.18 * stride + 0.09 * pace * np.maximum(side * np.cos(phase), 0) * _UP
        legs += _limb(hip, foot + (moves.kick if side > 0 else 0), _THIGH, _SHIN, _FORWARD + 0.5 * _UP)
    return np.stack([neck + 0.22 * spine, neck, pelvis + 0.25 * spine, *arms, *legs], axis=1)


def scene(action: str, heights: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Generate one scene, as time × 2 people × joint coordinates, in metres.

    Args:
        action: One of `SCRIPTS`.
        heights: The factors by which the two bodies are scaled.
        rng: Draws the timing, the camera and the noise.
    """
    frames = int(rng.integers(18, 33))
    time = np.linspace(rng.uniform(-0.12, 0.05), rng.uniform(0.85, 1.1), frames)
    gap = rng.uniform(1.1, 1.7)
    actor, partner = Moves.standing(frames), Moves.standing(frames)
    SCRIPTS[action](time, gap, actor, partner)
    left_handed = rng.random() < 0.2
    people = []
    for person, height, facing in zip((actor, partner), heights, (1, -1), strict=True):
        joints = body(person, rng)
        if left_handed:
            pairs = np.array(kinect.SKELETON.mirror_pairs)
            joints[:, pairs] = joints[:, pairs[:, ::-1]]
            joints[..., 2] *= -1
        people.append((height * joints - gap / 2 * _FORWARD) * [facing, 1, facing])
    camera = Rotation.from_rotvec((rng.uniform(-0.5, 0.5) + np.pi * rng.integers(2)) * _UP).as_matrix()
    points = np.stack(people, axis=1)[:, rng.permutation(2)] @ camera + rng.uniform(-0.5, 0.5, 3) * [1, 0, 1]
    points += rng.normal(0, 0.008, points.shape) + rng.normal(0, 0.015, points.shape[1:])
    return points.reshape(frames, 2, -1).astype(np.float32)


def load(settings: Data, data_dir: Path | None) -> Dataset:
    """Generate `settings.scenes` scenes by fixed pairs of people. The last quarter of the pairs is the test set."""
    rng = np.random.default_rng(0)
    heights = rng.uniform(0.88, 1.1, (PEOPLE // 2, 2))
    classes = tuple(SCRIPTS)
    entities: dict[str, tuple[str, ...]] = {"person": ("person_0", "person_1")}
    recordings, test = [], set()
    for index in range(settings.scenes):
        name = f"synthetic_{index:03d}"
        pair = index * len(heights) // settings.scenes
        joints = scene(classes[index % len(classes)], heights[pair], rng)
        labels = {"action": np.full((len(joints), 1), index % len(classes), np.int32)}
        subjects = (f"synthetic_pair_{pair}",)
        recordings.append(Recording(name, np.arange(len(joints)), {"person": joints}, entities, labels, subjects))
        if pair >= 0.75 * len(heights):
            test.add(name)
    schema = Schema((EntityType("person", kinect.SIZE, kinect.SKELETON),), (Level("action", classes),), FPS)
    caveats = ("These scenes are synthetic. The scores say nothing about real recordings.",)
    title = "Synthetic two-person scenes"
    return Dataset(title, "generated by svrnn-jax", schema, recordings, [frozenset(test)], caveats)
