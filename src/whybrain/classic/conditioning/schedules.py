"""Conditioning schedules, written as in a methods section: ``A+ x20, AB+ x20``.

| Written | Means |
|---|---|
| ``A+``, ``A-`` | cue A, with and without a reward; a cue is one capital letter |
| ``AB+`` | two cues together |
| ``B>A+`` | B, then A |
| ``A+2``, ``A+-1`` | an outcome of another size |
| ``A+50%``, ``A+2 50%`` | an outcome on some trials |
| ``A+/AB- x20`` | kinds of trial in turn, 20 of each |
| ``A+ x20, A- x20`` | one phase after another |
"""

import re
from dataclasses import dataclass

import numpy as np

from whybrain.core import Array, InputError

MAX_TRIALS = 5000
ABSENT = -1

_NUMBER = r"(?:\d+\.?\d*|\.\d+)"
_PHASE = re.compile(r"(?P<trials>.*?)(?:[xX*]\s*(?P<repeats>\d+))?")
_TRIAL = re.compile(
    rf"(?P<cues>[A-Z]+(?:>[A-Z]+)*)?\s*"
    rf"(?:-|(?P<plus>\+)(?:(?P<size>-?{_NUMBER})(?![\d.%]))?\s*(?:(?P<percent>{_NUMBER})%)?)"
)
_TYPOGRAPHY = str.maketrans("\N{MINUS SIGN}\N{EN DASH}\N{MULTIPLICATION SIGN};", "--x,")


@dataclass(frozen=True, eq=False)
class Schedule:
    cues: tuple[str, ...]  # in alphabetical order
    lead: Array  # (n_trials, n_cues): 0 for a trial's last cues, 1 for those before, ...; or ABSENT
    size: Array  # (n_trials,): the outcome, where there is one
    probability: Array  # (n_trials,)
    phase: Array  # (n_trials,)

    @property
    def present(self) -> Array:
        """(n_trials, n_cues): 1 where a cue is shown, whenever in the trial that is."""
        return 1.0 * (self.lead != ABSENT)

    def outcomes(self, n_animals: int, rng: np.random.Generator) -> Array:
        """(n_animals, n_trials): what each animal receives. With nothing left to chance, one stands for all."""
        n_animals = n_animals if (self.probability % 1).any() else 1
        return self.size * (rng.random((n_animals, len(self.size))) < self.probability)


def parse_schedule(text: str) -> Schedule:
    """Read a schedule.

    >>> parse_schedule("A+ x2, AB- x1").present
    array([[1., 0.],
           [1., 0.],
           [1., 1.]])
    """
    trials: list[tuple[dict[str, int], float, float, int]] = []
    for phase, written in enumerate(filter(str.strip, text.translate(_TYPOGRAPHY).split(","))):
        parts = _PHASE.fullmatch(" ".join(written.split()))
        assert parts is not None  # the pattern matches any line
        kinds = [(*_parse_trial(kind.strip(), text), phase) for kind in parts["trials"].split("/")]
        repeats = int(parts["repeats"] or 1)
        if len(trials) + repeats * len(kinds) > MAX_TRIALS:
            raise InputError(f"The schedule {text!r} has more than {MAX_TRIALS} trials. Shorten it.")
        trials += kinds * repeats
    cues = tuple(sorted({cue for leads, *_ in trials for cue in leads}))
    if not cues:
        raise InputError(f"The schedule {text!r} has no trial with a cue. Write one such as 'A+ x20, AB+ x20'.")
    leads, size, probability, phases = zip(*trials, strict=True)
    lead = np.array([[shown.get(cue, ABSENT) for cue in cues] for shown in leads])
    return Schedule(cues, lead, np.array(size), np.array(probability), np.array(phases))


def _parse_trial(written: str, schedule: str) -> tuple[dict[str, int], float, float]:
    parts = _TRIAL.fullmatch(re.sub(r"\s*>\s*", ">", written))
    if parts is None:
        raise InputError(
            f"Cannot read the trial {written!r} in the schedule {schedule!r}. A trial is capital letters for "
            "its cues, then + or -, and a phase ends with its count, as in 'A+ x20, AB+/C- x10, B>A+50% x5'."
        )
    groups = (parts["cues"] or "").split(">")
    leads = {cue: lead for lead, group in enumerate(reversed(groups)) for cue in group}
    if len(leads) < len("".join(groups)):
        raise InputError(f"The trial {written!r} shows a cue twice. Each capital letter is one cue.")
    percent = float(parts["percent"] or 100)
    if percent > 100:
        raise InputError(f"The trial {written!r} is rewarded {percent:g}% of the time. The most is 100%.")
    return leads, float(parts["size"] or 1) if parts["plus"] else 0.0, percent / 100
