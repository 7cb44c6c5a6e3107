"""Reading images with torchvision, and a network's layers with hooks."""

import torch
from PIL import Image
from torchvision import transforms

BATCH_SIZE = 8  # as whybrain's at 224 px


def batches(paths, size):
    """Each whole image, resized and padded to a square."""
    for start in range(0, len(paths), BATCH_SIZE):
        yield torch.stack([_square(Image.open(path).convert("RGB"), size) for path in paths[start:][:BATCH_SIZE]])


def _square(picture, size):
    width, height = (round(side * size / max(picture.size)) for side in picture.size)
    image = transforms.functional.to_tensor(picture.resize((width, height), Image.Resampling.BICUBIC))
    left, top = (size - width) // 2, (size - height) // 2
    return torch.nn.functional.pad(image, (left, size - width - left, top, size - height - top), value=0.5)


@torch.no_grad()
def features(network, layers, batches):
    outputs = {name: [] for name in layers}
    hooks = [
        network.get_submodule(name).register_forward_hook(lambda _, __, x, own=own: own.append(x.flatten(1).clone()))
        for name, own in outputs.items()
    ]
    normalise = transforms.Normalize(network.pretrained_cfg["mean"], network.pretrained_cfg["std"])
    for images in batches:
        network(normalise(images))
    for hook in hooks:
        hook.remove()
    return {name: torch.cat(own).numpy() for name, own in outputs.items()}
