"""The kinds of model that a ``model.pt`` may name. A file chooses among them, and never names code."""

from importlib.metadata import entry_points
from pkgutil import resolve_name
from typing import Any, TypeVar

from whybrain.core import InputError, choose

Kind = TypeVar("Kind", bound=type)

BUILT_IN = {  # imported on first use
    "cnn": "whybrain.models.cnn:CNN",
    "backbone": "whybrain.models.backbones:Backbone",
    "vae": "whybrain.models.vae.network:VAE",
    "linear_infomax": "whybrain.models.filters.linear:LinearFilters",
    "retina": "whybrain.models.filters.retina:Retina",
    "ica": "whybrain.models.filters.ica:IndependentComponents",
    "sparse_coding": "whybrain.models.filters.sparse:SparseCode",
    "dqn": "whybrain.models.dqn.agent:QNetwork",
}
ENTRY_POINT_GROUP = "whybrain.models"
_registered: dict[str, type] = {}


def register(model_class: Kind) -> Kind:
    """A decorator for a model of your own, which lets whybrain open the checkpoints that name its ``kind``."""
    name = getattr(model_class, "kind", None)
    if not isinstance(name, str) or name in BUILT_IN:
        raise InputError(f"{model_class.__name__} needs a kind of its own: set kind = 'my_model' in its class.")
    _registered[name] = model_class
    return model_class


def kind_named(name: str) -> Any:
    if name in BUILT_IN:
        return resolve_name(BUILT_IN[name])
    if name in _registered:
        return _registered[name]
    installed = entry_points(group=ENTRY_POINT_GROUP)
    advice = "For one of your own, mark its class with @whybrain.register, and add --import MODULE."
    return installed[choose("kind of model", name, [*BUILT_IN, *_registered, *installed.names], advice)].load()
