"""TD-Gammon learns by playing itself, and is tested against a random player."""

from typing import Annotated

import numpy as np
from pydantic import Field, PositiveInt

from whybrain.classic.backgammon.td_gammon import Network, count_wins, game, random_player
from whybrain.core import Result, progress, score, score_table
from whybrain.core.figures import Figure, Line, Panel, Reference
from whybrain.experiments.ranges import Rate, Share
from whybrain.metrics.intervals import proportion_interval

N_CHECKS, GAMES_PER_CHECK = 10, 100


def td_gammon(
    n_games: PositiveInt = 10_000,
    n_hidden: Annotated[int, Field(ge=1, le=1000)] = 40,
    learning_rate: Rate = 0.1,
    trace_decay: Share = 0.7,
    n_test_games: PositiveInt = 1000,
    seed: int = 0,
) -> Result:
    training, testing = np.random.default_rng(seed).spawn(2)
    network, opponent = Network(n_hidden, training), random_player(testing)
    checks = np.unique(np.linspace(0, n_games, N_CHECKS + 1).astype(int))
    played = np.where(checks < n_games, min(GAMES_PER_CHECK, n_test_games), n_test_games)
    wins: list[int] = []
    for done in progress(range(n_games), "Self-play"):
        if done == checks[len(wins)]:
            wins.append(count_wins(network, opponent, played[len(wins)], testing))
        network.learn_from_game(training, learning_rate, trace_decay)
    wins.append(count_wins(network, opponent, n_test_games, testing))
    rate, low, high = proportion_interval(wins, played)
    curve = Line(checks, rate, low=low, high=high, style="marked")
    chances = [network.white_wins(board[None], to_move)[0] for board, to_move in game((network, network), testing)]
    one_game = Line(np.arange(len(chances) - 1), chances[:-1])
    panels = [
        Panel(
            [curve, Reference(0.5, "Chance")],
            x="Games of self-play",
            y="Share won against random play",
            y_limits=(0, 1.02),
        ),
        Panel([one_game, Reference(0.5)], x="Move", y="Estimated P(white wins)", y_limits=(0, 1)),
    ]
    caption = (
        "Left: test games, from which nothing is learned, with 95% intervals. Even untrained weights have habits that "
        "may beat chance. Right: the trained network's view of one game against itself."
    )
    return Result(
        "TD-Gammon",
        f"A network with {n_hidden} hidden units learned backgammon from {n_games:,} games against itself (Tesauro "
        f"1992). It then won {wins[-1]:,} of {n_test_games:,} games against a player who picks any legal play.",
        score_table([score("win_rate", rate[-1], low[-1], high[-1])]),
        [Figure("self_play", "Learning by self-play", caption, panels)],
        metrics={"win_rate": "The share of fresh games won against a random player, half as each colour."},
        notes=[
            "There is no doubling cube, and a gammon counts as one win. Beating random play is far from expert play."
        ],
        arrays={"weights": network.weights},
    )
