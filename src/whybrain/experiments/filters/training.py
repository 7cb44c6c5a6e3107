"""``experiment=linear_infomax``, ``retina``, ``ica`` and ``sparse_coding``: one function, four models."""

from dataclasses import replace

import pandas as pd
import torch

from whybrain.core import InputError, Recording, Result, progress
from whybrain.data.batches import ImageBatches
from whybrain.data.patch_sample import PatchSample
from whybrain.data.sources import ImageData
from whybrain.experiments.filters.scoring import score_bank
from whybrain.experiments.image_runs import record_images, with_brain_match
from whybrain.models.checkpoints import save_model
from whybrain.runs import Run
from whybrain.training.curves import learning_curves
from whybrain.training.data import ImageDataModule
from whybrain.training.filters.learner import FilterLearner, NoBatches
from whybrain.training.filters.retina import RetinaLearner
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
    if trainer.accelerator not in ("auto", "cpu") or trainer.precision == "bf16-mixed":
        raise InputError(
            "Filter banks train on the CPU, and their determinants need float32 or better. Leave out "
            "trainer.accelerator and trainer.precision."
        )
    record_images(run, batches)
    is_retina = isinstance(model, RetinaLearner)
    if is_retina and batches.data.mirror:
        # Else a cell gains by facing the tilt that has more variance in the covariance than it costs in the batches.
        sample = replace(sample, train=torch.cat([sample.train, sample.train.flip(-1)]))
    model.build(sample, run.record.seed)
    feed = ImageDataModule(batches) if model.needs_batches else NoBatches()
    history = fit(model, feed, replace(trainer, accelerator="cpu", precision="32-true"), run)
    if is_retina:
        batches.load()  # a run that was resumed at its end has not
        steps = progress(range(history["step"].iloc[-1]), "Setting the gains")
        model.model.calibrate(batches[step].images for step in steps)
        save_model(model.model, run.folder / "model.pt")
    return history
