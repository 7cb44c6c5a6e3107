"""``model.pt``: a model as its kind, the arguments that build it, and its weights.

The file holds tensors and plain values only, and its kind is looked up in a registry, so opening
someone else's runs none of their code.
"""

import io
from pathlib import Path
from typing import Any

import torch

from whybrain.core import InputError
from whybrain.core.files import replacing
from whybrain.models.kinds import kind_named

FORMAT = 1


def save_model(model: Any, path: Path) -> None:
    """Write a model that has a ``kind``, and an ``init`` that holds its constructor's arguments."""
    weights = {name: tensor.cpu() for name, tensor in model.state_dict().items()}
    write_tensors({"format": FORMAT, "kind": model.kind, "init": model.init, "state_dict": weights}, path)


def read_model(path: Path) -> Any:
    """The model in ``path``, in eval mode."""
    stored = read_tensors(path, ("kind", "init", "state_dict"), FORMAT)
    kind = kind_named(str(stored["kind"]))
    try:
        model = kind(**stored["init"])
        model.load_state_dict(stored["state_dict"])
    except (TypeError, RuntimeError, IndexError) as error:
        raise InputError(f"{path} is damaged: its weights and settings do not make a {stored['kind']}.") from error
    return model.eval()


def write_tensors(contents: dict[str, Any], path: Path) -> None:
    # Through memory, since torch.save hides a full disk behind an error of its own.
    buffer = io.BytesIO()
    torch.save(contents, buffer)
    with replacing(path) as file:
        file.write(buffer.getbuffer())


def read_tensors(path: Path, keys: tuple[str, ...], newest_format: int) -> dict[str, Any]:
    """The dictionary in one of whybrain's ``torch.save`` files, which must have ``keys``."""
    with path.open("rb") as file:
        try:
            stored = torch.load(file, map_location="cpu", weights_only=True)
        except Exception as error:  # a foreign or cut file can fail in almost any way
            raise InputError(
                f"{path} is cut short, or holds more than tensors and plain values, so it was not opened."
            ) from error
    if not (isinstance(stored, dict) and isinstance(stored.get("format"), int) and stored.keys() >= set(keys)):
        raise InputError(
            f"{path} is not a whybrain file of this kind, which holds format, {', '.join(keys)}. For a network "
            "of your own, load its weights in Python and wrap it in whybrain.Layers."
        )
    if stored["format"] > newest_format:
        raise InputError(f"{path} has format {stored['format']}, from a newer whybrain. Upgrade to open it.")
    return stored
