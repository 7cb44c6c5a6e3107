"""Deep Q-learning (Mnih et al. 2015): move Q(s, a) toward r + discount max Q_frozen(s', .).

Learning from shuffled memories, against a copy of the network that is refreshed only now and then, turns a
chase after a moving target into a series of ordinary regressions. Here r sums up to n rewards. ``double``
lets the learning network pick the action that the frozen one values (van Hasselt et al. 2016). With several
quantiles, each learns by weighing good and bad surprises unequally (Dabney et al. 2018).
"""

import copy
import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from whybrain.classic.td import td_error
from whybrain.core import Array
from whybrain.data.experience.replay import Transitions
from whybrain.models.dqn.agent import QNetwork
from whybrain.training.dqn.adam import LeanAdam
from whybrain.training.dqn.experience import Lesson
from whybrain.training.dqn.fallback import Fallback
from whybrain.training.learner import Learner


class DQN(Learner):
    """One Lightning step makes an update for each batch of a ``Lesson``, and gives its errors to ``prioritise``."""

    def __init__(
        self, agent: QNetwork, recipe: Any, prioritise: Callable[[Array, Array], None], fallback: Fallback | None = None
    ) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.model, self.recipe, self.prioritise, self.fallback = agent, recipe, prioritise, fallback
        self.frozen = copy.deepcopy(agent.module).requires_grad_(False)

    def default_steps(self) -> int:
        return max(1, self.recipe.frames // self.recipe.frames_per_step)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        recipe, parameters = self.recipe, self.model.module.parameters()
        if recipe.optimiser == "rmsprop":  # the 2015 floor of 0.01 was on the square of a summed gradient
            return torch.optim.RMSprop(parameters, recipe.learning_rate, 0.95, 0.1 / recipe.batch_size, centered=True)
        scale = self.model.init["value_scale"]
        return LeanAdam(parameters, recipe.learning_rate, 1e-6 * scale**2)

    def training_step(self, lesson: Lesson) -> dict[str, Tensor]:
        recipe, network, optimiser = self.recipe, self.model.module, self.trainer.optimizers[0]
        if lesson.step % math.ceil(recipe.target_frames / recipe.frames_per_step) == 0:
            self.frozen.load_state_dict(network.state_dict())
        if lesson.transitions is None:
            return {}
        if recipe.ramp:
            self.ramp_rates(optimiser)
        tensors: Any = (torch.as_tensor(part, device=self.device) for part in lesson.transitions)
        drawn: Any = Transitions(*tensors)
        next_values = self.next_values(drawn.next_observations)
        targets = td_error(drawn.rewards[:, None], 0, next_values, drawn.discounts[:, None])
        actions = drawn.actions[:, None, None].expand(-1, recipe.n_quantiles, 1)
        predictions = []
        parts = (drawn.observations, actions, targets, drawn.weights[:, None] / recipe.batch_size)
        for observations, taken, target, weights in zip(
            *(part.split(recipe.batch_size) for part in parts), strict=True
        ):
            predicted = network(observations).gather(2, taken)
            predictions.append(predicted.detach()[..., 0])
            for parameter in optimiser.param_groups[0]["params"]:
                parameter.grad = None
            predicted.backward((-weights * self.push(predictions[-1], target))[..., None])
            optimiser.step()
        values = torch.cat(predictions).mean(1)
        errors = targets.mean(1) - values
        self.prioritise(lesson.transitions.slots, errors.numpy(force=True))
        if self.fallback:
            self.fallback.look(network, lesson.step + 1, lesson.n_steps)
        return {"loss": errors.square().mean(), "value": values.mean()}

    @torch.no_grad()
    def next_values(self, observations: Tensor) -> Tensor:
        """The frozen network's quantiles for the best action, (n_observations, n_quantiles)."""
        values = self._in_batches(self.frozen, observations)
        judged = self._in_batches(self.model.module, observations) if self.recipe.double else values
        return values.take_along_dim(judged.mean(1, keepdim=True).argmax(2, keepdim=True), 2)[..., 0]

    def push(self, predicted: Tensor, targets: Tensor) -> Tensor:
        """Minus the gradient of the loss at each prediction, (n_transitions, n_quantiles)."""
        n_quantiles = predicted.shape[1]
        if n_quantiles == 1:
            errors = targets - predicted
            return errors.clamp(-1, 1) if self.recipe.loss == "huber" else errors
        levels = (torch.arange(n_quantiles, device=predicted.device) + 0.5) / n_quantiles
        share_below = (targets[:, None] < predicted[..., None]).float().mean(2)
        return self.model.init["value_scale"] * (levels - share_below) / n_quantiles

    def _in_batches(self, network: nn.Module, observations: Tensor) -> Tensor:
        return torch.cat([network(part) for part in observations.split(4 * self.recipe.batch_size)])
