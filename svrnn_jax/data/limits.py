"""Limits on the size of input. Sizes are checked as a header claims them, before anything is decoded.

Every check raises a `UserError` that begins with `place`, the name of the file.
"""

from svrnn_jax.errors import UserError

MAX_FRAMES = 20_000_000
MAX_ENTITIES = 64
MAX_JOINTS = 1_000
MAX_COLUMNS = 10_000
MAX_VALUES = 500_000_000
MAX_CLASSES = 1_000
MAX_PIXELS = 80_000_000


def check_size(place: str, frames: int, entities: int, columns: int, joints: int = 0) -> None:
    """Refuse a recording that is too large. `columns` counts the values of one entity in one frame."""
    _check(place, entities, MAX_ENTITIES, "individuals", "Join the tracks of each, or leave out their ids")
    _check(place, joints, MAX_JOINTS, "joints", "Keep fewer")
    remedy = "Give one row to each frame, or keep fewer columns"
    _check(place, columns, MAX_COLUMNS, "values for each individual", remedy)
    _check(place, frames, MAX_FRAMES, "frames", "Cut it into shorter files")
    check_values(place, frames * entities * columns)


def check_values(place: str, count: int) -> None:
    """Refuse a recording that has too many numbers in all."""
    _check(place, count, MAX_VALUES, "values", "Cut it into shorter files")


def check_picture(place: str, height: int, width: int) -> None:
    """Refuse a video frame that has too many pixels."""
    _check(place, height * width, MAX_PIXELS, "pixels in a frame", "Scale it down")


def check_unpacked(place: str, size: int) -> None:
    """Refuse compressed data that would unpack to `size` bytes, if that is more than `MAX_VALUES` float64s take."""
    _check(place, size, 8 * MAX_VALUES, "bytes when unpacked", "Cut it into smaller files")


def _check(place: str, count: int, limit: int, unit: str, remedy: str) -> None:
    if count > limit:
        raise UserError(f"{place} has {count:,} {unit}, and the limit is {limit:,}. {remedy}.")
