import io

import matplotlib
import numpy as np
from PIL import Image

from whybrain.core.figures import Figure, Heatmap, Line, Panel
from whybrain.report import drawing

CURVE = Panel([Line([1, 10, 1e4], [-1, 0, 2], "5 \N{MICRO SIGN}m")], title="Noise τ", x="Wave (°)", log_x=True)
FIGURE = Figure("both", "", "", [CURVE, Panel([Heatmap(np.eye(3), "Value")], y="AVAY")])


def saved(canvas, kind):
    canvas.savefig(file := io.BytesIO(), format=kind)
    return file


def test_the_short_cuts_draw_what_plain_matplotlib_does():
    with matplotlib.rc_context(drawing.STYLE):
        plain = np.asarray(Image.open(saved(drawing.compose(FIGURE), "png")), dtype=int)
    with drawing.drawn(FIGURE) as canvas:
        quick, pdf = np.asarray(Image.open(saved(canvas, "png"))), saved(canvas, "pdf").getvalue()
    assert (abs(quick - plain) > 64).mean() < 1e-4
    assert b"/FontFile2" in pdf  # TrueType, which can be edited
    assert b"/Type3" not in pdf


def test_a_users_own_font_stands():
    with matplotlib.rc_context({"font.family": "DejaVu Serif"}), drawing.drawn(FIGURE) as canvas:
        assert canvas.axes[0].title.get_fontname() == "DejaVu Serif"
