import itertools
import shutil

import gymnasium
import numpy as np
import pandas as pd
import pytest
import torch

import whybrain as wb
from whybrain.classic.action.planning import reachable, value_iteration
from whybrain.data.environments import Environment
from whybrain.experiments.dqn.demonstration import best_route
from whybrain.probes.dqn.play import play
from whybrain.probes.dqn.surprise import LAGS, event_errors
from whybrain.runs import Run
from whybrain.training.dqn.adam import LeanAdam
from whybrain.training.dqn.building import build_agent
from whybrain.training.dqn.fallback import Fallback
from whybrain.training.dqn.learner import DQN
from whybrain.training.dqn.recipe import Recipe
from whybrain.training.dqn.teaching import teach
from whybrain.training.settings import Training

QUICK = {"frames": 6400, "frames_per_step": 128, "warm_up_frames": 128, "target_frames": 128, "widths": (32,)}
QUICK |= {"replay_ratio": 4, "learning_rate": 0.02, "exploration_frames": 1000, "longest_hold": 1}
TINY = {"n_envs": 2, "frames_per_step": 16, "warm_up_frames": 20, "replay_frames": 50, "batch_size": 8, "n_steps": 3}
TINY |= {"replay_ratio": 1, "widths": (8,), "target_frames": 48, "exploration_frames": 100}
EVERY_STEP = Training(max_steps=8, n_validations=8, checkpoint_every_s=0)


class Gamble(gymnasium.Env):
    """One step, which pays a uniform draw from 0 to 1."""

    observation_space = action_space = gymnasium.spaces.Discrete(1)

    def reset(self, *, seed=None, options=None):
        self.paid = seed % 1009 / 1009
        return 0, {}

    def step(self, action):
        return 0, self.paid, True, False, {}


class Unseeded(gymnasium.Env):
    """Every episode is new, whatever its seed."""

    observation_space, action_space = gymnasium.spaces.Box(0, 1e6, (1,)), gymnasium.spaces.Discrete(2)
    names = itertools.count()

    def reset(self, *, seed=None, options=None):
        self.name = np.array([next(self.names)], np.float32)
        return self.name, {}

    def step(self, action):
        return self.name, 1.0, False, False, {}


def train(folder, environment, settings=Training(), monitors=(), demonstration=None, **recipe):
    with Run.open(folder) if (folder / "run.json").exists() else Run.create(folder) as run:
        return teach(environment, Recipe(**recipe), run, settings, monitors, demonstration)


def kill_after(n_steps):
    """A monitor that fails in the step after, before anything of that step is saved."""
    calls = itertools.count()

    def monitor(_agent):
        if next(calls) > n_steps:
            raise MemoryError
        return {}

    return [monitor]


@pytest.mark.parametrize(
    "options",
    [{}, {"double": True, "prioritised": True, "dueling": False, "loss": "huber", "n_steps": 3}, {"n_quantiles": 4}],
)
def test_q_values_match_dynamic_programming_although_most_episodes_are_cut_off(tmp_path, options):
    environment = Environment("whybrain/GridWorld-v0", {"layout": "..G/.#./..."}, max_steps=3)
    agent, task = train(tmp_path, environment, **QUICK, **options, discount=0.8, epsilon=0.6).agent, environment.task()
    states = reachable(task).nonzero()[0]
    np.testing.assert_allclose(agent.values(states[:, None]), value_iteration(task, 0.8)[states], atol=0.03)


def test_quantiles_are_those_of_the_return(tmp_path, register):
    agent = train(tmp_path, Environment(register(Gamble)), **QUICK, n_quantiles=4).agent
    assert agent.activity(np.zeros((1, 1), int))["values"].ravel() == pytest.approx(
        [1 / 8, 3 / 8, 5 / 8, 7 / 8], abs=0.04
    )


@pytest.mark.parametrize(("double", "expected"), [(False, 5), (True, 3)])
def test_double_q_lets_the_learning_network_choose(double, expected):
    learner = DQN(*build_agent(Environment("CartPole-v1"), Recipe(double=double, dueling=False), 0), print)
    for network, values in ((learner.model.module, [2, 1]), (learner.frozen, [3, 5])):
        network[-1].weight.data.zero_()
        network[-1].bias.data = torch.tensor(values) / learner.model.init["value_scale"]
    assert learner.next_values(torch.zeros(1, 1, 4)).item() == pytest.approx(expected)


@pytest.mark.parametrize(("last", "kept"), [(np.full(10, 3.0), 7), (np.arange(10.0), 10), (np.full(10, 9.0), 10)])
def test_earlier_weights_replace_the_last_only_if_they_were_clearly_better(last, kept):
    network, played = torch.nn.Linear(1, 1), iter([np.full(10, value) for value in (1.0, 2.0, 5.0, 4.0, 4.0)] + [last])
    fallback = Fallback(network, lambda: next(played))
    for n_done in range(1, 11):
        network.bias.data.fill_(n_done)
        fallback.look(network, n_done, 10)
    assert (network.bias.item(), bool(fallback.was_used)) == (kept, kept < 10)


def test_the_lean_optimiser_is_torchs_adam():
    ours, theirs = (torch.nn.Parameter(torch.arange(5.0)) for _ in range(2))
    for parameter, optimiser in (
        (ours, LeanAdam([ours], 0.1, 1e-3)),
        (theirs, torch.optim.Adam([theirs], 0.1, eps=1e-3)),
    ):
        for _ in range(5):
            parameter.grad = parameter.detach().sin()
            optimiser.step()
    torch.testing.assert_close(ours, theirs)


def test_a_demonstration_solves_what_the_same_agent_does_not(tmp_path):
    maze = Environment("whybrain/KeyDoor-v0", {"layout": "K~~~~/..S~~/~~..~/~~~D./~~~~G"}, max_steps=30)
    recipe = QUICK | {"discount": 0.9, "frames": 9000, "learning_rate": 0.005}
    for name, shown, expected in (("with", best_route(maze, 0), 1), ("without", None, 0)):
        agent = train(tmp_path / name, maze, demonstration=shown, **recipe).agent
        assert play(agent, maze, 1, seed=0)[0][0].score == expected


def test_td_errors_around_cue_and_reward_are_those_of_the_exact_values(tmp_path):
    task = Environment("whybrain/Conditioning-v0", {"delay": 2, "cue_chance": 0.1, "uncued_chance": 0.02}, max_steps=40)
    agent = train(tmp_path, task, **QUICK | {"frames": 10_000}, discount=0.8, epsilon=0.3).agent
    errors = event_errors(play(agent, task, 20, seed=0)[0], 0.8)
    waiting, cue, due, *outcomes = value_iteration(task.task(), 0.8).max(1)
    after = 0.8 * outcomes[0]
    expected = {"cue": 0.8 * cue - waiting, "cued reward": 0.95 + after - due, "omitted reward": after - 0.05 - due}
    expected["uncued reward"] = 1 + after - waiting
    assert {event: each[:, LAGS == 0].mean() for event, each in errors.items()} == pytest.approx(expected, abs=0.08)


@pytest.mark.parametrize(
    ("environment", "options"),
    [
        (Environment("CartPole-v1"), {"prioritised": True, "n_frames": 2, "optimiser": "rmsprop", "policy": "softmax"}),
        (Environment("MinAtar/Breakout-v0"), {"double": True}),
        (Environment("whybrain/FlyHeatMazePixels-v0", max_steps=11), {"n_quantiles": 3}),
        (Environment("whybrain/KeyDoor-v0"), {"demonstration": best_route(Environment("whybrain/KeyDoor-v0"), 0)}),
    ],
    ids=["CartPole", "MinAtar", "pixels", "demonstration"],
)
def test_a_killed_run_resumes_bit_for_bit(tmp_path, environment, options):
    whole = train(tmp_path / "whole", environment, Training(max_steps=8, n_validations=8), **TINY, **options)
    with pytest.raises(MemoryError):
        train(tmp_path / "cut", environment, EVERY_STEP, kill_after(5), **TINY, **options)
    assert pd.read_csv(tmp_path / "cut/history.csv")["step"].max() == 5
    resumed = train(tmp_path / "cut", environment, EVERY_STEP, **TINY, **options)
    torch.testing.assert_close(wb.load(tmp_path / "cut").state_dict(), whole.agent.state_dict(), atol=0, rtol=0)
    pd.testing.assert_frame_equal(resumed.history, whole.history)
    pd.testing.assert_frame_equal(resumed.episodes, whole.episodes)
    assert resumed.notes == whole.notes


def test_checkpoints_write_each_row_of_replay_once_and_drop_the_old(tmp_path):
    folder, cart, seen = tmp_path / "checkpoints/replay", Environment("CartPole-v1"), []

    def look(_agent):
        seen.append({path.stem: path.stat().st_mtime_ns for path in folder.glob("*")})
        return {}

    train(tmp_path, cart, EVERY_STEP, [look], **TINY)
    assert len({written for files in seen for written in files.items()}) == 7
    assert set(seen[-1]) == {"16-24", "24-32", "32-40", "40-48", "48-56"}  # the ring holds 25 rows

    longer = Training(max_steps=9)
    with pytest.raises(wb.InputError, match="the replay's settings"):
        train(tmp_path, cart, longer, **TINY | {"n_envs": 4})
    shutil.rmtree(folder)
    with pytest.raises(wb.InputError, match="is missing"):
        train(tmp_path, cart, longer, **TINY)


def test_an_episode_that_does_not_reproduce_is_cut_off_and_reported(tmp_path, register, capsys):
    environment = Environment(register(Unseeded))
    train(tmp_path, environment, Training(max_steps=2), **TINY)
    (note,) = train(tmp_path, environment, Training(max_steps=3), **TINY).notes
    assert "2 open episodes did not come out the same" in note
    assert note in capsys.readouterr().err
    assert not torch.load(tmp_path / "checkpoints/replay/16-24.pt")["ages"][:2].any()
