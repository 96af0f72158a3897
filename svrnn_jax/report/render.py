"""Render a report's sections as one self-contained HTML page."""

import re
from collections.abc import Sequence
from pathlib import Path

import jinja2
from markupsafe import Markup, escape

from svrnn_jax.report import animation
from svrnn_jax.report.blocks import Section
from svrnn_jax.storage import write_text


def write_page(path: Path, title: str, lead: str, notes: Sequence[str], sections: Sequence[Section]) -> None:
    """Write a report to `path`.

    Args:
        path: The HTML file.
        title: The page's heading.
        lead: The paragraph under the heading.
        notes: What a reader has to know of the results.
        sections: The body. Sections with nothing to show are left out.
    """
    loader = jinja2.PackageLoader("svrnn_jax.report", ".")
    environment = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)
    environment.filters["with_code"] = lambda text: Markup(re.sub("`(.*?)`", r"<code>\1</code>", str(escape(text))))
    style = {"view": f"0 0 {animation.WIDTH} {animation.HEIGHT}", "given": animation.GIVEN}
    template = environment.get_template("report.html", globals=style)
    shown = [part for part in sections if part.table or part.pictures or part.animations or part.charts]
    write_text(path, template.render(title=title, lead=lead, notes=notes, sections=shown))
