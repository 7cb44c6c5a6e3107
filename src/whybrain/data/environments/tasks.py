"""Two tasks for deep agents: a reward too remote to find by chance, and a cue that foretells one."""

import numpy as np

from whybrain.core import Array, InputError
from whybrain.data.environments.grid import MOVES, read_layout
from whybrain.data.environments.markov import ANIMAL, FLOOR, GOAL, WALL, MarkovTask, Outcome, tiles

COLOURS = {".": FLOOR, "S": FLOOR, "G": GOAL, "#": WALL, "~": (86, 180, 233), "K": (240, 228, 66), "D": (136, 34, 85)}
CAUSEWAY = """
    ~...~~~...~
    ~.~.~S~.~.~
    ~.~.....~.~
    ~K~~~.~~~.~
    ~~~...~~~~~
    ~~~.~~~###~
    ~~~....DG#~
    ~~~~~~~###~
"""


class KeyDoor(MarkovTask):
    """Fetch the key ``K``, pass the door ``D``, and reach the goal ``G``, which pays 1. Nothing else pays.

    A step into the water ``~`` or off the grid ends the episode. Other symbols are as in ``GridWorld``.
    States count along the rows, first without the key and then with it.
    """

    def __init__(self, layout: str = CAUSEWAY) -> None:
        self.cells = cells = read_layout(layout, COLOURS)
        numbers = np.arange(2 * cells.size).reshape(2, *cells.shape)

        def outcome(has_key: int, cell: tuple[int, int], move: Array) -> Outcome:
            here, to = numbers[has_key][cell], tuple(cell + move)
            if cells[cell] in "G#~" or min(to) < 0 or np.greater_equal(to, cells.shape).any():
                return Outcome(1, here, 0, True)
            if cells[to] == "#" or (cells[to] == "D" and not has_key):
                return Outcome(1, here)
            return Outcome(1, numbers[int(has_key or cells[to] == "K")][to], cells[to] == "G", cells[to] in "G~")

        table = [
            [[outcome(key, (row, column), move)] for move in MOVES] for key, row, column in np.ndindex(numbers.shape)
        ]
        starts = numbers[0][cells == ("S" if "S" in cells else ".")]
        super().__init__(table, np.bincount(starts, minlength=numbers.size) / len(starts))

    def picture(self, state: Array) -> Array:
        has_key, place = divmod(int(state), self.cells.size)
        colours = np.array([COLOURS["." if has_key and symbol in "KD" else symbol] for symbol in self.cells.flat])
        colours[place] = ANIMAL
        return tiles(colours.reshape(*self.cells.shape, 3))


class Conditioning(MarkovTask):
    """A cue comes at random, and a lick ``delay`` steps later usually earns a drop (after Schultz et al. 1997).

    The actions are to wait and to lick, which costs a little. Now and then a drop comes with no cue. State 0
    is the wait between trials, states 1 to ``delay`` count the time since the cue, and the last three are the
    outcomes. The task never ends.
    """

    def __init__(
        self,
        delay: int = 6,
        reward_chance: float = 0.8,
        cue_chance: float = 0.04,
        uncued_chance: float = 0.005,
        lick_cost: float = 0.05,
    ) -> None:
        if not (delay >= 1 and 0 <= reward_chance <= 1 and min(cue_chance, uncued_chance) >= 0):
            raise InputError("The conditioning task needs a delay of 1 or more, and chances from 0 to 1.")
        rewarded, omitted, uncued = delay + 1, delay + 2, delay + 3
        self.events = {1: "cue", rewarded: "cued reward", omitted: "omitted reward", uncued: "uncued reward"}

        def outcomes(state: int, licks: bool) -> list[Outcome]:
            cost = lick_cost * licks
            if state == 0:
                nothing = max(0.0, 1 - cue_chance - uncued_chance)
                return [
                    Outcome(nothing, 0, -cost),
                    Outcome(cue_chance, 1, -cost),
                    Outcome(uncued_chance, uncued, 1 - cost),
                ]
            if state == delay and licks:
                return [Outcome(reward_chance, rewarded, 1 - cost), Outcome(1 - reward_chance, omitted, -cost)]
            return [Outcome(1, state + 1 if state < delay else 0, -cost)]

        super().__init__([[outcomes(state, False), outcomes(state, True)] for state in range(uncued + 1)])
