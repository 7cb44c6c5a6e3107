"""Running one job, and saying what came of it."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from rich import box
from rich.console import Console
from rich.markup import escape
from rich.table import Table
from rich.text import Text

from whybrain.cli.jobs import Job
from whybrain.core import Result, TrainingError
from whybrain.core.errors import Stopped
from whybrain.data.text import printable
from whybrain.report.tables import readable
from whybrain.runs import Run, write_result

MOST_ROWS = 24


def run_job(job: Job) -> None:
    with job.run as run:
        result = job.call(seed=run.record.seed, run=run)
        report = write_result(result, run)
    _print_result(result, report)


@contextmanager
def advising(resume_command: str, jobs: Sequence[Job]) -> Iterator[None]:
    """Add to a stop or a failure what is kept, and how to go on."""
    try:
        yield
    except (KeyboardInterrupt, Stopped) as stop:
        stop.add_note(f"Stopped. To continue: {resume_command}")
        raise
    except (TrainingError, OSError) as error:
        saved = [job for job in jobs if _has_checkpoint(job.run.folder)]
        if any(not job.sweep or Run.open(job.run.folder).record.status != "finished" for job in saved):
            error.add_note(f"The last good checkpoint is kept. To continue from it: {resume_command}")
        raise


def _has_checkpoint(folder: Path) -> bool:
    """The run's own, or one of its parts'."""
    return any(any(folder.glob(f"{part}checkpoints/last.ckpt")) for part in ("", "*/"))


def _print_result(result: Result, report: Path) -> None:
    scores = result.scores if result.headline is None else result.headline
    rows = readable(scores.head(MOST_ROWS))
    table = Table(*map(escape, rows.columns), box=box.SIMPLE_HEAD, pad_edge=False)
    for row in rows.to_numpy():
        table.add_row(*map(Text, row))
    console = Console(width=None if sys.stdout.isatty() else 160)
    console.print(Text(printable(result.title), "bold"), table)
    if len(result.scores) > len(rows):
        print(f"All {len(result.scores)} scores: {report.with_name('scores.csv')}")
    print(f"Report: {report}", flush=True)
