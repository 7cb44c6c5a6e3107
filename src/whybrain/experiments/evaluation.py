"""What ``evaluate.py`` does: open checkpoints, and score them by their own metrics or with a probe."""

import inspect
from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, PositiveInt

from whybrain.core import InputError, Recording, Result, listed
from whybrain.core.result import combine, side_by_side
from whybrain.data.batches import ImageBatches
from whybrain.data.patch_sample import PatchSample
from whybrain.data.sources import ImageData, open_source
from whybrain.experiments.dqn.scoring import Retest, score_agent
from whybrain.experiments.dqn.seeds import across_seeds, agents_in
from whybrain.experiments.filters.scoring import BANK_METRICS, score_bank
from whybrain.experiments.image_runs import unseen_by
from whybrain.models.backbones import Backbone
from whybrain.models.cnn import CNN
from whybrain.models.dqn.agent import QNetwork
from whybrain.models.loading import load, model_path, untrained
from whybrain.models.vae.network import VAE
from whybrain.probes.classification import classification
from whybrain.probes.features import by_name
from whybrain.probes.vae.scoring import score_vae
from whybrain.runs import Run


def evaluate(
    checkpoint: Annotated[list[str], Field(min_length=1)],
    run: Run,
    probe: Callable[..., Result] | None = None,
    recording: Recording | None = None,
    data: ImageData | None = None,
    layers: list[str] | None = None,
    baselines: tuple[Literal["pixels", "gabor", "untrained"], ...] = (),
    env: Retest = Retest(),
    n_episodes: PositiveInt | None = None,
) -> Result:
    """Score one checkpoint or several.

    Args:
        checkpoint: runs' folders, ``timm:NAME`` or ``torchvision:NAME``.
        probe: by default, RSA where there is a recording, and otherwise each model's own metrics.
        recording: by default, the test images of ``data`` with their classes.
        data: by default, what the (first) checkpoint was trained on.
        layers: each model uses those that it has; one that has none of them keeps its defaults.
        baselines: models to score beside the checkpoints.
        env: changes to an agent's environment. It plays ``n_episodes`` there.
    """
    if len(checkpoint) == 1 and probe is None and recording is None and (swept := agents_in(checkpoint[0])):
        if env == Retest() and n_episodes is None:  # then the runs' own scores answer the question
            return across_seeds(swept, seed=run.record.seed)
        checkpoint = [str(each.folder) for each in swept]
    models = [load(source) for source in checkpoint]
    if layers:
        _select(models, layers)
    if "untrained" in baselines:
        models += [untrained(model) for model in models]
    models += [load(name) for name in baselines if name != "untrained"]
    run.record.models = {model.name: _how_it_sees(model) for model in models}

    if probe is None and recording is None:
        if set(baselines) - {"untrained"}:
            raise InputError("Pixels and Gabor energy have no metrics of their own. Give a recording= or probe=.")
        sources = checkpoint * (len(models) // len(checkpoint))
        named = zip(by_name(models).items(), sources, strict=True)
        results = {
            name: score_agent(model, env.of(model), n_episodes, run.record.seed)
            if isinstance(model, QNetwork)
            else _own_metrics(model, source, data, run)
            for (name, model), source in named
        }
        result = side_by_side(f"The own metrics of {listed(results)}", results)
        result = _with_seeds(result, checkpoint, list(results.values()), run.record.seed)
    else:
        if probe is None:
            from whybrain.probes.rsa import rsa

            probe = rsa
        takes = inspect.signature(probe).parameters
        arguments: dict[str, Any] = {"seed": run.record.seed} if "seed" in takes else {}
        if "recording" in takes:
            arguments["recording"] = recording or _labelled_images(models[0], checkpoint[0], data, run)
            run.record.data_hashes |= arguments["recording"].hashes
        result = probe(models, **arguments)
    return replace(result, notes=[*result.notes, *_unfinished(checkpoint)])


def _with_seeds(whole: Result, sources: list[str], parts: list[Result], seed: int) -> Result:
    """Several agents' runs are also summed up across their seeds."""
    runs = [run for run in map(_training_run, sources) if run and (run.folder / "episodes.csv").exists()]
    if len(sources) < 2 or len(runs) < len(sources):
        return whole
    returns = [part.arrays["returns"].mean() for part in parts[: len(runs)]]
    return combine(whole.title, [across_seeds(runs, returns, seed), whole])


def _select(models: list[Any], layers: list[str]) -> None:
    for layer in layers:
        if not any(model.has(layer) for model in models):
            models[0].select([layer])  # raises, with the nearest names
    for model in models:
        if own := [layer for layer in layers if model.has(layer)]:
            model.select(own)


def _how_it_sees(model: Any) -> dict[str, Any]:
    normalisation = {name: list(values) for name, values in getattr(model.preprocess, "__dict__", {}).items()}
    return {"stimulus_size": model.stimulus_size, **normalisation, "layers": model.layers}


def _classifier_metrics(model: Any, batches: ImageBatches) -> Result:
    return classification(model, batches.held_out(batches.splits.test), batches.splits.classes)


def _bank_metrics(model: Any, batches: ImageBatches) -> Result:
    return score_bank(model, PatchSample.of(batches))


# What scores each kind of model on the test side of its data.
OWN_METRICS: dict[str, Callable[[Any, ImageBatches], Result]] = {
    **dict.fromkeys((CNN.kind, Backbone.kind), _classifier_metrics),
    **dict.fromkeys(BANK_METRICS, _bank_metrics),
    VAE.kind: score_vae,
}


def _own_metrics(model: Any, source: str, data: ImageData | None, run: Run) -> Result:
    scoring = OWN_METRICS.get(getattr(model, "kind", ""), _classifier_metrics)
    if scoring is _classifier_metrics and not model.classes:
        raise InputError(
            f"{source} was not trained here, so it has no metrics of its own. Compare it with a brain by adding "
            "recording=NAME, or list its layers with probe=layers."
        )
    batches = _batches(model, source, data, run, **getattr(model, "data_settings", {}))
    result = scoring(model, batches)
    return replace(result, notes=[*result.notes, *batches.notes()])


def _labelled_images(model: Any, source: str, data: ImageData | None, run: Run) -> Recording:
    if isinstance(model, QNetwork) and data is None:
        raise InputError(f"{source} learned from its own play, so it has no test images. Give recording= or data=.")
    whole = {"patches": False, "contrast": "as_is", "size": None} if hasattr(model, "data_settings") else {}
    batches = _batches(model, source, data, run, **whole)
    images = batches.held_out(batches.splits.test)
    labels = {} if images.labels is None else {"class": np.array(batches.splits.classes)[images.labels]}
    ids = tuple(str(number) for number in range(1, len(images) + 1))
    return Recording(f"the test images of {batches.splits.name}", ids, images, labels=labels)


def _batches(model: Any, source: str, data: ImageData | None, run: Run, **settings: Any) -> ImageBatches:
    trained = _training_run(source)
    expected = None
    if data is None:
        if trained is None or not trained.record.data:
            raise InputError(f"{source} does not say what data it was trained on. Give recording= or data=.")
        data, expected = open_source(trained.record.data), trained.record.data_hashes.get("images")
    batches = ImageBatches(replace(data, mirror=data.mirror is True, **settings), default_size=model.stimulus_size)
    if expected not in (None, batches.splits.digest):
        raise InputError(
            f"The images that {source} was trained on have changed, so some of today's test images may have "
            "been trained on. Restore them, or give images that it has never seen with data=folder data.path=..."
        )
    if trained is not None:
        batches.splits = unseen_by(trained, batches.splits)
    run.record.data_hashes[f"images of {source}"] = batches.splits.digest
    return batches


def _training_run(source: str) -> Run | None:
    path = model_path(source)
    return Run.open(path.parent) if path and (path.parent / "run.json").exists() else None


def _unfinished(sources: list[str]) -> list[str]:
    runs = {source: _training_run(source) for source in sources}
    return [
        f"{source} has not finished (it is {run.record.status}): these are its weights at the last checkpoint."
        for source, run in runs.items()
        if run and run.record.status != "finished"
    ]
