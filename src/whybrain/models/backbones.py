"""Any timm or torchvision architecture: pretrained, from scratch, or with a new read-out to fine-tune."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from torch import Tensor, hub, nn

from whybrain.core import InputError, choose
from whybrain.models.layers import Layers
from whybrain.models.preprocessing import Normalise
from whybrain.models.seeding import seeded

LIBRARIES = ("timm", "torchvision")
_RESCALE_INSIDE = ("googlenet", "inception_v3")  # their weights expect [-1, 1]; their extra heads are not used


class Preprocessing(NamedTuple):
    size: int
    mean: list[float]
    std: list[float]


class Backbone(Layers):
    """``architecture`` is ``timm:NAME[.TAG]`` or ``torchvision:NAME[.WEIGHTS]``.

    Size, mean and SD default to those that the architecture's weights were trained with.
    """

    kind = "backbone"

    def __init__(
        self,
        architecture: str,
        classes: Sequence[str] | None = None,
        size: int | None = None,
        mean: Sequence[float] | None = None,
        std: Sequence[float] | None = None,
        seed: int = 0,
    ) -> None:
        own = preprocessing(architecture)
        size, mean, std = size or own.size, list(mean or own.mean), list(std or own.std)
        with seeded(seed):
            network = _build(architecture, size, len(classes) if classes else None)
        super().__init__(network, preprocess=Normalise(mean, std), stimulus_size=size, name=architecture)
        self.classes = tuple(classes) if classes else None
        self.init = {
            "architecture": architecture,
            "classes": list(classes) if classes else None,
            "size": size,
            "mean": mean,
            "std": std,
            "seed": seed,
        }

    def load_pretrained(self) -> None:
        """Take the published weights, except for a read-out that has classes of its own."""
        with seeded(0):
            weights = _published_weights(str(self.init["architecture"]), self.stimulus_size)
        own = self.module.state_dict()
        if self.classes:  # a self-supervised network comes with no read-out at all
            weights = own | {
                name: weights[name] for name in own if name in weights and weights[name].shape == own[name].shape
            }
        self.module.load_state_dict({name: weights[name] for name in own})


def preprocessing(architecture: str) -> Preprocessing:
    """The input that the architecture's weights were trained on, from their own config."""
    library, name, tag = _parse(architecture)
    if library == "timm":
        config = _timm_config(architecture)
        if config.input_size[0] != 3:
            raise InputError(f"{architecture} takes {config.input_size[0]} channels, and only RGB is supported.")
        return Preprocessing(config.input_size[-1], list(config.mean), list(config.std))
    transform = _torchvision_weights(name, tag).transforms()
    mean, std = ([0.5] * 3, [0.5] * 3) if name in _RESCALE_INSIDE else (transform.mean, transform.std)
    return Preprocessing(transform.crop_size[0], list(mean), list(std))


def _parse(architecture: str) -> tuple[str, str, str]:
    """Only the libraries' own names pass, so a checkpoint cannot point at a hub or a folder."""
    library, _, rest = architecture.partition(":")
    name, _, tag = rest.partition(".")
    if choose("model library", library, LIBRARIES) == "timm":
        import timm

        if not timm.is_model(rest):
            choose("timm model", name, timm.list_models())
        if tag:
            choose("timm model", rest, timm.list_pretrained(f"{name}.*"))
    else:
        from torchvision import models

        choose("torchvision model", name, models.list_models(models))
    return library, name, tag


def _timm_config(architecture: str) -> Any:
    import timm

    return timm.get_pretrained_cfg(architecture.removeprefix("timm:")) or timm.models.PretrainedCfg()


def _torchvision_weights(name: str, tag: str) -> Any:
    from torchvision import models

    weights = models.get_model_weights(name)
    return weights[choose(f"set of {name} weights", tag or "DEFAULT", weights.__members__)]


def _build(architecture: str, size: int, n_classes: int | None = None, **options: Any) -> nn.Module:
    library, name, _ = _parse(architecture)
    options |= {"num_classes": n_classes} if n_classes else {}
    if library == "timm":
        import timm

        if _timm_config(architecture).fixed_input_size:
            options["img_size"] = size
        return timm.create_model(architecture.removeprefix("timm:"), **options)

    from torchvision import models

    if name in _RESCALE_INSIDE:
        options |= {"aux_logits": False, "init_weights": False}
    if name.startswith("vit_"):
        options["image_size"] = size
    return models.get_model(name, **options)


def _published_weights(architecture: str, size: int) -> dict[str, Tensor]:
    from whybrain.data.downloads import by_hand

    library, name, tag = _parse(architecture)
    url, path = _weights_file(architecture)
    try:
        if library == "torchvision":
            from torchvision import models

            _check_cached(path)
            return models.get_model(name, weights=_torchvision_weights(name, tag)).state_dict()
        saved_by_hand = _timm_config(architecture).hf_hub_id and path.exists()
        source = {"file": str(path), "custom_load": False} if saved_by_hand else None
        return _build(architecture, size, pretrained=True, pretrained_cfg_overlay=source).state_dict()
    except Exception as error:  # each library, and each downloader beneath it, has errors of its own
        cause = str(error).partition("\n")[0].rstrip(".")
        raise InputError(
            f"Cannot get the weights of {architecture}: {cause}. Try again with a network, or fetch them by hand:\n"
            + by_hand(url, path)
        ) from error


def _weights_file(architecture: str) -> tuple[str, Path]:
    """Where the weights are published, and where a copy of them is looked for."""
    from whybrain.data.downloads import data_folder

    library, name, tag = _parse(architecture)
    if library == "torchvision":
        url = _torchvision_weights(name, tag).url
    elif repository := _timm_config(architecture).hf_hub_id:  # the hub's own cache cannot be filled by hand
        path = data_folder() / f"{repository}.safetensors"
        return f"https://huggingface.co/{repository}/resolve/main/model.safetensors", path
    elif not (url := _timm_config(architecture).url):
        raise InputError(f"{architecture} has no published weights. Choose another, from timm.list_pretrained().")
    return url, Path(hub.get_dir(), "checkpoints", url.rpartition("/")[2])


def _check_cached(path: Path) -> None:
    """The name holds the start of the SHA-256. torch checks that of a download, but unpickles what it finds."""
    import pooch

    start = hub.HASH_REGEX.search(path.name)
    if path.exists() and start and not pooch.file_hash(str(path)).startswith(start[1]):
        raise ValueError("the copy in torch's cache has the wrong checksum")
