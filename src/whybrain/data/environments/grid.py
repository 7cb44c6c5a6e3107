"""Grid worlds, drawn as text, and three from Sutton & Barto (1998)."""

from collections.abc import Collection

import numpy as np

from whybrain.core import Array, InputError, listed
from whybrain.data.environments.markov import ANIMAL, FLOOR, GOAL, WALL, MarkovTask, Outcome, tiles

MOVES = np.array([(-1, 0), (0, 1), (1, 0), (0, -1)])  # up, right, down, left, as (row, column)
COLOURS = {".": FLOOR, "S": FLOOR, "G": GOAL, "#": WALL, "C": (86, 180, 233)}
MAX_CELLS = 10_000

DYNA_MAZE = ".......#G/..#....#./S.#....#./..#....../.....#.../........."

Cell = tuple[int, int]


class GridWorld(MarkovTask):
    """A grid from rows of symbols, separated by ``/`` or white space. States count along the rows.

    ``.`` is floor, ``#`` a wall, ``S`` a start (without one, any floor), ``G`` a goal that ends the
    episode, and ``C`` a cliff that sends the animal back to the start. Any move from a cell in
    ``jumps`` goes to its (cell, reward).
    """

    def __init__(
        self,
        layout: str = DYNA_MAZE,
        *,
        goal_reward: float = 1.0,
        step_reward: float = 0.0,
        bump_reward: float | None = None,  # for walking into a wall; by default, that of any step
        fall_reward: float = -100.0,
        jumps: dict[Cell, tuple[Cell, float]] | None = None,
    ) -> None:
        self.cells = cells = read_layout(layout, COLOURS)
        numbers = np.arange(cells.size).reshape(cells.shape)
        starts = numbers[cells == ("S" if "S" in cells else ".")]

        def outcomes(cell: Cell, move: Array) -> list[Outcome]:
            to = tuple(cell + move)
            if jumps and cell in jumps:
                return [Outcome(1, numbers[jumps[cell][0]], jumps[cell][1])]
            if cells[cell] in "G#C":  # never occupied during an episode
                return [Outcome(1, numbers[cell], 0, True)]
            if min(to) < 0 or np.greater_equal(to, cells.shape).any() or cells[to] == "#":
                return [Outcome(1, numbers[cell], step_reward if bump_reward is None else bump_reward)]
            if cells[to] == "C":
                return [Outcome(1 / len(starts), start, fall_reward) for start in starts]
            return [Outcome(1, numbers[to], goal_reward if cells[to] == "G" else step_reward, cells[to] == "G")]

        table = [[outcomes((row, column), move) for move in MOVES] for row, column in np.ndindex(cells.shape)]
        super().__init__(table, np.bincount(starts, minlength=cells.size) / len(starts))

    def picture(self, state: Array) -> Array:
        colours = np.array([COLOURS[symbol] for symbol in self.cells.flat])
        colours[state] = ANIMAL
        return tiles(colours.reshape(*self.cells.shape, 3))


def read_layout(layout: str, known: Collection[str]) -> Array:
    """The symbols of a layout, (n_rows, n_columns)."""
    rows, symbols = layout.replace("/", " ").split(), set(layout) - set("/ \n\t")
    if unknown := sorted(symbols - set(known)):
        raise InputError(f"The layout has the symbols {listed(unknown)}. Use only {' '.join(known)}")
    if not symbols & set(".S") or ("C" in symbols and "S" not in symbols):
        raise InputError(f"The layout {layout!r} has nowhere to start. Mark a cell with S, as in S../.#G.")
    if len(set(map(len, rows))) > 1:
        raise InputError(f"The layout's rows must be equally long, but have {listed(map(len, rows))} cells.")
    if len(rows) * len(rows[0]) > MAX_CELLS:
        raise InputError(f"The layout has {len(rows) * len(rows[0])} cells. The most is {MAX_CELLS}.")
    return np.array([list(row) for row in rows])


def jump_grid() -> GridWorld:
    """An endless 5 x 5 task: two cells pay 10 and 5 and move the animal, and the edges cost 1."""
    return GridWorld("..... " * 5, bump_reward=-1, jumps={(0, 1): ((4, 1), 10), (0, 3): ((2, 3), 5)})


def cliff() -> GridWorld:
    """Every step costs 1, and the shortest route runs along the edge of a cliff."""
    return GridWorld("............ " * 3 + "SCCCCCCCCCCG", goal_reward=-1, step_reward=-1)
