"""The manual is true: its commands and its Python run, at small sizes, and whatever it names or links to exists.

When a new example fails here for want of a file or a variable, add a stand-in to conftest.py. When it is slow, add
to ``SMALL``.
"""

import dataclasses
import inspect
import re
import shlex
import shutil
from functools import cache
from itertools import pairwise
from pathlib import Path
from pkgutil import resolve_name

import pandas as pd
import pytest
import yaml
from markdown_it import MarkdownIt

import whybrain
from whybrain.cli import codec
from whybrain.cli.catalogue import Catalogue
from whybrain.cli.main import main

ROOT = Path(__file__).parents[2]
PAGES = ["README.md", *sorted(path.relative_to(ROOT).as_posix() for path in ROOT.glob("docs/**/*.md"))]
# That page invents names, and test_installation.py runs it.
PAGES_TO_RUN = [page for page in PAGES if page != "docs/extending.md"]

# What is not run, and why. A command's settings are still checked, and so is a script's or a target's existence.
NOT_RUN = {
    r"^(make|pip|source) ": "it installs, or changes the shell",
    r"^(python |bash )?(benchmarks|examples|docs)/": "a script has no smaller size",
    r"^python train.py$": "the tour has a test of its own",
    r"torchvision:|data=(cifar10|mnist|fashion_mnist|dtd)": "torchvision would download",
    r"submitit|trainer=ddp|trainer\.(devices|logger)|=(cuda|mps)": "it needs Slurm, more processes, a GPU or an extra",
}
NEEDS_DOWNLOADS = r"algonauts92|kriegeskorte92|cowley_v4|timm:"  # these are run only where there is real data

# A command gets the words of every pattern that it matches. The last word on a setting wins.
TRAINING = "trainer.max_steps=2 trainer.n_validations=1"
SMALL = {
    r"experiment=cnn": f"{TRAINING} model.widths=[4,8] data.size=16 data.batch_size=8",
    r"experiment=cnn(?!.*data=)": "data.n_images=40",
    r"experiment=cnn(?!.*recording=)": "recording=null",
    r"experiment=(vae|codec)": f"{TRAINING} model.width=8 model.levels=3 data.size=32 data.batch_size=2",
    r"experiment=vae": "model.diffusion_widths=[4]",
    r"experiment=vae(?!.*data=)": "data.n_images=20",
    r"experiment=codec": "model.polish_widths=[4] data=folder data.path=textures",
    r"experiment=(retina|ica|sparse_coding|linear_infomax|noise_sweep)": f"{TRAINING} data.size=4",
    r"-m experiment=(retina|ica)(?!.*data=)": "data=folder data.path=photos",
    r"experiment=(retina|ica|sparse_coding|linear_infomax)|model=retina": "model.n_cells=4",
    r"experiment=dqn": f"{TRAINING} n_episodes=2 env.max_steps=8 model.widths=[8] model.n_envs=2 model.batch_size=4 "
    "model.frames_per_step=8 model.replay_ratio=1 model.warm_up_frames=0 model.replay_frames=100",
    r"experiment=dqn_demonstration": "env.max_steps=60",
    r"resume=.*max_steps": "trainer.max_steps=3",
    r"checkpoint=runs/dqn": "n_episodes=2",
    r"recording=simulated": "recording.n_stimuli=40 recording.n_subjects=2",
    r"probe=(rsa|encoding)": "probe.n_resamples=20",
    r"probe=encoding": "probe.n_folds=2",
    r"probe=adversarial": "probe.n_images=2 probe.epsilons=[0.01]",
    r"probe\.judge=": "probe.judge_size=32",
    r"action/(actor_critic|dyna|prediction|tabular)\b": "n_animals=2 n_episodes=10",
    r"action/(dyna|tabular)\b": "env.max_steps=20",
    r"action/(decision_tree|two_step)": "n_subjects=5 n_trials=20",
    r"action/td_gammon": "n_games=1 n_test_games=1",
    r"fit/(bandit|two_step|psychometric|speed_prior)": "fit.starts=1 fit.folds=0 fit.intervals=false",
    r"fit/spike_glm": "stimulus_lags=3 history_lags=3 fit.folds=2",
    r"inference/adaptive_encoding": "n_runs=10 n_steps=150",
    r"navigation/water_maze": "n_rats=2 n_trials=2",
    r"navigation/moving_platform": "n_rats=2 n_days=2",
    r"navigation/heat_maze": "n_flies=2 n_trials=2",
    r"navigation/infotaxis": "n_searches=2 max_steps=20",
    r"navigation/place_cells": "exploration_s=10 dark_s=10",
    r"networks/feedback_alignment": "n_steps=20",
    r"networks/hopfield": "n_units=50",
    r"uncertainty/ach_ne": "n_runs=2 gains=[1]",
    r"uncertainty/(gain|vigilance)": "n_trials=100",
}
# The runs that a page may use without training them itself.
RUNS = {name: f"python train.py experiment={name} out=runs/{name}" for name in ("cnn", "vae", "codec", "retina", "dqn")}
PROGRAMS = {
    "python train.py": "train",
    "whybrain-train": "train",
    "python evaluate.py": "evaluate",
    "whybrain-evaluate": "evaluate",
}


@cache
def tokens(page):
    """Markdown's blocks, each followed by whatever is inside it."""
    blocks = MarkdownIt().enable("table").parse((ROOT / page).read_text("utf-8"))
    return [token for block in blocks for token in (block, *(block.children or ()))]


def spans(page):
    return [token.content for token in tokens(page) if token.type == "code_inline"]


def examples(page):
    """The page's shell commands and Python blocks in order, each with its language."""
    for token in tokens(page):
        if token.type == "fence" and token.info == "python":
            yield "python", token.content
        elif token.type == "fence" and token.info == "sh":
            lines = (shlex.split(line, comments=True) for line in token.content.replace("\\\n", " ").splitlines())
            yield from (("sh", without_variables(shlex.join(words))) for words in lines if words)
        elif token.type == "code_inline" and page == "docs/gallery.md" and token.content.startswith("python "):
            yield "sh", token.content


def without_variables(command):
    return re.sub(r"^([A-Z_]+=\S+ )+", "", command)


def split(command):
    """Which of train and evaluate this is, if either, and its words."""
    program = next((program for program in PROGRAMS if f"{command} ".startswith(f"{program} ")), "")
    return PROGRAMS.get(program), shlex.split(command.removeprefix(program))


def check(language, example):
    """As much as can be known without running it."""
    if language == "python":
        compile(example, "the example", "exec")
    elif (parts := split(example))[0]:
        assert main(parts[0], [*parts[1], "--settings"]) == 0
    else:
        assert all(exists for _, exists in names_in(example))


def run(command):
    program, words = split(re.sub(r"range\(0,\d+\)", "range(0,2)", command))
    if words[:1] == ["whybrain-codec"]:
        assert codec.main(words[1:]) == 0
        assert Path(words[4]).stat().st_size > 0
        return
    assert program, "No way to run this is known. If there can be none, add it to NOT_RUN."
    if {"--help", "--settings"} & set(words):
        assert main(program, words) == 0
        return
    small = [word for pattern, more in SMALL.items() if re.search(pattern, command) for word in more.split()]
    words = [word for word in words if not word.startswith("hydra")]  # a sweep's jobs run in turn, in this process
    before = score_files()
    assert main(program, [*words, *small]) == 0
    assert (written := score_files() - before)
    assert all(pd.read_csv(path)["value"].notna().any() for path, _ in written)


def score_files():
    return {(path, path.stat().st_mtime_ns) for path in Path().rglob("scores.csv")}


def supply_runs(example, store, monkeypatch):
    """Copy in the runs that the example reads, but that the page has not made. Each is trained once."""
    for name in re.findall(r"""(?<!out=)(?<!create\(")runs/(\w+)""", re.sub("#.*", "", example)):
        if name in RUNS and not Path("runs", name).exists():
            if not (store / "runs" / name).exists():
                with monkeypatch.context() as patch:
                    patch.chdir(store)
                    run(RUNS[name])
            shutil.copytree(store / "runs" / name, Path("runs", name))


@pytest.fixture
def in_the_readers_folder(readers_files, tmp_path, monkeypatch):
    shutil.copytree(readers_files, tmp_path, ignore=shutil.ignore_patterns("runs"), dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)


@pytest.mark.usefixtures("in_the_readers_folder", "small_world")
@pytest.mark.parametrize("page", [page for page in PAGES_TO_RUN if any(examples(page))])
def test_the_examples_run(page, readers_files, readers_variables, subtests, request, monkeypatch):
    variables = dict(readers_variables)
    for language, example in examples(page):
        with subtests.test(example.strip().splitlines()[-1]):
            if any(re.search(pattern, example) for pattern in NOT_RUN):
                check(language, example)
                continue
            if re.search(NEEDS_DOWNLOADS, example):
                try:
                    request.getfixturevalue("real_data")
                except pytest.skip.Exception:
                    check(language, example)
                    raise
            supply_runs(example, readers_files, monkeypatch)
            if language == "sh":
                run(example)
            else:
                exec(compile(example, page, "exec"), variables)


def test_the_gallery_shows_every_classic_experiment():
    shown = re.findall(r"experiment=(\S+)", " ".join(spans("docs/gallery.md")))
    assert sorted(shown) == sorted(name for name in options("experiment") if "/" in name)


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    broken = []
    for link in (token.attrs[key] for token in tokens(page) for key in ("href", "src") if key in token.attrs):
        file, _, anchor = link.partition("#")
        target = (ROOT / page).parent / (file or Path(page).name)
        if not re.match(r"\w+:", link) and not (target.exists() and (not anchor or anchor in anchors(target))):
            broken.append(link)
    assert not broken


def anchors(page):
    """As GitHub makes them from headings."""
    headings = [text.content for before, text in pairwise(tokens(page)) if before.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES_TO_RUN)
def test_what_the_text_names_exists(page):
    assert not [name for span in spans(page) for name, exists in names_in(without_variables(span)) if not exists]


def names_in(span):
    """The settings, options, functions and files in a span of code, each with whether it exists."""
    for key, value in re.findall(r"(?:^|[ '])([a-z_]+(?:\.[a-z_]+)?)[\w.]*=([^ ']*)", span.partition("(")[0]):
        yield key, is_setting(key) or value in ("True", "False")  # those are arguments of other libraries
        if options(key) and re.fullmatch(r"[a-z][\w/]+", value):
            yield f"{key}={value}", value in (*options(key), "null")
    if re.fullmatch(r"(probe|trainer|data|env|fit)\.[a-z_]+", span):
        yield span, is_setting(span)
    if name := re.match(r"(?:wb|whybrain)((?:\.[A-Z]?[a-z_]\w*)+)", span):
        yield name[0], resolve_name(f"whybrain{name[1]}") is not None
    if path := re.match(r"(?:python |bash )?((?:src|conf|docs|tests|benchmarks|examples)/[a-z0-9_/.-]*)( |$)", span):
        yield path[1], (ROOT / path[1]).exists()
    if target := re.match(r"make ([\w-]+)", span):
        yield target[0], f"\n{target[1]}:" in (ROOT / "Makefile").read_text()


def is_setting(key):
    group = key.partition(".")[0]
    return key in settings() or (group in settings() and not any(name.startswith(f"{group}.") for name in settings()))


@cache
def options(group):
    return Catalogue("train").options(group) if group.isidentifier() else {}


@cache
def settings():
    """The name of every setting and of the public functions' arguments, alone and after its group's."""
    names = {"out", "resume", "hydra", *(folder.name for folder in (ROOT / "conf").iterdir())}
    targets = [("wb", own) for name in whybrain.__all__ if (own := getattr(whybrain, name)) is not whybrain.InputError]
    for config in (ROOT / "conf").rglob("*.yaml"):
        if target := (yaml.safe_load(config.read_text("utf-8")) or {}).get("_target_"):
            targets.append((config.parent.name, resolve_name(target)))
    for group, target in targets:
        for name, parameter in inspect.signature(target).parameters.items():
            names |= {name, f"{group}.{name}"}
            if dataclasses.is_dataclass(parameter.default):
                targets.append((name, type(parameter.default)))
    return names
