"""Draws the gallery's pictures: one panel from each classic experiment's report, with its default settings.

python docs/gallery/draw.py                      # all of them: about four minutes, most of it TD-Gammon
python docs/gallery/draw.py networks/hopfield    # or some
"""

import io
import sys
from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name

import yaml
from PIL import Image

from whybrain.cli.catalogue import Catalogue
from whybrain.core import Result
from whybrain.report.drawing import drawn

WIDTH_PX, HEIGHT_PX, N_COLOURS = 330, 260, 48
DPI = {"conditioning/effects": 68, "action/tabular": 80, "inference/adaptive_encoding": 85}  # for smaller text
# Which figure, and which of its panels, counted from 0. The others show the first of the first.
PANELS = {
    "action/actor_critic": (0, 1),
    "action/dynamic_programming": (0, 1),
    "action/two_step": (0, 2),
    "coding/histogram_equalisation": (0, 1),
    "coding/maximum_entropy": (0, 1),
    "coding/predictive_coding": (1, 1),
    "coding/variance_is_salience": (1, 2),
    "conditioning/opponency": (0, 1),
    "conditioning/pain": (0, 2),
    "fit/speed_prior": (1, 0),
    "fit/two_step": (2, 1),
    "inference/adaptive_encoding": (0, 3),
    "inference/kalman_filter": (0, 1),
    "inference/slow_speed_prior": (0, 1),
    "navigation/heat_maze": (0, 2),
    "navigation/infotaxis": (0, 1),
    "navigation/moving_platform": (0, 1),
    "navigation/water_maze": (1, 4),
    "networks/hebb_oja": (0, 2),
    "networks/hopfield": (0, 2),
    "networks/perceptron": (0, 4),
    "spikes/poisson": (0, 1),
    "spikes/rate_estimation": (0, 3),
    "uncertainty/drugs": (0, 1),
    "uncertainty/memory": (0, 1),
    "uncertainty/vigilance": (0, 1),
}


def draw(name: str, result: Result) -> None:
    figure, panel = PANELS.get(name, (0, 0))
    alone, png = replace(result.figures[figure], panels=[result.figures[figure].panels[panel]]), io.BytesIO()
    dpi = DPI.get(name, 100)
    with drawn(alone) as canvas:
        canvas.set_size_inches(WIDTH_PX / dpi, HEIGHT_PX / dpi)
        canvas.set_layout_engine("constrained")
        canvas.savefig(png, format="png", dpi=dpi)
    picture = Image.open(png).convert("RGB").quantize(N_COLOURS, Image.Quantize.MAXCOVERAGE, kmeans=3)
    picture.save(Path(__file__).with_name(f"{name.replace('/', '-')}.png"), optimize=True)


if __name__ == "__main__":
    configs = {name: path for name, path in Catalogue("train").options("experiment").items() if "/" in name}
    for name in sys.argv[1:] or configs:
        draw(name, resolve_name(yaml.safe_load(configs[name].read_text("utf-8"))["_target_"])())
