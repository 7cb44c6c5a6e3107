"""``experiment=linear_infomax``, ``retina``, ``ica`` and ``sparse_coding``: one function, four models."""

from dataclasses import replace

import pandas as pd

from whybrain.core import Recording, Result
from whybrain.data.batches import ImageBatches
from whybrain.data.patch_sample import PatchSample
from whybrain.data.sources import ImageData
from whybrain.experiments.filters.scoring import score_bank
from whybrain.experiments.image_runs import record_images, with_brain_match
from whybrain.models.checkpoints import save_model
from whybrain.models.devices import full_precision
from whybrain.runs import Run
from whybrain.training.curves import learning_curves
from whybrain.training.data import ImageDataModule
from whybrain.training.filters.learner import FilterLearner, NoBatches
from whybrain.training.fitting import fit
from whybrain.training.settings import Training


def train_filters(
    model: FilterLearner,
    data: ImageData,
    run: Run,
    trainer: Training = Training(),
    recording: Recording | None = None,
) -> Result:
    """Train ``model`` in ``run``'s folder, or continue there, and analyse its filters.

    With a ``recording``, the bank is also slid across its stimuli and compared with it.
    """
    batches = ImageBatches(data, run.record.seed, model.default_size)
    sample = PatchSample.of(batches)
    history = learn(model, batches, sample, run, trainer)
    bank, scored = model.model, score_bank(model.model, sample)
    trained = replace(
        scored,
        title=f"{model.title} learned from {batches.splits.name}",
        summary=f"{model.idea} It started from random weights, and took {history['step'].iloc[-1]:,} steps.\n\n"
        + scored.summary,
        figures=[*scored.figures, learning_curves(history)],
        notes=batches.notes(),
    )
    return with_brain_match(trained, bank, recording, run)


def learn(
    model: FilterLearner, batches: ImageBatches, sample: PatchSample, run: Run, trainer: Training
) -> pd.DataFrame:
    """Build and train, and return the history."""
    record_images(run, batches)
    model.build(sample, run.record.seed, mirrored=bool(batches.data.mirror))
    feed = ImageDataModule(batches) if model.needs_batches else NoBatches()
    with full_precision():
        history = fit(model, feed, model.suited(trainer), run)
    model.finish(batches, history["step"].iloc[-1])
    save_model(model.model, run.folder / "model.pt")
    return history
