"""Lightning's loggers by name. ``history.csv`` is written with or without one."""

import inspect
from pathlib import Path

from lightning.pytorch import loggers

from whybrain.core import InputError

LOGGERS = {name.removesuffix("Logger").lower(): name for name in loggers.__all__ if name != "Logger"}


def open_logger(logger: str | loggers.Logger | None, run_folder: Path) -> loggers.Logger | None:
    """One that is named writes into the run's ``logs``, and takes its other settings from its own variables."""
    if not isinstance(logger, str):
        return logger
    kind = getattr(loggers, LOGGERS[logger])
    parameters = inspect.signature(kind).parameters
    try:
        return kind(**{name: str(run_folder / "logs") for name in ("save_dir", "root_dir") if name in parameters})
    except ModuleNotFoundError as error:
        raise InputError(f"trainer.logger={logger} needs a package that is not installed. {error}") from error
