"""An ``Animation`` as a GIF for the page, and as a row of stills for paper."""

import io
from dataclasses import replace

import numpy as np
from PIL import Image

from whybrain.core.figures import Animation, Figure, Panel, Pictures

N_STILLS = 5


def animation_in(figure: Figure) -> Animation | None:
    return next((mark for panel in figure.panels for mark in panel.marks if isinstance(mark, Animation)), None)


def as_gif(animation: Animation) -> bytes:
    first, *rest = map(Image.fromarray, np.asarray(animation.frames))
    file = io.BytesIO()
    first.save(file, "GIF", save_all=True, append_images=rest, duration=1000 / animation.frames_per_s, loop=0)
    return file.getvalue()


def as_stills(figure: Figure, animation: Animation) -> Figure:
    frames = np.asarray(animation.frames)
    chosen = np.unique(np.linspace(0, len(frames) - 1, N_STILLS).astype(int))
    stills = Pictures(frames[chosen].transpose(0, 3, 1, 2) / 255, columns=len(chosen))
    return replace(figure, panels=[Panel([stills], title=f"Frames {', '.join(map(str, chosen))}")])
