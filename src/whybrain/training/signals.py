"""Holding back a request to stop until the step is over and saved."""

import signal
import threading
from typing import Any, Self

from whybrain.core.errors import Stopped

STOPS = (signal.SIGINT, signal.SIGTERM)
PRE_EMPTION = [getattr(signal, name) for name in ("SIGUSR2",) if hasattr(signal, name)]  # submitit's warning


class HeldSignals:
    """Inside, a signal is only noted. ``deliver`` hands it to whoever was listening before."""

    def __init__(self) -> None:
        self.noted: list[int] = []
        self._handlers: dict[int, Any] = {}

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            heeded = [number for number in PRE_EMPTION if callable(signal.getsignal(number))]
            self._handlers = {number: signal.getsignal(number) for number in (*STOPS, *heeded)}
        self.listen()
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        for number, handler in self._handlers.items():
            signal.signal(number, handler)
        if error_type is None:
            self.deliver()

    def listen(self) -> None:
        for number in self._handlers:
            signal.signal(number, self._note)

    def deliver(self) -> None:
        """Raise ``Stopped``, unless an earlier handler does otherwise: submitit's requeues the job."""
        while self.noted:
            number = self.noted.pop(0)
            # Ctrl-C's own exception is no use here: Lightning turns it into an exit status of 1.
            if number == signal.SIGINT or not callable(self._handlers[number]):
                raise Stopped(number)
            self._handlers[number](number, None)

    def _note(self, number: int, _frame: object) -> None:
        if number == signal.SIGINT and number in self.noted:  # a second Ctrl-C does not wait
            raise Stopped(number)
        self.noted.append(number)
