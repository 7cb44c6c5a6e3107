"""``report.html``: one page that needs no other file and no network."""

import base64
import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import yaml

from whybrain.core import Result, progress
from whybrain.core.figures import Figure
from whybrain.core.files import replacing
from whybrain.report.animation import animation_in, as_gif, as_stills
from whybrain.report.drawing import drawn
from whybrain.report.tables import readable

PNG_DPI = 150
CSS_PIXELS_PER_INCH = 96
MOST_ROWS = 500


def write_report(result: Result, folder: Path, details: Mapping[str, Any]) -> Path:
    """Write the page and each figure's PNG and PDF. ``details`` says how the run was made."""
    templates = jinja2.Environment(loader=jinja2.PackageLoader("whybrain.report", ""), autoescape=True)
    has_headline = result.headline is not None
    page = templates.get_template("report.html").render(
        result=result,
        headline=readable(result.headline.head(MOST_ROWS)) if result.headline is not None else None,
        scores=readable(result.scores.head(MOST_ROWS)),
        scores_first=not has_headline and len(result.scores) <= 20,
        figures=[_save_figure(figure, folder / "figures") for figure in progress(result.figures, "Drawing")],
        details=yaml.safe_dump(
            {key: value for key, value in details.items() if value != {}}, sort_keys=False, allow_unicode=True
        ),
    )
    with replacing(folder / "report.html") as file:
        file.write(page.encode(errors="replace"))
    return folder / "report.html"


def _save_figure(figure: Figure, folder: Path) -> dict[str, Any]:
    png = io.BytesIO()
    animation = animation_in(figure)
    with drawn(as_stills(figure, animation) if animation else figure) as canvas:
        canvas.savefig(png, format="png", dpi=PNG_DPI)
        with replacing(folder / f"{figure.name}.pdf") as file:
            canvas.savefig(file, format="pdf", dpi=300, metadata={"CreationDate": None})
    with replacing(folder / f"{figure.name}.png") as file:
        file.write(png.getvalue())
    shown, kind, width = png.getvalue(), "png", round(canvas.get_figwidth() * CSS_PIXELS_PER_INCH)
    if animation:
        shown, kind, width = as_gif(animation), "gif", np.shape(animation.frames)[2]
        with replacing(folder / f"{figure.name}.gif") as file:
            file.write(shown)
    return {"about": figure, "source": f"data:image/{kind};base64,{base64.b64encode(shown).decode()}", "width": width}
