"""``experiment=cnn``: train a network to recognise objects, and see what it has become."""

from dataclasses import replace

from whybrain.core import Recording, Result
from whybrain.data.batches import ImageBatches
from whybrain.data.sources import ImageData
from whybrain.experiments.image_runs import record_images, with_brain_match
from whybrain.probes.classification import classification
from whybrain.runs import Run
from whybrain.training.classifier import Classifier
from whybrain.training.curves import BrainMatch, brain_curves, learning_curves
from whybrain.training.data import ImageDataModule
from whybrain.training.fitting import fit
from whybrain.training.settings import Training

GLANCES = (
    "The network's answer is its mean over five glances up to 2 px off centre, and over their mirror images if it was "
    "trained with mirroring. Its validation curve and its layers' responses are from one glance."
)


def train_cnn(
    model: Classifier,
    data: ImageData,
    run: Run,
    trainer: Training = Training(),
    recording: Recording | None = None,
) -> Result:
    """Train ``model`` in ``run``'s folder, or continue there, and test it.

    With a ``recording``, each layer's match to it is followed during training and scored at the end.
    """
    seed = run.record.seed
    batches = ImageBatches(data, seed, model.default_size)
    splits = batches.splits
    record_images(run, batches)
    model.build(batches, seed, resuming=run.checkpoint.exists())
    test_images = batches.held_out(splits.test)  # read now: a corrupt one should not wait for the end

    monitors = [BrainMatch(recording)] if recording else []
    history = fit(model, ImageDataModule(batches), trainer, run, monitors)

    network = model.model
    tested = classification(network, test_images, splits.classes)
    what = "A convolutional network" if model.is_own else f"The network {model.architecture}"
    n_weights = sum(parameter.numel() for parameter in network.parameters())
    trained = replace(
        tested,
        title=f"A network trained to recognise {splits.name}",
        summary=f"{what}, with {n_weights:,} weights and the layers {', '.join(network.layers)}, was "
        f"{'fine-tuned' if model.pretrained else 'trained from scratch'} for {history['step'].iloc[-1]:,} steps on "
        f"{batches.n_train:,} labelled images. {tested.summary}",
        figures=[learning_curves(history), *tested.figures, *brain_curves(history, "accuracy")],
        notes=[*batches.notes(), *[GLANCES] * model.is_own],
    )
    return with_brain_match(trained, network, recording, run)
