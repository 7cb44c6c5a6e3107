"""``fit``: Lightning's training loop, made exactly resumable, for every model."""

import logging
import math
import signal
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
import torch
from lightning.pytorch import Callback, Trainer

from whybrain.core import InputError, Model, progress
from whybrain.core.errors import Stopped
from whybrain.runs import Run
from whybrain.training.data import StepwiseDataModule
from whybrain.training.learner import Learner
from whybrain.training.settings import Training
from whybrain.training.state import TrainingState

Monitor = Callable[[Model], dict[str, float]]  # more columns for the history, such as a match to a brain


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
        state.publish()
    else:
        data.steps = range(state.step, n_steps)
        steward = Steward(state, n_steps, settings, monitors)
        with _without_advice(), torch.random.fork_rng(devices=[]), steward.restoring_signals():
            trainer = Trainer(
                accelerator=settings.chosen_accelerator(),
                devices=1,
                precision=settings.chosen_precision(),
                max_epochs=1,
                callbacks=[steward],
                logger=False,
                enable_checkpointing=False,
                enable_progress_bar=False,
                enable_model_summary=False,
            )
            trainer.fit(learner.train(), datamodule=data)
    learner.eval()
    return pd.DataFrame(state.history)


class Steward(Callback):
    """Counts steps across resumes, keeps the history, and saves: on time, at the end, and on a signal."""

    def __init__(self, state: TrainingState, n_steps: int, settings: Training, monitors: Sequence[Monitor]) -> None:
        self.state, self.n_steps, self.settings, self.monitors = state, n_steps, settings, monitors
        self.validation_steps = set(np.linspace(0, n_steps, settings.n_validations + 1).round().astype(int))
        self.progress = progress(range(state.step, n_steps), "Training", n_steps, done=state.step)
        self.signal_number: int | None = None
        self.handlers: dict[int, Any] = {}
        self.saved_at = time.monotonic()

    def on_train_start(self, trainer: Trainer, _learner: Any) -> None:
        self.state.restore_optimisers(trainer.optimizers)
        if not self.state.history:
            self._add_row()
        for number in self.handlers:  # here, because Lightning has just put in its own
            signal.signal(number, self._note_signal)
        self.saved_at = time.monotonic()

    def on_train_batch_start(self, *_: Any) -> None:
        next(self.progress)
        self.state.learner.fraction_done = self.state.step / self.n_steps
        seed = int(np.random.SeedSequence([self.state.run.record.seed, self.state.step]).generate_state(1)[0])
        (torch.default_generator if self.state.learner.device.type == "cpu" else torch).manual_seed(seed)

    def on_train_batch_end(self, trainer: Trainer, _learner: Any, outputs: Any, *_: Any) -> None:
        state = self.state
        state.step += 1
        for name, value in outputs.items():
            state.recent.setdefault(name, []).append(float(value))
        if "loss" in outputs and not math.isfinite(state.recent["loss"][-1]):  # an agent plays before it learns
            raise state.diverged()
        if state.step in self.validation_steps:
            self._add_row()
        is_due = time.monotonic() - self.saved_at >= self.settings.checkpoint_every_s
        if is_due or self.signal_number or state.step == self.n_steps:
            state.save(trainer.optimizers)
            self.saved_at = time.monotonic()
            if self.signal_number:
                raise Stopped(self.signal_number)

    def on_train_end(self, *_: Any) -> None:
        next(self.progress, None)

    @contextmanager
    def restoring_signals(self) -> Iterator[None]:
        if threading.current_thread() is threading.main_thread():
            self.handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
        try:
            yield
        finally:
            for number, handler in self.handlers.items():
                signal.signal(number, handler)

    def _note_signal(self, number: int, _frame: object) -> None:
        self.signal_number = number

    @torch.no_grad()
    def _add_row(self) -> None:
        state = self.state
        row = {"step": state.step} | {f"train_{name}": float(np.mean(values)) for name, values in state.recent.items()}
        state.learner.eval()
        row |= {f"validation_{name}": value for name, value in state.learner.validate().items()}
        for monitor in self.monitors:
            row |= monitor(state.learner.model)
        state.learner.train()
        state.history.append(row)
        state.recent = {}


@contextmanager
def _without_advice() -> Iterator[None]:
    """Lightning announces its devices, and warns of choices that are deliberate here."""
    logger = logging.getLogger("lightning.pytorch")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="lightning")
            yield
    finally:
        logger.setLevel(level)
