import json
from pathlib import Path

import gymnasium
import numpy as np
import pandas as pd
import pytest
import torch
from gymnasium.envs.registration import EnvSpec
from PIL import Image
from scipy import stats

import whybrain as wb
from whybrain.cli.main import main
from whybrain.experiments.dqn.worlds import spatial_information
from whybrain.models.checkpoints import save_model
from whybrain.probes.dqn.play import Episode

TINY = ["experiment=dqn", "trainer.max_steps=3", "model.n_envs=4", "model.frames_per_step=32", "model.batch_size=16"]
TINY += ["model.warm_up_frames=0", "model.replay_ratio=1", "model.widths=[8]", "n_episodes=3", "env.max_steps=12"]
PIXELS = "env.id=whybrain/WaterMazePixels-v0"


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch, request):
    monkeypatch.chdir(tmp_path)
    if "report" not in request.node.name:
        monkeypatch.setattr(
            "whybrain.report.page.write_report", lambda _result, folder, _details: folder / "report.html"
        )


def scores(folder, metric):
    return pd.read_csv(Path(folder, "scores.csv")).query("metric == @metric")


def test_an_evaluation_needs_only_the_checkpoint_and_its_report_plays_a_film():
    assert main("train", [*TINY, "env.options.sutton_barto_reward=true", "out=run"]) == 0
    Path("run/model.pt").rename("alone.pt")
    assert main("evaluate", ["checkpoint=alone.pt", "n_episodes=3", "out=again"]) == 0
    trained, again = scores("run", "return").iloc[0], scores("again", "return").iloc[0]
    assert -1 <= again["value"] == trained["value"] <= 0
    assert again["protocol"] == "CartPole-v1, 2 actions, sutton_barto_reward=True, at most 12 steps"
    assert "data:image/gif" in Path("again/report.html").read_text()
    with Image.open("again/figures/play.gif") as film:
        assert film.n_frames > 3


def test_a_sweep_is_summed_up_across_seeds():
    assert main("train", ["-m", *TINY, "env.max_steps=60", "model.double=true,false", "seed=0,1", "out=sweep"]) == 0
    assert main("evaluate", ["checkpoint=sweep", "out=all"]) == 0
    returns = [scores(f"sweep/{job}", "return")["value"].item() for job in range(4)]
    summed = scores("all", "return_iqm")
    assert summed["model"].tolist() == ["model.double=true", "model.double=false"]
    assert summed["value"].tolist() == pytest.approx(stats.trim_mean(np.reshape(returns, (2, 2)), 0.25, axis=1))
    assert main("evaluate", ["checkpoint=[sweep/0,sweep/1]", "env.max_steps=2", "n_episodes=2", "out=two"]) == 0
    assert scores("two", "return_iqm")["value"].tolist() == [2]
    assert scores("two", "capped_episodes")["value"].tolist() == [2, 2]


def test_a_saved_environment_imports_nothing_and_mistakes_are_named(capsys):
    assert main("train", [*TINY, "env.id=whybrain.data.environments:whybrain/KeyDoor-v0", "out=run"]) == 0
    for words, message in {
        (): "If you trust it, add env.id=whybrain.data",
        ("env.id=CartPole-v1",): "takes state observations",
        ("probe=decoding",): "no test images",
    }.items():
        assert main("evaluate", ["checkpoint=run", *words]) == 2
        assert message in capsys.readouterr().err
    with pytest.raises(wb.InputError, match="not pictures"):
        wb.load("run").represent(torch.zeros(1, 3, 8, 8))
    Path("route.json").write_text(json.dumps({"actions": [1]}))
    assert main("train", [*TINY, "model.demonstration=route.json"]) == 2
    assert "as a demonstration" in capsys.readouterr().err


def test_a_pixel_agent_goes_into_the_brain_probes():
    assert main("train", [*TINY, PIXELS, "model.n_frames=2", "out=run"]) == 0
    agent, recording = wb.load("run"), wb.load_recording("simulated", n_stimuli=20, n_subjects=2)
    assert set(wb.rsa(agent, recording, n_resamples=0).scores["layer"]) >= {"conv1", "conv2", "hidden1"}
    assert wb.encoding(agent, recording).scores.query("metric == 'encoding_r'")["value"].notna().all()

    image = np.random.default_rng(0).integers(256, size=(24, 24, 3))
    seen = np.pad(image.astype(np.float32), ((0, 0), (20, 20), (0, 0)), constant_values=127.5)
    shown = agent.represent(torch.tensor(image / 255).float().permute(2, 0, 1)[None])
    np.testing.assert_allclose(shown["hidden1"], agent.activity(np.stack([[seen, seen]]))["hidden1"], atol=1e-4)
    assert np.load("run/arrays.npz")["rate_maps/hidden1"].shape == (8, 24, 24)


class Slides(gymnasium.Env):
    observation_space, action_space = gymnasium.spaces.Box(0, 255, (24, 24, 3), np.uint8), gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        return np.random.default_rng(seed).integers(256, size=(24, 24, 3), dtype=np.uint8), {}

    def step(self, action):
        return np.zeros((24, 24, 3), np.uint8), action, True, False, {}


def test_an_agent_decides_on_a_frozen_vaes_latents(make_vae, monkeypatch):
    monkeypatch.setitem(gymnasium.registry, "Slides-v0", EnvSpec("Slides-v0", Slides))
    monkeypatch.setattr("whybrain.training.dqn.building.SURVEY_PICTURES", 4)
    vae = make_vae()
    save_model(vae, Path("vae/model.pt"))
    assert main("train", [*TINY, "env.id=Slides-v0", "model.encoder=vae", "model.frames_per_step=4", "out=run"]) == 0
    Path("vae/model.pt").unlink()
    # Two samples of one noise could share their gist.
    agent, images = wb.load("run"), torch.stack([torch.rand(3, 32, 32), torch.zeros(3, 32, 32)])
    torch.testing.assert_close(agent.encoder.state_dict(), vae.state_dict(), atol=0, rtol=0)
    assert agent.form == "vector"
    assert not torch.equal(*agent.represent(images)["hidden1"])


def test_the_2015_recipe_trains_the_2015_network_on_atari():
    words = ["experiment=dqn", "model=dqn_2015", "env.id=ALE/Pong-v5", "env.max_steps=8", "model.warm_up_frames=8"]
    assert main("train", [*words, "model.replay_frames=100", "trainer.max_steps=3", "n_episodes=1", "out=run"]) == 0
    sizes = [tuple(weight.shape) for name, weight in wb.load("run").named_parameters() if name.endswith("weight")]
    assert sizes == [(32, 4, 8, 8), (64, 32, 4, 4), (64, 64, 3, 3), (512, 3136), (6, 512)]
    assert pd.read_csv("run/history.csv")["train_loss"].iloc[-1] > 0


def test_the_realised_return_and_spatial_information_by_hand():
    episode = Episode(0, 3.0, True, np.zeros(2), np.array([1.0, 2.0]), np.array([0, 0, 8.0]), np.zeros(2), np.zeros(3))
    assert episode.realised(0.5).tolist() == [4, 6]
    assert spatial_information(np.array([[3, 1, 2], [0, 1, 2], [0, 1, 0], [0, 1, 0]])) == pytest.approx([2, 0, 1])
