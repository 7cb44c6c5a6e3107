"""What a run that trains on images notes about them, and the brain match that ends its report."""

from dataclasses import replace

import numpy as np

from whybrain.core import InputError, Model, Recording, Result
from whybrain.core.files import replacing
from whybrain.core.result import combine
from whybrain.data.batches import ImageBatches
from whybrain.data.splits import Splits
from whybrain.models.loading import model_path, untrained
from whybrain.runs import Run
from whybrain.runs.folder import TRAINED_ON


def record_images(run: Run, batches: ImageBatches) -> None:
    """Note what the run trains on, so that neither resuming nor evaluating can mix it up with other images."""
    splits = batches.splits
    run.record.data = batches.data.describe()
    run.depends_on({"images": splits.digest})
    if splits.fingerprints is not None:
        with replacing(run.folder / TRAINED_ON) as file:
            file.write(splits.fingerprints[splits.train.indices].tobytes())


def run_of(checkpoint: str) -> Run | None:
    """The run that trained ``checkpoint``, if it has one."""
    path = model_path(checkpoint)
    return Run.open(path.parent) if path and (path.parent / "run.json").exists() else None


def unseen_by(run: Run, splits: Splits) -> Splits:
    """``splits`` without the test images that are the very files that ``run`` trained on."""
    if splits.fingerprints is None or not (run.folder / TRAINED_ON).exists():
        return splits
    seen = np.fromfile(run.folder / TRAINED_ON, splits.fingerprints.dtype)
    is_seen = np.isin(splits.fingerprints[splits.test.indices], seen)
    if is_seen.all():
        raise InputError(
            f"{run.folder} trained on every test image of {splits.name}. Give images that it has not seen."
        )
    notes = [f"{is_seen.sum():,} test images were left out, because the model trained on them."] * bool(is_seen.any())
    return replace(splits, test=splits.test.where(~is_seen), notes=(*splits.notes, *notes))


def with_brain_match(result: Result, model: Model, recording: Recording | None, run: Run) -> Result:
    """``result``, and then how the model and its untrained start compare with ``recording``, if there is one."""
    if recording is None:
        return result
    from whybrain.probes.rsa import rsa

    run.record.data_hashes |= recording.hashes
    return combine(result.title, [result, rsa([model, untrained(model)], recording, seed=run.record.seed)])
