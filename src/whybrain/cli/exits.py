"""How a command ends: quietly, with one message for a mistake, and with a status that scripts can trust.

``whybrain.core`` is imported late, so that ``--help`` does not wait for pandas.
"""

import atexit
import gc
import logging
import os
import signal
import sys
import warnings
from collections.abc import Callable
from typing import NoReturn


def quieten() -> None:
    """Hide the libraries' noise, and let SIGTERM unwind the program as Ctrl-C does."""
    if not sys.warnoptions:  # python -W default brings the libraries' remarks back
        warnings.simplefilter("ignore")
        logging.disable(logging.WARNING)
        os.environ.setdefault("TORCH_CPP_LOG_LEVEL", "ERROR")
    for name in ("SDL_VIDEODRIVER", "SDL_AUDIODRIVER"):  # environments draw with pygame, but need no screen
        os.environ.setdefault(name, "dummy")
    signal.signal(signal.SIGTERM, raise_stopped)
    # Imports make a million lasting objects. Searching them for garbage, again and at exit, would take a second.
    gc.set_threshold(10_000, 20, 100)
    atexit.register(gc.freeze)


def exit_status(work: Callable[[], None]) -> int:
    """Do ``work``, and turn a user's mistake into one message."""
    from whybrain.core.errors import EXPECTED, InputError, Stopped
    from whybrain.data.text import printable

    try:
        work()
    except (*EXPECTED, MemoryError) as error:
        print(printable(f"Error: {explained(error)}"), *getattr(error, "__notes__", ()), sep="\n", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    except (KeyboardInterrupt, Stopped) as stop:
        for note in getattr(stop, "__notes__", ()):
            print(note, file=sys.stderr)
        return 128 + getattr(stop, "signal_number", signal.SIGINT)
    return 0


def explained(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror and error.filename:
        return f"{error.filename}: {error.strerror}."
    return f"There is not enough memory. {error}".strip() if isinstance(error, MemoryError) else str(error)


def raise_stopped(signal_number: int, _frame: object) -> NoReturn:
    from whybrain.core.errors import Stopped

    raise Stopped(signal_number)
