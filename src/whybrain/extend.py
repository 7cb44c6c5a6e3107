"""All that a model, data set or experiment of your own needs, under names that will stay."""

from whybrain.core import Result, score, score_table
from whybrain.core.figures import Bars, Figure, Heatmap, Line, Panel, Pictures, Points, Reference
from whybrain.data.arrays import split_arrays
from whybrain.data.batches import Batch, ImageBatches
from whybrain.data.resize import square_batches
from whybrain.data.sources import ImageData
from whybrain.data.splits import Splits
from whybrain.experiments.image_runs import record_images
from whybrain.models.seeding import seeded
from whybrain.runs import Run
from whybrain.training.curves import learning_curves
from whybrain.training.data import ImageDataModule
from whybrain.training.fitting import fit
from whybrain.training.learner import Learner
from whybrain.training.settings import Training

__all__ = [
    "Bars",
    "Batch",
    "Figure",
    "Heatmap",
    "ImageBatches",
    "ImageData",
    "ImageDataModule",
    "Learner",
    "Line",
    "Panel",
    "Pictures",
    "Points",
    "Reference",
    "Result",
    "Run",
    "Splits",
    "Training",
    "fit",
    "learning_curves",
    "record_images",
    "score",
    "score_table",
    "seeded",
    "split_arrays",
    "square_batches",
]
