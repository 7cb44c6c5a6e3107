"""Handing jobs to one of Hydra's launchers: in turn, side by side (joblib), or on Slurm (submitit).

Each job's folder is claimed first, and what the launcher runs is ``resume=`` of that folder. So a job that
is pre-empted and started again needs no other code than one that starts for the first time.
"""

import sys
import traceback
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path

import hydra
import joblib
from hydra._internal.callbacks import Callbacks
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.core.plugins import Plugins
from hydra.errors import HydraException
from hydra.types import HydraContext
from omegaconf import DictConfig

from whybrain.cli import stopping
from whybrain.cli.catalogue import Catalogue
from whybrain.cli.exits import explained
from whybrain.cli.jobs import Job, plan
from whybrain.cli.running import run_job
from whybrain.core import InputError, TrainingError, choose, listed
from whybrain.core.errors import EXPECTED
from whybrain.runs import Run

MOST_REQUEUES = 20  # after Slurm's time limit. Hydra's own default is none


@dataclass(frozen=True)
class Task:
    """What a launcher calls, once for each job. It holds plain words, so any process can take it up."""

    catalogue: Catalogue
    words: list[list[str]]
    titles: list[str]
    under_joblib: bool

    def __call__(self, config: DictConfig) -> tuple[str, bool] | None:
        """Nothing, or the error that ended the job and whether it was the user's mistake."""
        print(self.titles[config.job], flush=True)
        try:
            with stopping.in_a_worker() if self.under_joblib else nullcontext():
                self.catalogue.import_users_code()
                run_job(*plan(self.catalogue, self.words[config.job], sweep=False))
        except InputError as error:
            return str(error), True
        except Exception as error:  # the other jobs go on
            print(explained(error) if isinstance(error, EXPECTED) else traceback.format_exc(), file=sys.stderr)
            return explained(error), False
        return None


def launch(jobs: Sequence[Job], root: Path, catalogue: Catalogue, hydra_words: list[str]) -> None:
    """Run every job, and then raise one error for those that failed."""
    config, context = _configured(root, catalogue, hydra_words)
    under_joblib = config.hydra.launcher._target_.endswith("JoblibLauncher")
    titles = [f"{job.run.folder}: {job.swept}".removesuffix(": ") for job in jobs]
    task = Task(catalogue, [job.words for job in jobs], titles, under_joblib)
    if under_joblib:
        config.hydra.launcher.n_jobs = min(len(jobs), joblib.effective_n_jobs(config.hydra.launcher.n_jobs))
    launcher = Plugins.instance().instantiate_launcher(context, task, config)
    for job in jobs:
        if job.run.is_new:
            job.run.queue()
    if "submitit_folder" in config.hydra.launcher:
        logs = str(config.hydra.launcher.submitit_folder).removesuffix("/%j")
        print(f"Waiting for the jobs, whose output goes to {logs}. On Slurm they outlive this command.")
    try:
        with stopping.through_workers([job.run.folder for job in jobs]) if under_joblib else nullcontext():
            returns = launcher.launch([[f"+job={number}"] for number in range(len(jobs))], initial_job_idx=0)
    except Exception as error:
        raise TrainingError(f"The launcher failed: {str(error).strip()}") from error
    _raise_failures(jobs, [each.return_value for each in returns], root)


def _configured(root: Path, catalogue: Catalogue, words: list[str]) -> tuple[DictConfig, HydraContext]:
    for word in words:
        if not word.lstrip("+").startswith(("hydra/launcher=", "hydra.launcher.")):
            raise InputError(f"{word} has no effect: of Hydra's settings, only the launcher's do. out= is the folder.")
    folder = QuotedString(str(root.absolute()).replace("${", r"\${"), Quote.single).with_quotes()
    overrides = [catalogue.search_path(), *words, f"hydra.sweep.dir={folder}"]
    try:
        with hydra.initialize_config_module("whybrain.conf", job_name="whybrain", version_base="1.3"):
            loader = GlobalHydra.instance().config_loader()
            known = [*loader.get_group_options("hydra/launcher"), *catalogue.options("hydra/launcher")]
            for key, _, name in (word.partition("=") for word in words):
                if key == "hydra/launcher":
                    choose("launcher", name, known, "For submitit's, pip install 'whybrain[slurm]'.")
            config = hydra.compose("launch", overrides, return_hydra_config=True)
    except HydraException as error:
        raise InputError(f"{' '.join(words)} is not valid. {str(error).splitlines()[0]}") from error
    launcher = config.hydra.launcher
    if launcher.get("nodes", 1) * launcher.get("tasks_per_node", 1) > 1:
        raise InputError(
            "A job is one task on one node. For several GPUs, use hydra.launcher.gpus_per_node=N with trainer=ddp."
        )
    if launcher.get("max_num_timeout") == 0 and not any("max_num_timeout" in word for word in words):
        launcher.max_num_timeout = MOST_REQUEUES
    return config, HydraContext(loader, Callbacks(config))


def _raise_failures(jobs: Sequence[Job], outcomes: list[tuple[str, bool] | None], root: Path) -> None:
    failed: dict[tuple[str, bool], list[Path]] = {}
    for job, outcome in zip(jobs, outcomes, strict=True):
        if outcome:
            failed.setdefault(outcome, []).append(job.run.folder)
    if not failed:
        return
    if all(job.run.is_new and Run.open(job.run.folder).record.status == "queued" for job in jobs):
        for job in jobs:  # none got anywhere, so the name is free again
            job.run.withdraw()
        with suppress(OSError):
            root.rmdir()
    kind = InputError if all(is_mistake for _, is_mistake in failed) else TrainingError
    raise kind("\n".join(f"In {listed(folders)}: {message}" for (message, _), folders in failed.items()))
