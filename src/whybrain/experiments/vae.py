"""``experiment=vae`` and ``experiment=codec``: one hierarchical VAE, set up for textures or for photographs."""

from dataclasses import replace

from whybrain.core import Recording, Result
from whybrain.data.batches import ImageBatches
from whybrain.data.sources import ImageData
from whybrain.experiments.image_runs import record_images, with_brain_match
from whybrain.probes.vae.scoring import score_vae
from whybrain.runs import Run
from whybrain.training.curves import learning_curves
from whybrain.training.data import ImageDataModule
from whybrain.training.fitting import fit
from whybrain.training.settings import Training
from whybrain.training.vae import VAELearner


def train_vae(
    model: VAELearner,
    data: ImageData,
    run: Run,
    trainer: Training = Training(),
    recording: Recording | None = None,
) -> Result:
    """Train ``model`` in ``run``'s folder, or continue there, and test it.

    With a ``recording``, its levels are also compared with it.
    """
    batches = ImageBatches(data, run.record.seed, model.default_size, adapts=True)
    record_images(run, batches)
    model.build(batches, run.record.seed)
    batches.held_out(batches.splits.test, n_patches=1)  # a corrupt or small one should not wait for the end
    history = fit(model, ImageDataModule(batches), trainer, run)

    vae, n_levels = model.model, model.model.module.n_levels
    scored = score_vae(vae, batches)
    trained = replace(
        scored,
        title=f"A hierarchical VAE trained on {batches.splits.name}",
        summary=f"A VAE with {n_levels} level{'s' * (n_levels > 1)} learned, without labels and in "
        f"{history['step'].iloc[-1]:,} steps, to describe images in few bits. {scored.summary}",
        figures=[*scored.figures, learning_curves(history)],
        notes=[*batches.notes(), *scored.notes],
    )
    return with_brain_match(trained, vae, recording, run)
