"""ELAN's annotation files. A tier is a level."""

from pathlib import Path
from urllib.parse import unquote

from svrnn_jax.data.recording import Annotation
from svrnn_jax.errors import UserError


def annotations(path: Path) -> list[Annotation]:
    """The recording is the first linked medium that fits one, else the one with the file's name."""
    from pympi.Elan import Eaf

    try:
        document = Eaf(str(path), suppress_version_warning=True)
        tiers = {tier: document.get_annotation_data_for_tier(tier) for tier in document.get_tier_names()}
    except Exception as error:  # pympi raises a bare Exception for XML that it cannot parse.
        raise UserError(f"{path} cannot be read as ELAN's format. Open it in ELAN, and save it again.") from error
    media = document.media_descriptors
    first, *others = [*(unquote(one.get("MEDIA_URL", "")).rpartition("/")[2] for one in media), path.stem]
    origin = float(media[0].get("TIME_ORIGIN") or 0) if media else 0
    found = []
    for tier, annotations in tiers.items():
        for start, end, text, *_ in annotations:
            place = f'{path}, tier "{tier}", annotation "{" ".join((text or "").split())[:30]}"'
            if start is None or end is None:
                raise UserError(f"{place} is not aligned to a time. Give it both ends in ELAN.")
            span = (start + origin) / 1000, (end + origin) / 1000
            found.append(Annotation(place, first, (text or "").strip(), *span, True, tier, aliases=tuple(others)))
    return found
