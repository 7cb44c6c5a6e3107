"""Scoring a checkpoint by its own task, on the test side of its own data. Each kind's code is imported on use."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from whybrain.core import InputError, Recording, Result
from whybrain.data.batches import ImageBatches
from whybrain.data.sources import ImageData, open_source
from whybrain.experiments.dqn.retest import Retest
from whybrain.experiments.image_runs import run_of, unseen_by
from whybrain.models.filters.bank import FilterBank
from whybrain.runs import Run


def own_metrics(
    model: Any, source: str, data: ImageData | None, env: Retest, n_episodes: int | None, run: Run
) -> Result:
    """``source`` is the checkpoint that ``model`` came from, and ``run`` is the evaluation's."""
    if _is_agent(model):
        from whybrain.experiments.dqn.scoring import score_agent

        return score_agent(model, env.of(model), n_episodes, run.record.seed)
    scoring = _scoring(model, source)
    batches = _batches(model, source, data, run, **getattr(model, "data_settings", {}))
    result = scoring(batches)
    return replace(result, notes=[*result.notes, *batches.notes()])


def labelled_images(model: Any, source: str, data: ImageData | None, run: Run) -> Recording:
    """The test images with their classes, for a probe that is given no recording."""
    if _is_agent(model) and data is None:
        raise InputError(f"{source} learned from its own play, so it has no test images. Give recording= or data=.")
    whole = {"patches": False, "contrast": "as_is", "size": None} if hasattr(model, "data_settings") else {}
    batches = _batches(model, source, data, run, **whole)
    images = batches.held_out(batches.splits.test)
    labels = {} if images.labels is None else {"class": np.array(batches.splits.classes)[images.labels]}
    ids = tuple(str(number) for number in range(1, len(images) + 1))
    return Recording(f"the test images of {batches.splits.name}", ids, images, labels=labels)


def _is_agent(model: Any) -> bool:
    return getattr(model, "kind", None) == "dqn"


def _scoring(model: Any, source: str) -> Callable[[ImageBatches], Result]:
    if hasattr(model, "own_metrics"):  # a user's model
        return model.own_metrics
    if isinstance(model, FilterBank):
        from whybrain.data.patch_sample import PatchSample
        from whybrain.experiments.filters.scoring import score_bank

        return lambda batches: score_bank(model, PatchSample.of(batches))
    if getattr(model, "kind", None) == "vae":
        from whybrain.probes.vae.scoring import score_vae

        return lambda batches: score_vae(model, batches)
    if model.classes:
        from whybrain.probes.classification import classification

        return lambda batches: classification(model, batches.held_out(batches.splits.test), batches.splits.classes)
    raise InputError(
        f"{source} has no metrics of its own. Compare it with a brain by adding recording=NAME, or list its "
        "layers with probe=layers."
    )


def _batches(model: Any, source: str, data: ImageData | None, run: Run, **settings: Any) -> ImageBatches:
    trained = run_of(source)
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
