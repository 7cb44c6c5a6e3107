"""Stopping a sweep under joblib, which kills every worker as soon as it is interrupted or one of them dies."""

import multiprocessing
import signal
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NoReturn

from whybrain.cli.exits import quieten, raise_stopped
from whybrain.core.errors import Stopped
from whybrain.runs import Run

SECONDS_TO_SAVE = 60


@contextmanager
def through_workers(folders: Sequence[Path]) -> Iterator[None]:
    """In the command's own process: pass a signal on, and wait until the jobs have saved."""

    def stop(number: int, _frame: object) -> NoReturn:
        running, deadline = list(filter(_is_running, folders)), time.monotonic() + SECONDS_TO_SAVE
        time.sleep(0.5)  # Ctrl-C has reached the workers too, and a second signal would cut their answer short
        workers = multiprocessing.active_children()
        for worker in workers:
            worker.terminate()
        while workers and (running := list(filter(_is_running, running))) and time.monotonic() < deadline:
            time.sleep(0.1)
        raise Stopped(number)

    before = _handle_stops(stop, stop)
    try:
        yield
    finally:
        _handle_stops(*before)


@contextmanager
def in_a_worker() -> Iterator[None]:
    """Heed signals during a job only, so that an idle worker outlives them."""
    if multiprocessing.parent_process() is None:  # joblib needs no workers for one job at a time
        yield
        return
    quieten()
    _handle_stops(raise_stopped, raise_stopped)
    try:
        yield
    finally:
        _handle_stops(signal.SIG_IGN, signal.SIG_IGN)


def _handle_stops(on_ctrl_c: Any, on_sigterm: Any) -> tuple[Any, Any]:
    return signal.signal(signal.SIGINT, on_ctrl_c), signal.signal(signal.SIGTERM, on_sigterm)


def _is_running(folder: Path) -> bool:
    return Run.open(folder).record.status == "running"
