"""``report.html``: one page that needs no other file and no network."""

import base64
import io
from collections.abc import Mapping
from dataclasses import dataclass, field
from html import escape
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import yaml

from whybrain.core import Result, progress
from whybrain.core.figures import Figure
from whybrain.core.files import replacing
from whybrain.data.text import printable
from whybrain.report.animation import animation_in, as_gif, as_stills
from whybrain.report.drawing import drawn
from whybrain.report.tables import readable

PNG_DPI, PDF_DPI = 150, 300
CSS_PIXELS_PER_INCH = 96
MOST_ROWS, MOST_ROWS_FIRST = 500, 20


@dataclass(frozen=True)
class Page:
    """A report that a notebook shows in a frame, so that its style stays its own."""

    html: str = field(repr=False)

    def _repr_html_(self) -> str:
        return f'<iframe sandbox srcdoc="{escape(self.html)}" style="width: 100%; height: 80vh; border: 0"></iframe>'


def show(result: Result) -> Page:
    """The whole report, with its figures, as the last value of a notebook's cell. Nothing is written."""
    return Page(_page(result, None, {}))


def write_report(result: Result, folder: Path, details: Mapping[str, Any]) -> Path:
    """Write the page and each figure's PNG and PDF. ``details`` says how the run was made."""
    page = _page(result, folder / "figures", details)
    with replacing(folder / "report.html") as file:
        file.write(page.encode())
    return folder / "report.html"


def _page(result: Result, figure_folder: Path | None, details: Mapping[str, Any]) -> str:
    templates = jinja2.Environment(loader=jinja2.PackageLoader("whybrain.report", ""), autoescape=True)
    page = templates.get_template("report.html").render(
        result=result,
        headline=None if result.headline is None else readable(result.headline.head(MOST_ROWS)),
        scores=readable(result.scores.head(MOST_ROWS)),
        scores_first=result.headline is None and len(result.scores) <= MOST_ROWS_FIRST,
        figures=[_draw(figure, figure_folder) for figure in progress(result.figures, "Drawing")],
        is_saved=figure_folder is not None,
        details=yaml.safe_dump(
            {key: value for key, value in details.items() if value != {}}, sort_keys=False, allow_unicode=True
        ),
    )
    return printable(page)


def _draw(figure: Figure, folder: Path | None) -> dict[str, Any]:
    """What the page shows of a figure. Its files go into ``folder``."""
    png, pdf = io.BytesIO(), io.BytesIO()
    animation = animation_in(figure)
    with drawn(as_stills(figure, animation) if animation else figure) as canvas:
        canvas.savefig(png, format="png", dpi=PNG_DPI)
        if folder:
            canvas.savefig(pdf, format="pdf", dpi=PDF_DPI, metadata={"CreationDate": None})
    files = {"png": png.getvalue(), "pdf": pdf.getvalue()}
    kind, width = "png", round(canvas.get_figwidth() * CSS_PIXELS_PER_INCH)
    if animation:
        files["gif"], kind, width = as_gif(animation), "gif", np.shape(animation.frames)[2]
    if folder:
        for ending, content in files.items():
            with replacing(folder / f"{figure.name}.{ending}") as file:
                file.write(content)
    source = f"data:image/{kind};base64,{base64.b64encode(files[kind]).decode()}"
    return {"about": figure, "source": source, "width": width}
