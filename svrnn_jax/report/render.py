"""Sections as one self-contained page."""

import re
from collections.abc import Sequence
from pathlib import Path

import jinja2
from markupsafe import Markup, escape

from svrnn_jax.report import animation
from svrnn_jax.report.blocks import Section
from svrnn_jax.storage import write_text


def write_page(path: Path, title: str, lead: str, notes: Sequence[str], sections: Sequence[Section]) -> None:
    """Sections with nothing to show are left out."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("svrnn_jax.report", "."), autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.filters["with_code"] = lambda text: Markup(re.sub("`(.*?)`", r"<code>\1</code>", str(escape(text))))
    page = environment.get_template("report.html").render(
        title=title,
        lead=lead,
        notes=notes,
        sections=[one for one in sections if one.table or one.pictures or one.animations or one.charts],
        view=f"0 0 {animation.WIDTH} {animation.HEIGHT}",
        given=animation.GIVEN,
    )
    write_text(path, page)
