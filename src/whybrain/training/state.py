"""``checkpoints/last.ckpt``: all that training needs to go on as if it had never stopped."""

from dataclasses import dataclass, field
from typing import Any

import pandas as pd
from lightning.pytorch import LightningDataModule
from torch.optim import Optimizer

from whybrain.core import InputError, TrainingError, listed
from whybrain.models.checkpoints import save_model
from whybrain.models.tensor_files import read_tensors, write_tensors
from whybrain.runs import Run, write_table
from whybrain.training.learner import Learner

FORMAT = 1
CONTENTS = {"step": int, "learner": dict, "optimisers": list, "data": dict, "history": list, "recent": dict}


@dataclass
class TrainingState:
    """How far training has come. No random state is kept: every draw follows from the seed and the step."""

    run: Run
    learner: Learner
    data: LightningDataModule
    step: int = 0
    history: list[dict[str, float]] = field(default_factory=list)
    recent: dict[str, list[float]] = field(default_factory=dict)  # training scores since the last row
    optimisers: list[dict[str, Any]] = field(default_factory=list)  # their moments, as restored

    def restore(self) -> None:
        """Take up the run's checkpoint, if it has one."""
        if not self.run.checkpoint.exists():
            return
        stored = read_tensors(self.run.checkpoint, tuple(CONTENTS), FORMAT)
        if wrong := [name for name, kind in CONTENTS.items() if not isinstance(stored[name], kind)]:
            raise InputError(f"{self.run.checkpoint} is damaged or is not whybrain's, in its {listed(wrong)}.")
        try:
            self.learner.load_state_dict(stored["learner"])
        except RuntimeError as error:
            raise InputError(
                f"The checkpoint in {self.run.folder} does not fit the model that these settings build. Resume "
                "without changing the model's shape, or start a new run."
            ) from error
        try:
            self.data.load_state_dict(stored["data"])
        except (LookupError, TypeError) as error:
            raise InputError(f"{self.run.checkpoint} is damaged or is from another run, in its data.") from error
        self.step, self.history, self.recent = stored["step"], stored["history"], stored["recent"]
        self.optimisers = stored["optimisers"]

    def save(self, optimisers: list[Optimizer]) -> None:
        weights = self.learner.state_dict()
        if any(tensor.is_floating_point() and not tensor.isfinite().all() for tensor in weights.values()):
            raise self.diverged()
        self.run.keep()
        contents = {
            "format": FORMAT,
            "step": self.step,
            "learner": weights,
            "optimisers": [optimiser.state_dict()["state"] for optimiser in optimisers],
            "data": self.data.state_dict(),
            "history": self.history,
            "recent": self.recent,
        }
        write_tensors(contents, self.run.checkpoint)
        self.publish()

    def publish(self) -> None:
        """Write the files that follow from the checkpoint."""
        save_model(self.learner.model, self.run.folder / "model.pt")
        write_table(pd.DataFrame(self.history), self.run.folder / "history.csv")

    def diverged(self) -> TrainingError:
        return TrainingError(f"Training diverged by step {self.step}. Try a lower model.learning_rate.")
