"""Reading images, recordings and layers."""

import numpy as np
import pandas as pd
import timm
import torch
from PIL import Image
from skimage import data
from speed.harness import Check, Race, case, new_folder, shared
from speed.peers import features as peer

import whybrain as wb
from whybrain.data.image_files import ImageFiles
from whybrain.data.resize import square_batches
from whybrain.probes.features import layer_features

RESNET_LAYERS = ["maxpool", "layer1", "layer2", "layer3", "layer4", "global_pool"]


@shared
def photographs(n_images, width, height):
    """JPEG files of views of one photograph, with a camera's noise."""
    folder, whole, rng = new_folder(), Image.fromarray(data.coffee()), np.random.default_rng(0)
    noise = rng.normal(0, 3, (height, width, 3))
    for number in range(n_images):
        left, top = rng.integers(100, size=2)
        view = whole.resize((width, height), box=(left, top, left + 400, top + 300))
        Image.fromarray((view + noise).clip(0, 255).astype(np.uint8)).save(folder / f"{number:04}.jpg", quality=90)
    return folder


@case({"500 JPEGs of 64 px, to 32": (500, 64, 64, 32), "40 JPEGs of 2,000 x 1,500 px, to 224": (40, 2000, 1500, 224)})
def images(n_images, width, height, size):
    """From files to batches of floats."""
    folder = photographs(n_images, width, height)
    return Race(
        lambda: torch.cat(list(square_batches(ImageFiles.find(folder), size))),
        {"Pillow and torchvision": lambda: torch.cat(list(peer.batches(sorted(folder.iterdir()), size)))},
        Check("pixels", "same", 0.03),
    )


@case({"The 40 JPEGs, decoded and no more": (40, 2000, 1500)})
def jpeg_floor(*sizes):
    folder = photographs(*sizes)
    return Race(lambda: [Image.open(path).getpixel((0, 0)) for path in folder.iterdir()])


@shared
def responses_file(suffix, n_stimuli, n_units):
    path = new_folder() / f"responses{suffix}"
    values = np.random.default_rng(0).random((n_stimuli, n_units), dtype=np.float32)
    np.save(path, values) if suffix == ".npy" else np.savetxt(path, values, "%.4f", ",")
    return path


@case({
    "CSV, 1,000 stimuli x 500 units": (".csv", 1000, 500),
    "CSV, 10,000 x 500": (".csv", 10_000, 500),
    "NumPy, 1,000 x 10,000": (".npy", 1000, 10_000),
    "NumPy, 10,000 x 10,000": (".npy", 10_000, 10_000),
})  # fmt: skip
def recording(suffix, n_stimuli, n_units):
    """The bare readers are a floor, not peers: `load_recording` also finds the layout, checks every value and hashes
    the file."""
    path, stimuli = responses_file(suffix, n_stimuli, n_units), np.zeros((n_stimuli, 8, 8), np.uint8)

    def ours():
        (region,) = wb.load_recording(stimuli=stimuli, responses=path, axes="stimuli,units").regions.values()
        return region.values[:, 0]

    readers = {
        ".csv": {"`pandas.read_csv`": lambda: pd.read_csv(path, header=None).to_numpy()},
        ".npy": {"`numpy.load`": lambda: np.load(path)},
    }
    return Race(ours, readers[suffix], Check("values", "same", 1e-6, lambda values: values[::97]))


@case({"ResNet-18, 16 images of 224 px": ("resnet18", 16), "ResNet-50, 24 images": ("resnet50", 24)})
def features(name, n_images):
    """Six layers, from images in memory."""
    torch.manual_seed(0)
    network, stimuli = timm.create_model(name, zero_init_last=False).eval(), torch.rand(n_images, 3, 224, 224)
    model = wb.Layers(network, RESNET_LAYERS)

    def ours():
        return layer_features(model, stimuli.numpy()).layers

    def hooks():
        return peer.features(network, RESNET_LAYERS, stimuli.split(peer.BATCH_SIZE))

    def relative(layers):
        return layers["global_pool"] / layers["global_pool"].max()

    return Race(ours, {"timm and hooks": hooks}, Check("features", "same", 1e-4, relative), arithmetic=ours)
