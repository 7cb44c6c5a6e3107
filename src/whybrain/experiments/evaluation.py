"""What ``evaluate.py`` does: score checkpoints by their own metrics or with a probe, or sum up a sweep."""

import inspect
from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, Any, Literal

from pydantic import Field, PositiveInt

from whybrain.core import InputError, Recording, Result, listed
from whybrain.core.result import combine, side_by_side
from whybrain.data.sources import ImageData
from whybrain.experiments.dqn.retest import Retest
from whybrain.experiments.dqn.seeds import across_seeds, are_agents
from whybrain.experiments.sweeps import Sweep, finished_in, summarise
from whybrain.runs import Run

Baseline = Literal["pixels", "gabor", "untrained"]


def evaluate(
    checkpoint: Annotated[list[str], Field(min_length=1)],
    run: Run,
    probe: Callable[..., Result] | None = None,
    recording: Recording | None = None,
    data: ImageData | None = None,
    layers: list[str] | None = None,
    baselines: tuple[Baseline, ...] = (),
    env: Retest = Retest(),
    n_episodes: PositiveInt | None = None,
    metrics: list[str] | None = None,
) -> Result:
    """Score one checkpoint or several.

    Args:
        checkpoint: runs' folders, ``timm:NAME`` or ``torchvision:NAME``. A sweep's folder stands for its jobs.
        probe: by default, RSA where there is a recording, and otherwise each model's own metrics.
        recording: by default, the test images of ``data`` with their classes.
        data: by default, what the (first) checkpoint was trained on.
        layers: each model uses those that it has; one that has none of them keeps its defaults.
        baselines: models to score beside the checkpoints.
        env: changes to an agent's environment. It plays ``n_episodes`` there.
        metrics: those to draw for a sweep. By default, the first nine that vary.
    """
    swept = {source: finished_in(source) for source in checkpoint}
    notes = [note for _, left_out in swept.values() for note in left_out]
    asks_anew = any((probe, recording, data, layers, baselines, n_episodes, env != Retest()))
    if all(jobs for jobs, _ in swept.values()) and not asks_anew:  # the jobs' own scores answer the question
        sweep = Sweep.of([job for jobs, _ in swept.values() for job in jobs])
        result = summarise(sweep, metrics)
        if are_agents(sweep.runs):
            result = combine(result.title, [across_seeds(sweep, seed=run.record.seed), result])
        return replace(result, notes=[*result.notes, *notes])
    if metrics:
        raise InputError("metrics= chooses what to draw of a sweep's saved scores. Give checkpoint=SWEEP alone.")

    sources: list[tuple[str, str]] = []
    for source in checkpoint:
        jobs = swept[source][0]
        labels = Sweep.of(jobs).labels(with_seeds=True) if jobs else []
        sources += [(str(job.folder), label) for job, label in zip(jobs, labels, strict=True)] or [(source, "")]
    models = _load(sources, layers, baselines)
    run.record.models = {model.name: _how_it_sees(model) for model in models}
    folders = [source for source, _ in sources]
    if probe is None and recording is None:
        if set(baselines) - {"untrained"}:
            raise InputError("Pixels and Gabor energy have no metrics of their own. Give a recording= or probe=.")
        result = _by_own_metrics(models, folders, data, env, n_episodes, run)
    else:
        result = _by_probe(probe, models, folders[0], recording, data, run)
    return replace(result, notes=[*result.notes, *notes, *_unfinished(folders)])


def _load(sources: list[tuple[str, str]], layers: list[str] | None, baselines: tuple[Baseline, ...]) -> list[Any]:
    from whybrain.models.loading import load, untrained

    models = [load(source) for source, _ in sources]
    for model, (_, label) in zip(models, sources, strict=True):
        model.name = label or model.name
    for layer in layers or ():
        if not any(model.has(layer) for model in models):
            models[0].select([layer])  # raises, with the nearest names
    for model in models:
        if own := [layer for layer in layers or () if model.has(layer)]:
            model.select(own)
    if "untrained" in baselines:
        models += [untrained(model) for model in models]
    return models + [load(name) for name in baselines if name != "untrained"]


def _by_own_metrics(
    models: list[Any], sources: list[str], data: ImageData | None, env: Retest, n_episodes: int | None, run: Run
) -> Result:
    from whybrain.experiments.own_metrics import own_metrics
    from whybrain.probes.features import by_name

    named = zip(by_name(models).items(), sources * (len(models) // len(sources)), strict=True)
    results = {name: own_metrics(model, source, data, env, n_episodes, run) for (name, model), source in named}
    whole = side_by_side(f"The own metrics of {listed(results)}", results)
    runs = _training_runs(sources)
    if len(sources) < 2 or len(runs) < len(sources) or not are_agents(runs):
        return whole
    returns = [part.arrays["returns"].mean() for part in list(results.values())[: len(runs)]]
    return combine(whole.title, [across_seeds(Sweep.of(runs), returns, run.record.seed), whole])


def _by_probe(
    probe: Callable[..., Result] | None,
    models: list[Any],
    first_source: str,
    recording: Recording | None,
    data: ImageData | None,
    run: Run,
) -> Result:
    if probe is None:
        from whybrain.probes.rsa import rsa

        probe = rsa
    takes = inspect.signature(probe).parameters
    arguments: dict[str, Any] = {"seed": run.record.seed} if "seed" in takes else {}
    if "recording" in takes:
        if recording is None:
            from whybrain.experiments.own_metrics import labelled_images

            recording = labelled_images(models[0], first_source, data, run)
        arguments["recording"] = recording
        run.record.data_hashes |= recording.hashes
    return probe(models, **arguments)


def _how_it_sees(model: Any) -> dict[str, Any]:
    known = getattr(model.preprocess, "__dict__", {})
    normalisation = {name: [float(value) for value in known[name]] for name in ("mean", "std") if name in known}
    return {"stimulus_size": model.stimulus_size, **normalisation, "layers": model.layers}


def _training_runs(sources: list[str]) -> list[Run]:
    from whybrain.experiments.image_runs import run_of

    return [run for run in map(run_of, sources) if run]


def _unfinished(sources: list[str]) -> list[str]:
    return [
        f"{run.folder} has not finished (it is {run.record.status}): these are its weights at the last checkpoint."
        for run in _training_runs(sources)
        if run.record.status != "finished"
    ]
