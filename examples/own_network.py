"""Your own network against your own recordings. See docs/studies/own-network.md.

python examples/stand_in_lab.py    # only if you have no images/ and spikes.mat
python examples/own_network.py
"""

import torch
from torch import nn

import whybrain as wb

torch.manual_seed(0)
network = nn.Sequential()  # yours goes here; this one is untrained
for name, n_inputs in {"block1": 3, "block2": 32, "block3": 32, "block4": 32}.items():
    network.add_module(name, nn.Sequential(nn.Conv2d(n_inputs, 32, 5, padding=2), nn.ReLU(), nn.MaxPool2d(2)))

model = wb.Layers(network, preprocess=lambda images: images - 0.5, stimulus_size=64, name="mine")
recording = wb.load_recording(stimuli="images/", responses="spikes.mat")
result = wb.encoding([model, wb.load("pixels")], recording)
print(recording, result.summary, wb.save(result), sep="\n")
