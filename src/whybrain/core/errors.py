"""Mistakes in what a user gave, and the words for them."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """A user's mistake. The message gives the value, what was expected and the fix.

    The commands print it without a traceback.
    """


def listed(items: Iterable[object], most: int = 12) -> str:
    """The items as text for a message, cut short when there are many."""
    words = [str(item) for item in items]
    rest = f" and {len(words) - most} more" if len(words) > most else ""
    return ", ".join(words[:most]) + rest


def choose(what: str, name: str, choices: Iterable[str], advice: str = "") -> str:
    """Return ``name`` if it is one of ``choices``; otherwise raise, naming the nearest ones."""
    valid = list(choices)
    if name in valid:
        return name
    nearest = [choice for choice in valid if choice.endswith((f"/{name}", f".{name}"))]
    nearest = nearest or get_close_matches(str(name), valid, n=3)
    guess = f" Did you mean {' or '.join(nearest[:3])}?" if nearest else ""
    options = f" Choose from: {listed(valid, most=30)}." if valid else " There are none to choose from."
    raise InputError(f"There is no {what} {name!r}.{guess}{options} {advice}".rstrip())


class TrainingError(RuntimeError):
    """Training cannot go on. The message says why, and the commands print it without a traceback."""


EXPECTED = (InputError, TrainingError, OSError)  # any other error is a fault in the code, and gets a traceback


class Stopped(BaseException):
    """A signal asked the program to stop. Like ``KeyboardInterrupt``, it passes ``except Exception``."""

    def __init__(self, signal_number: int) -> None:
        super().__init__(signal_number)
        self.signal_number = signal_number
