"""From the typed ``key=value`` words to checked jobs.

Settings are laid over each other: Python's defaults, Hydra's configs, a resumed run's saved values,
and last what was typed. Only the configs can name code or interpolate.
"""

import itertools
import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import reduce
from pathlib import Path
from typing import Any

import hydra
from hydra.errors import HydraException
from omegaconf import OmegaConf, open_dict
from omegaconf.errors import OmegaConfBaseException
from pydantic import NonNegativeInt

from whybrain.cli.calls import TARGET, Call, bind, merged, resolved
from whybrain.cli.catalogue import Catalogue
from whybrain.cli.values import Typed, convert, sweep_values
from whybrain.core import InputError, choose
from whybrain.runs import Run

MOST_JOBS = 10_000


@dataclass(frozen=True)
class Job:
    call: Call
    run: Run
    words: list[str]  # these start it, or continue it, once its folder is claimed
    sweep: Path | None = None  # the folder of the sweep that it is part of
    swept: str = ""  # the values that set it apart there


def plan(catalogue: Catalogue, words: list[str], sweep: bool) -> list[Job]:
    """Every job that the words ask for. All are checked before any starts."""
    typed = dict(_split(word) for word in words)
    out = convert("out", Typed(typed.pop("out")), str | None) if "out" in typed else None
    if "resume" in typed:
        return _resumed(catalogue, typed, out, sweep)
    if not sweep:
        return [_job(catalogue, typed, out)]
    root = Run.create(out, "sweep").folder  # only to refuse a folder that is taken
    options = {key: sweep_values(text) for key, text in typed.items()}
    if (n_jobs := math.prod(map(len, options.values()))) > MOST_JOBS or not n_jobs:
        raise InputError(f"This sweep has {n_jobs:,} jobs, but it should have from 1 to {MOST_JOBS:,}.")
    jobs = []
    for number, values in enumerate(itertools.product(*options.values())):
        chosen = dict(zip(options, values, strict=True))
        swept = " ".join(f"{key}={value}" for key, value in chosen.items() if len(options[key]) > 1)
        jobs.append(replace(_job(catalogue, chosen, root / str(number)), sweep=root, swept=swept))
    return jobs


def _resumed(catalogue: Catalogue, typed: dict[str, str], out: object, sweep: bool) -> list[Job]:
    """One run; or a sweep's unfinished jobs, and its finished ones too where a setting is changed."""
    folder = convert("resume", Typed(typed.pop("resume")), str)
    if out is not None:
        raise InputError("resume= continues a run in its own folder. Leave out out=.")
    if sweep and any(len(sweep_values(text)) > 1 for text in typed.values()):
        raise InputError("resume= continues a run or a sweep as it is, so it cannot sweep over new values.")
    if not (runs := Run.swept_in(folder)):
        return [_job(catalogue, typed, resumed=Run.open(folder))]
    if not (runs := [run for run in runs if typed or run.record.status != "finished"]):
        raise InputError(f"Every job in {folder} has finished. To train them for longer, add trainer.max_steps=N.")
    return [replace(_job(catalogue, typed, resumed=run), sweep=run.folder.parent) for run in runs]


def _split(word: str) -> tuple[str, str]:
    key, equals, text = word.partition("=")
    if not (key and equals):
        raise InputError(f"Expected key=value, but got {word!r}. Quote a value that holds spaces; see --help.")
    return key.lstrip("+"), text


def _job(
    catalogue: Catalogue, typed: Mapping[str, str], out: str | Path | None = None, resumed: Run | None = None
) -> Job:
    values = {key: Typed(text) for key, text in typed.items() if key not in catalogue.groups}
    choices = {group: typed[group] for group in catalogue.groups if group in typed}
    if resumed:
        _check_resumable(catalogue, resumed, choices)
        before = resumed.record.choices
        choices = {group: before[group] or "null" for group in catalogue.groups if group in before} | choices
    configured, taken = _compose(catalogue, choices, values)
    saved = _saved_settings(resumed, configured, taken, values) if resumed else {}
    changes = reduce(merged, (_nested(key, text) for key, text in values.items()), saved)
    if f'"{TARGET}":' in json.dumps(changes):
        raise InputError(f"Only a config file may hold {TARGET}. Put it in one, and give --config-dir.")
    settings = merged(configured, changes)
    if TARGET not in settings:
        raise InputError(f"The experiment's config needs '# @package _global_' and a {TARGET}.")
    seed = convert("seed", settings.pop("seed"), NonNegativeInt)
    call = bind(resolved(settings[TARGET]), settings, left_open=("seed", "run"))

    if run := resumed:
        if seed != run.record.seed:
            raise InputError(f"A resumed run keeps its seed, {run.record.seed}. Start a new run for seed={seed}.")
        run.record.choices, run.record.config = taken, call.plain()
    else:
        name = taken.get("experiment") or taken.get("probe") or catalogue.command
        run = Run.create(out, name, command=catalogue.command, seed=seed, choices=taken, config=call.plain())
    return Job(call, run, [f"resume='{run.folder}'", *(f"{key}={text}" for key, text in typed.items())])


def _check_resumable(catalogue: Catalogue, run: Run, choices: Mapping[str, str]) -> None:
    record = run.record
    if record.command != catalogue.command:
        raise InputError(
            f"resume= continues a run that the same command started, and {run.folder} did not come from this one. "
            "For part of a tour, resume the tour's own folder."
        )
    if record.command == "evaluate" and record.status == "finished":
        raise InputError(f"The evaluation in {run.folder} has finished. Start another, with checkpoint=.")
    experiment = record.choices.get("experiment")
    if choices.get("experiment", experiment) != experiment:
        raise InputError(f"resume= continues {experiment}. Leave out experiment=.")
    for group in catalogue.groups:
        if (option := record.choices.get(group)) and group not in choices:
            choose(group, option, catalogue.options(group), "If it is one of your own, give --config-dir again.")


def _saved_settings(
    run: Run, configured: Mapping[str, Any], taken: Mapping[str, str | None], typed: Mapping[str, str]
) -> dict[str, Any]:
    """Those that still apply: another option in a group takes the place of all that was saved for the old one."""
    record = run.record
    changed = [group for group, option in taken.items() if record.choices.get(group, option) != option]
    saved = {key: value for key, value in record.config.items() if key not in changed}
    if "trainer" not in saved and isinstance(trainer := record.config.get("trainer"), dict):
        # Every trainer has the same settings, so moving to other hardware keeps the length of training.
        saved["trainer"] = {key: trainer[key] for key in trainer.keys() - configured.get("trainer", {}).keys()}
    # Gymnasium imports the module in an id such as module:Name-v0, and only the user may ask for that.
    name = str(saved["env"].get("id")) if isinstance(saved.get("env"), dict) else ""
    if ":" in name and "env.id" not in typed and name != (configured.get("env") or {}).get("id"):
        raise InputError(f"This run's environment imports a module. If you trust it, add env.id={name}")
    return saved | {"seed": record.seed}


def _compose(
    catalogue: Catalogue, choices: Mapping[str, str], values: Mapping[str, str]
) -> tuple[dict[str, Any], dict[str, str | None]]:
    """The configs' settings, and the option taken in each group."""
    dropped = [group for group, option in choices.items() if option == "null"]
    chosen = [f"{g}={choose(g, option, catalogue.options(g))}" for g, option in choices.items() if g not in dropped]
    try:
        with hydra.initialize_config_module("whybrain.conf", version_base="1.3"):
            config = hydra.compose(catalogue.command, [catalogue.search_path(), *chosen], return_hydra_config=True)
        taken = {group: config.hydra.runtime.choices.get(group) for group in catalogue.groups}
        with open_dict(config):
            for key in ("hydra", *(group for group in dropped if taken[group])):
                config.pop(key, None)
        for key, text in values.items():  # so that a config's ${key} follows what was typed
            if key.replace(".", "_").isidentifier() and "${" not in text and OmegaConf.select(config, key) is not None:
                OmegaConf.update(config, key, str(text), merge=False)
        settings: Any = OmegaConf.to_container(config, resolve=True)
    except (HydraException, OmegaConfBaseException) as error:
        raise InputError(f"The configs do not fit together: {error}") from error
    return settings, taken | dict.fromkeys(dropped)


def _nested(key: str, value: Any) -> dict[str, Any]:
    first, _, rest = key.partition(".")
    return {first: _nested(rest, value) if rest else value}
