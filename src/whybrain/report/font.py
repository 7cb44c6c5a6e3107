"""Matplotlib's own typeface, cut down to the characters that figures mostly use.

A PDF embeds the letters that it shows. Picking them out of DejaVu Sans's 6,000 takes a third of a figure's time,
so the font is cut once, and kept beside Matplotlib's own cache. Other characters fall back on the whole font.
"""

from functools import cache
from pathlib import Path

import matplotlib
from filelock import FileLock
from matplotlib import font_manager

from whybrain.core.files import replacing

WHOLE = Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf")
FAMILY = "DejaVu Sans Common"
CHARACTERS = [*range(0x20, 0x7F), *map(ord, "\N{MINUS SIGN}\N{MULTIPLICATION SIGN}\N{ZERO WIDTH SPACE}°±²")]


def font_families() -> list[str]:
    """For Matplotlib's ``font.family``. A user's own choice of font stands."""
    chosen = matplotlib.rcParams["font.family"]
    return [_cut_family(), *chosen] if WHOLE.samefile(font_manager.findfont(font_manager.FontProperties())) else chosen


@cache
def _cut_family() -> str:
    path = Path(matplotlib.get_cachedir(), f"whybrain-{matplotlib.__version__}.ttf")
    with FileLock(path.with_suffix(".lock")):  # a sweep's jobs may all come here at once
        if not path.exists():
            _cut(WHOLE, path)
    font_manager.fontManager.ttflist.append(font_manager.FontEntry(str(path), name=FAMILY, size="scalable"))
    return FAMILY


def _cut(source: Path, target: Path) -> None:
    from fontTools import subset

    options = subset.Options(legacy_kern=True, notdef_outline=True, name_IDs=["*"])
    options.drop_tables += ["GDEF", "GPOS", "GSUB", "MATH", "FFTM"]
    with subset.load_font(source, options) as font, replacing(target) as file:
        subsetter = subset.Subsetter(options)
        subsetter.populate(unicodes=CHARACTERS)
        subsetter.subset(font)
        font.save(file)
