import numpy as np
import pytest

from whybrain.data.experience.replay import Arrivals, Replay


def test_draws_follow_the_root_of_the_error_and_the_weights_undo_it():
    replay, errors = Replay(6, 1, (), "int64", prioritised=True), np.array([1.0, 4, 9, 16, 0])
    for age in range(6):
        replay.add(Arrivals(*(np.array([value]) for value in (age, age, 0, 0, False, False))))
    replay.prioritise(np.arange(5), errors)
    drawn = replay.draw(40_000, np.random.default_rng(0), 0.9)
    assert np.bincount(drawn.slots, minlength=5) / 40_000 == pytest.approx([0.1, 0.2, 0.3, 0.4, 0], abs=0.01)
    weighted = np.bincount(drawn.slots, drawn.weights)[:4]
    assert weighted / weighted.sum() == pytest.approx(0.25, abs=0.01)
