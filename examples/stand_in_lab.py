"""Writes what own_network.py expects a lab to have: a folder of images and a .mat file. The spikes are simulated.

python examples/stand_in_lab.py
"""

from pathlib import Path

import numpy as np
from PIL import Image
from scipy.io import savemat

import whybrain as wb

if Path("images").exists() or Path("spikes.mat").exists():
    raise SystemExit("images/ or spikes.mat is here already, and may be real. Run this in another folder.")

simulated = wb.load_recording("simulated", n_stimuli=300, n_subjects=1, n_units=30)
names = np.array([f"{name}.png" for name in simulated.stimulus_ids], dtype=object)
Path("images").mkdir()
for name, image in zip(names, simulated.stimuli, strict=True):
    Image.fromarray((255 * image.transpose(1, 2, 0)).round().astype(np.uint8)).save(Path("images", name))

shown = np.random.default_rng(0).permutation(len(names))  # as in a real session, not in the folder's order
counts = np.concatenate([region.values for region in simulated.regions.values()], axis=2)[shown]
areas = [name for name, region in simulated.regions.items() for _ in region.unit_ids]
savemat("spikes.mat", {"counts": counts.transpose(2, 0, 1), "image": names[shown], "area": np.array(areas, object)})
