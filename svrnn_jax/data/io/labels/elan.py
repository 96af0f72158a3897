"""ELAN's annotation files (`.eaf`)."""

from pathlib import Path
from urllib.parse import unquote

from svrnn_jax.data.io import as_user_error
from svrnn_jax.data.recording import Annotation
from svrnn_jax.errors import UserError


def read_elan(path: Path) -> list[Annotation]:
    """Read every tier as a level of annotations in seconds.

    They belong to the first linked media file that names a recording, else to the recording with this file's name.
    """
    from pympi.Elan import Eaf

    # pympi raises a bare Exception for XML that it cannot parse.
    with as_user_error(f"{path} cannot be read as ELAN's format. Open it in ELAN, and save it again.", Exception):
        document = Eaf(str(path), suppress_version_warning=True)
        tiers = {tier: document.get_annotation_data_for_tier(tier) for tier in document.get_tier_names()}
    media = document.media_descriptors
    recording, *aliases = [unquote(medium.get("MEDIA_URL", "")).rpartition("/")[2] for medium in media] + [path.stem]
    origin = float(media[0].get("TIME_ORIGIN") or 0) if media else 0
    annotations = []
    for tier, entries in tiers.items():
        for start_ms, end_ms, text, *_ in entries:
            label = (text or "").strip()
            place = f'{path}, tier "{tier}", annotation "{" ".join(label.split())[:30]}"'
            if start_ms is None or end_ms is None:
                raise UserError(f"{place} is not aligned to a time. Give it both ends in ELAN.")
            start, end = (start_ms + origin) / 1000, (end_ms + origin) / 1000
            annotations.append(Annotation(place, recording, label, start, end, True, tier, aliases=tuple(aliases)))
    return annotations
