"""The README's picture, from the arrays that the runs of examples/objectives.py saved.

python examples/four_models.py [FOLDER]
"""

import sys
from pathlib import Path

import numpy as np
from matplotlib import colormaps

import whybrain as wb
from whybrain.extend import Figure, Panel, Pictures, score_table

folder = Path(sys.argv[1] if len(sys.argv) > 1 else "runs/objectives")
cnn, vae, retina, dqn = (np.load(folder / name / "arrays.npz") for name in ("cnn", "vae", "retina", "dqn"))
originals, from_the_top = vae["ladder/1/1/images"][:4], vae["ladder/2/1/images"][:4]
pairs = np.stack([originals, from_the_top], axis=1).reshape(-1, *originals.shape[1:])[..., :64, :]
values = dqn["maze/2/1/values"]
lowest, highest = np.nanmin(values), np.nanmax(values)
colours = colormaps["viridis"].with_extremes(bad="white")((values - lowest) / (highest - lowest))
pictures = {
    "CNN: a row of favourite\nimages for each deep unit": Pictures(cnn["preferred_images/4/1/images"], columns=6),
    "VAE: textures, and (right)\ndrawn from the top level": Pictures(pairs, columns=2),
    "Efficient coding: a retina's\nON and OFF cells": Pictures(retina["filters/1/1/images"][:72:2], columns=6),
    "Deep Q-network: the value\nof each place in a maze": Pictures(colours[None, ..., :3].transpose(0, 3, 1, 2)),
}
panels = [Panel([mark], title=title) for title, mark in pictures.items()]
figure = Figure("four_models", "What the four models learn", "All from built-in data.", panels, columns=4)
print(wb.save(wb.Result(figure.title, "", score_table([]), [figure]), folder / "picture"))
