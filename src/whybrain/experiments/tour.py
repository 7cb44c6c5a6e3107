"""The tour: every model trained on built-in data, and all compared with one brain."""

from dataclasses import replace

from whybrain.core import Recording, Result
from whybrain.core.result import SCORE_COLUMNS, combine
from whybrain.data.environments import Environment
from whybrain.data.sources import Objects, Photographs, Textures
from whybrain.experiments.cnn import train_cnn
from whybrain.experiments.dqn.training import train_dqn
from whybrain.experiments.filters.training import train_filters
from whybrain.experiments.vae import train_vae
from whybrain.models.loading import load, untrained
from whybrain.probes.rsa import rsa
from whybrain.runs import Run, write_result
from whybrain.training.classifier import Classifier
from whybrain.training.dqn.recipe import Recipe
from whybrain.training.filters.retina import RetinaLearner
from whybrain.training.filters.sparse import SparseLearner
from whybrain.training.settings import Training
from whybrain.training.vae import VAELearner

INTRODUCTION = (
    "A normative model asks why a brain is built as it is: choose a goal, optimise a model for it, and see "
    "whether the result looks like the brain. Each model here was just trained on built-in data, and has a "
    "report of its own in the folder with its name."
)


def _cnn(run: Run, trainer: Training) -> Result:
    return train_cnn(Classifier(epochs=4), Objects(n_images=12_000), run, trainer)


def _vae(run: Run, trainer: Training) -> Result:
    data = Textures(n_images=400, size=32, patches=True, batch_size=24, mirror=True)
    return train_vae(VAELearner(levels=3, gist_units=8, diffusion_widths=(16, 32), steps=400), data, run, trainer)


def _dqn(run: Run, trainer: Training) -> Result:
    maze = Environment("whybrain/FlyHeatMazePixels-v0", max_steps=150)
    recipe = Recipe(frames=28_000, exploration_frames=10_000, replay_frames=28_000)
    return train_dqn(run, maze, recipe, replace(trainer, devices=1, precision="32-true"), n_episodes=16)


def _patches(size: int, batch_size: int) -> Photographs:
    return Photographs(
        natural=True, size=size, patches=True, channels=1, contrast="unit_variance", batch_size=batch_size
    )


def _retina(run: Run, trainer: Training) -> Result:
    data = replace(_patches(10, 128), exposure="linear", downsample="auto")
    return train_filters(RetinaLearner(n_cells=36), data, run, _lasting(trainer, 2000))


def _sparse_coding(run: Run, trainer: Training) -> Result:
    return train_filters(SparseLearner(n_cells=100), _patches(12, 256), run, _lasting(trainer, 600))


def _lasting(trainer: Training, n_steps: int) -> Training:
    """Filter banks train in float32, whatever the other models do."""
    return replace(trainer, max_steps=trainer.max_steps or n_steps, precision="32-true")


# Each model's training, then the score and the figures from its report that the tour puts first.
STOPS = {
    "cnn": (_cnn, "accuracy", ("curves", "filters", "preferred_images")),
    "vae": (_vae, "meaning_kept", ("ladder", "rates")),
    "retina": (_retina, "information_bits", ("filters", "mosaics")),
    "sparse_coding": (_sparse_coding, "gabor_fraction", ("filters",)),
    "dqn": (_dqn, "return", ("maze", "rate_maps_hidden1")),
}


def tour(recording: Recording, run: Run, trainer: Training = Training()) -> Result:
    """Train each model in a subfolder, then rank them beside their untrained starts and two baselines."""
    parts, models = [], []
    for name, (train, metric, shown) in STOPS.items():
        with run.part(name) as part:
            result = train(part, trainer)
            write_result(result, part)
        figures = [
            replace(figure, name=f"{name}_{figure.name}", title=f"{name}: {figure.title}")
            for figure in result.figures
            if figure.name in shown
        ]
        headline = result.scores.loc[result.scores["metric"] == metric, SCORE_COLUMNS][:1]
        summary = f"{name}: " + " ".join(result.summary.split("\n\n")[:2])  # its own report has the rest
        parts.append(replace(result, summary=summary, headline=headline, figures=figures, tables={}, arrays={}))
        model = load(part.folder)
        model.name = name
        models += [model, untrained(model)]
    run.record.data_hashes |= recording.hashes
    compared = rsa([*models, load("pixels"), load("gabor")], recording, seed=run.record.seed)
    whole = combine("The whybrain tour", [*parts, compared])
    return replace(whole, summary=f"{INTRODUCTION}\n\n{whole.summary}")
