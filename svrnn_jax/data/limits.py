"""The largest input that is taken. Sizes are checked as a header claims them, before anything is decoded."""

from svrnn_jax.errors import UserError

MOST_FRAMES, MOST_ENTITIES, MOST_JOINTS = 20_000_000, 64, 1_000
MOST_COLUMNS, MOST_VALUES, MOST_CLASSES = 10_000, 500_000_000, 1_000
MOST_PIXELS = 80_000_000
MOST_UNPACKED = 8 * MOST_VALUES
"""Bytes, for a file in an archive or an array in a compressed file."""


def check_size(place: str, frames: int, entities: int, values: int, joints: int = 0) -> None:
    """`values` are those of one entity in one frame."""
    _check(place, entities, MOST_ENTITIES, "individuals", "Join the tracks of each, or leave out their ids")
    _check(place, joints, MOST_JOINTS, "joints", "Keep fewer")
    _check(
        place, values, MOST_COLUMNS, "values for each individual", "Give one row to each frame, or keep fewer columns"
    )
    _check(place, frames, MOST_FRAMES, "frames", "Cut it into shorter files")
    check_values(place, frames * entities * values)


def check_values(place: str, count: int) -> None:
    _check(place, count, MOST_VALUES, "values", "Cut it into shorter files")


def check_picture(place: str, height: int, width: int) -> None:
    _check(place, height * width, MOST_PIXELS, "pixels in a frame", "Scale it down")


def check_unpacked(place: str, size: int) -> None:
    _check(place, size, MOST_UNPACKED, "bytes when unpacked", "Cut it into smaller files")


def _check(place: str, count: int, most: int, what: str, remedy: str) -> None:
    if count > most:
        raise UserError(f"{place} has {count:,} {what}, and the limit is {most:,}. {remedy}.")
