"""``fit``: Lightning's training loop, made exactly resumable, for every model."""

import logging
import math
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import torch
from lightning.pytorch import Callback, Trainer
from lightning.pytorch.strategies import DDPStrategy

from whybrain.core import InputError, Model, listed, progress
from whybrain.data import shares
from whybrain.runs import Run
from whybrain.training.data import StepwiseDataModule
from whybrain.training.learner import Learner
from whybrain.training.loggers import open_logger
from whybrain.training.processes import Started, can_synchronise, joined_by_others
from whybrain.training.settings import Training
from whybrain.training.signals import HeldSignals
from whybrain.training.state import TrainingState

Monitor = Callable[[Model], dict[str, float]]  # more columns for the history, such as a match to a brain
STEPS_BETWEEN_LOGS = 10


def fit(
    learner: Learner, data: StepwiseDataModule, settings: Training, run: Run, monitors: Sequence[Monitor] = ()
) -> pd.DataFrame:
    """Train, or continue from the run's checkpoint, and return the whole history.

    Ctrl-C and SIGTERM finish the current step, save, and raise ``Stopped``.
    """
    state = TrainingState(run, learner, data)
    state.restore()
    n_steps = settings.max_steps or learner.default_steps()
    if state.step > n_steps:
        raise InputError(f"{run.folder} has already trained for {state.step} steps, more than {n_steps}.")
    if state.step == n_steps:
        if changed := run.changed_settings("model", "data"):
            raise InputError(
                f"{run.folder} has no steps left in which {listed(changed)} could take effect. Add a "
                f"trainer.max_steps above {n_steps}, or start a new run."
            )
        state.publish()
    else:
        data.steps = range(state.step, n_steps)
        n_processes = data.shared_among(settings.chosen_devices())
        logger = open_logger(settings.logger, run.folder)
        stepper = Stepper(run.record.seed, data.steps, state.optimisers)
        train = partial(_train, learner, data, replace(settings, logger=None), stepper)
        with joined_by_others(train, n_processes, settings.chosen_accelerator()) as share:
            data.prepare(share)  # before signals are held back, since reading the images can take minutes
            with HeldSignals() as signals:
                train(share, Steward(state, stepper, settings, monitors, signals), logger=logger)
    learner.eval()
    return pd.DataFrame(state.history)


@dataclass(eq=False)
class Stepper(Callback):
    """Makes each step a function of the seed and its number, counted across resumes. Every process has one."""

    seed: int
    steps: range
    optimisers: list[dict[str, Any]]  # their moments, from the checkpoint
    share: shares.Share = shares.WHOLE

    def on_train_start(self, trainer: Trainer, _learner: Any) -> None:
        for optimiser, moments in zip(trainer.optimizers, self.optimisers, strict=False):
            optimiser.load_state_dict(optimiser.state_dict() | {"state": moments})  # its settings are today's

    def on_train_batch_start(self, _trainer: Trainer, learner: Any, _batch: Any, index: int) -> None:
        learner.fraction_done = self.steps[index] / self.steps.stop
        seed = int(np.random.SeedSequence([self.seed, self.steps[index]]).generate_state(1)[0])
        (torch.default_generator if learner.device.type == "cpu" else torch).manual_seed(seed)
        shares.current.set(self.share)

    def on_train_batch_end(self, _trainer: Trainer, learner: Any, outputs: Any, *_: Any) -> None:
        own = {name: torch.as_tensor(value, device=learner.device).detach() for name, value in outputs.items()}
        self.scores = {name: float(shares.mean_over_processes(value)) for name, value in own.items()}
        shares.current.set(shares.WHOLE)

    def on_exception(self, *_: Any) -> None:
        shares.current.set(shares.WHOLE)


class Steward(Callback):
    """Keeps the history, and saves: on time, at the end, and on a signal. Only rank 0 has one."""

    def __init__(
        self,
        state: TrainingState,
        stepper: Stepper,
        settings: Training,
        monitors: Sequence[Monitor],
        signals: HeldSignals,
    ) -> None:
        self.state, self.stepper, self.settings, self.monitors = state, stepper, settings, monitors
        self.signals, self.n_steps = signals, stepper.steps.stop
        self.validation_steps = set(np.linspace(0, self.n_steps, settings.n_validations + 1).round().astype(int))
        self.progress = progress(stepper.steps, "Training", self.n_steps, done=state.step)

    def on_train_start(self, trainer: Trainer, _learner: Any) -> None:
        self.signals.listen()  # again, because Lightning has just put in its own handler
        if trainer.logger:
            trainer.logger.log_hyperparams(self.state.run.record.config)
        if not self.state.history:
            self._add_row(trainer)
        self.saved_at = time.monotonic()

    def on_train_batch_start(self, *_: Any) -> None:
        next(self.progress)

    def on_train_batch_end(self, trainer: Trainer, *_: Any) -> None:
        state, scores = self.state, self.stepper.scores
        state.step += 1
        for name, value in scores.items():
            state.recent.setdefault(name, []).append(value)
        if not math.isfinite(scores.get("loss", 0)):  # an agent plays before it learns
            raise state.diverged()
        if trainer.logger and scores and state.step % STEPS_BETWEEN_LOGS == 0:
            trainer.logger.log_metrics({f"batch_{name}": value for name, value in scores.items()}, state.step)
        if state.step in self.validation_steps:
            self._add_row(trainer)
        is_due = time.monotonic() - self.saved_at >= self.settings.checkpoint_every_s
        if is_due or self.signals.noted or state.step == self.n_steps:
            state.save(trainer.optimizers)
            self.saved_at = time.monotonic()
            self.signals.deliver()

    def on_train_end(self, *_: Any) -> None:
        next(self.progress, None)

    def on_exception(self, _trainer: Trainer, _learner: Any, error: BaseException) -> None:
        if isinstance(error, torch.linalg.LinAlgError):  # a factorisation meets NaN before the loss does
            raise self.state.diverged() from error

    @torch.no_grad()
    def _add_row(self, trainer: Trainer) -> None:
        state = self.state
        row = {f"train_{name}": float(np.mean(values)) for name, values in state.recent.items()}
        state.learner.eval()
        row |= {f"validation_{name}": value for name, value in state.learner.validate().items()}
        for monitor in self.monitors:
            row |= monitor(state.learner.model)
        state.learner.train()
        state.history.append({"step": state.step} | row)
        state.recent = {}
        if trainer.logger:
            trainer.logger.log_metrics(row, state.step)


def _train(
    learner: Learner,
    data: StepwiseDataModule,
    settings: Training,
    stepper: Stepper,
    share: shares.Share,
    *callbacks: Callback,
    logger: Any = None,
) -> None:
    """One process's part."""
    accelerator, is_shared = settings.chosen_accelerator(), share.n_processes > 1
    data.prepare(share)
    stepper.share = share
    with _without_advice(), torch.random.fork_rng(devices=[]):
        trainer = Trainer(
            accelerator=accelerator,
            devices=share.n_processes,
            strategy=DDPStrategy(find_unused_parameters=True) if is_shared else "auto",
            sync_batchnorm=is_shared and accelerator == "cuda" and can_synchronise(learner),  # none can on a CPU
            use_distributed_sampler=False,
            plugins=[Started(share)],
            precision=settings.chosen_precision(),
            max_epochs=1,
            callbacks=[stepper, *callbacks],
            logger=logger or False,
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
        )
        trainer.fit(learner.train(), datamodule=data)


@contextmanager
def _without_advice() -> Iterator[None]:
    """Lightning announces its devices, and warns of choices that are deliberate here."""
    logger = logging.getLogger("lightning.pytorch")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="lightning")
            warnings.filterwarnings("ignore", "Grad strides do not match")  # of axes that have length 1
            yield
    finally:
        logger.setLevel(level)
