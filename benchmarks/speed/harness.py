"""How a case is declared and measured.

A case is a function from one input's size to a ``Race``. Each side of the race runs in a process of its own, forked
from one that has done the imports and nothing else, so no side inherits another's memory, caches or threads.
"""

import functools
import math
import multiprocessing
import os
import pickle
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import torch
from common import peak_memory_gb, timed
from numba.core import event
from torch.utils.flop_counter import FlopCounterMode

ENOUGH_S, MOST_CALLS = 1.0, 7  # a side is called until it has had either, and its fastest call counts
LONG_S = 3.0  # a first call this long need not be repeated: warming up is a small part of it
SCRATCH = ContextVar("the folder that one whole run shares")


class Clocked(NamedTuple):
    """What a side returns when it keeps its own time: to leave out start-up, or to scale part of the work."""

    seconds: float
    result: Any = None
    memory_gb: float | None = None


class Check(NamedTuple):
    """That whybrain did the peer's work: ``of`` its result is the same as the peer's, or no worse."""

    name: str
    rule: Literal["same", "lower", "higher"]
    tolerance: float = 0
    of: Callable[[Any], Any] = np.asarray

    def compare(self, ours, theirs):
        if self.rule == "same":
            gap = np.abs(np.subtract(ours, theirs)).max()
            return f"{self.name} {f'within {gap:.0e}' if gap else 'equal'}", gap <= self.tolerance
        loss = ours - theirs if self.rule == "lower" else theirs - ours
        return f"{self.name} {ours:.5g} against {theirs:.5g}", loss <= self.tolerance


@dataclass(frozen=True)
class Race:
    ours: Callable[[], Any]
    peers: dict[str, Callable[[], Any]] = field(default_factory=dict)
    check: Check | None = None
    arithmetic: Callable[[], Any] | None = None  # work whose products are counted, to set beside the machine's peak


class Case(NamedTuple):
    name: str
    method: str
    make: Callable[..., Race]
    inputs: dict[str, tuple]
    needs_data: bool


class Measured(NamedTuple):
    seconds: float
    memory_gb: float
    checked: Any
    flops: int


class Row(NamedTuple):
    case: str
    work: str
    ours: Measured | None = None
    peer: str = ""
    theirs: Measured | None = None
    note: str = ""
    is_wrong: bool = False


class StartAgain(Exception):
    """This process has made an input, which would count in its peak memory."""


def case(inputs, needs_data=False):
    """Declare a case. ``inputs`` maps the description of each to the function's arguments."""
    return lambda make: Case(make.__name__, " ".join((make.__doc__ or "").split()), make, inputs, needs_data)


def cases_in(module):
    return [value for value in vars(module).values() if isinstance(value, Case)]


def scaled(factor, work):
    """A side that does 1 / ``factor`` of the work."""

    def side():
        seconds, result = timed(work)
        return Clocked(factor * seconds, result)

    return side


def new_folder():
    return Path(tempfile.mkdtemp(dir=SCRATCH.get()))


def shared(make):
    """For inputs that are slow to make. The first side that needs one leaves it for all, and starts again."""

    @functools.wraps(make)
    def load(*arguments):
        path = SCRATCH.get() / "-".join(map(str, (make.__name__, *arguments)))
        if not path.exists():
            path.write_bytes(pickle.dumps(make(*arguments)))
            raise StartAgain
        with path.open("rb") as file:
            return pickle.load(file)

    return load


def measure(case):
    """A row for each input and peer."""
    for work, arguments in case.inputs.items():
        if case.needs_data and not os.environ.get("WHYBRAIN_DATA"):
            yield Row(case.name, work, note="skipped: needs `WHYBRAIN_DATA`")
            continue
        try:
            yield from _race(case, work, arguments)
        except Exception as error:  # the other cases are still worth their time
            print(error.__cause__ or error, file=sys.stderr)
            yield Row(case.name, work, note=f"failed: {type(error).__name__}", is_wrong=True)


def _race(case, work, arguments):
    def run(peer=None):
        before_gb, race = peak_memory_gb(), case.make(*arguments)
        seconds, result, memory_gb = _fastest(race.peers[peer] if peer else race.ours)
        memory_gb = memory_gb or peak_memory_gb() - before_gb
        checked = race.check.of(result) if race.check else None
        flops = _count_flops(race.arithmetic) if race.arithmetic and not peer else 0
        check = race.check and race.check._replace(of=None)
        return Measured(seconds, memory_gb, checked, flops), list(race.peers), check

    ours, peers, check = _in_child(run)
    if not peers:
        yield Row(case.name, work, ours)
    for peer in peers:
        theirs, *_ = _in_child(functools.partial(run, peer))
        note, is_right = check.compare(ours.checked, theirs.checked) if check else ("", True)
        yield Row(case.name, work, ours, peer, theirs, note, not is_right)


def _fastest(side):
    """The last call, with the fastest one's time. A first call in which numba compiles does not count."""
    best_s, spent_s, n_calls = math.inf, 0, 0
    while spent_s < (ENOUGH_S if n_calls > 1 else LONG_S) and n_calls < MOST_CALLS:
        call = None  # or the last result would count in this call's memory
        with event.install_recorder("numba:compile") as compiled:
            call = Clocked(*timed(side))
        n_calls += 1
        if n_calls > 1 or not compiled.buffer:
            spent_s += call.seconds
            call = call.result if isinstance(call.result, Clocked) else call
            best_s = min(best_s, call.seconds)
    return call._replace(seconds=best_s)


def _count_flops(work):
    in_place = {torch.ops.aten.addmm_: lambda _, left, right, **__: 2 * math.prod(left) * right[1]}
    with FlopCounterMode(display=False, custom_mapping=in_place) as counter:
        work()
    return counter.get_total_flops()


def _in_child(work):
    global _work  # a fork inherits it, where an argument would have to be pickled
    _work = work
    while True:
        with suppress(StartAgain), ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as child:
            return child.submit(_do_work).result()


def _do_work():
    return _work()
