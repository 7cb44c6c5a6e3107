"""What every trained model's LightningModule provides."""

from typing import Any

from lightning.pytorch import LightningModule
from torch.optim import Optimizer

from whybrain.core import InputError


class Learner(LightningModule):
    """A LightningModule whose training depends on nothing but its state and the step.

    ``fit`` counts steps across resumes and seeds torch afresh at each, so a learner keeps any schedule a
    function of ``fraction_done``, and any other state in its ``state_dict``.
    """

    model: Any  # what model.pt stores: it has a kind and an init
    fraction_done: float = 0.0  # before the current step
    warm_up, decay = 0.03, 0.9  # the first and the last fractions of training, over which ``ramp`` rises and falls

    def default_steps(self) -> int:
        """How long to train where ``trainer.max_steps`` does not say."""
        raise InputError(f"{type(self).__name__} has no default length of training: set trainer.max_steps.")

    def validate(self) -> dict[str, float]:
        """Scores for the history. Called in eval mode and without gradients; it must change nothing."""
        return {}

    @property
    def ramp(self) -> float:
        """The learning rate now, as a fraction of its peak."""
        return min(1, 0.1 + self.fraction_done / self.warm_up, (1 - self.fraction_done) / self.decay)

    def ramp_rates(self, optimiser: Optimizer) -> None:
        """Call before each step. The rates that the optimiser was made with are the peaks."""
        for group in optimiser.param_groups:
            group["lr"] = group.setdefault("peak_lr", group["lr"]) * self.ramp
