"""The train and evaluate commands. Heavy imports wait until there is work to do, so that ``--help`` is quick."""

import argparse
import logging
import signal
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

from whybrain.cli.catalogue import Catalogue

ABOUT = {
    "train": """Train a model or run an experiment, and write a report. With no arguments: the tour.

  %(prog)s experiment=cnn data=folder data.path=photos.zip out=runs/cnn seed=1
  %(prog)s resume=runs/cnn
  %(prog)s -m experiment=cnn model.learning_rate=0.05,0.1""",
    "evaluate": """Score checkpoints by their own metrics, or compare them with a brain.

  %(prog)s checkpoint=runs/cnn
  %(prog)s checkpoint=timm:resnet18.a1_in1k probe=rsa recording=algonauts92 'layers=[layer3,layer4]'
  %(prog)s 'checkpoint=[runs/cnn,torchvision:alexnet]' probe=encoding recording=cowley_v4""",
}


def train() -> NoReturn:
    _start("train")


def evaluate() -> NoReturn:
    _start("evaluate")


def _start(command: str) -> NoReturn:
    quieten()
    sys.exit(main(command, sys.argv[1:]))


def quieten() -> None:
    """Hide the libraries' noise, and let SIGTERM unwind the program as Ctrl-C does."""
    if not sys.warnoptions:  # python -W default brings the libraries' remarks back
        warnings.simplefilter("ignore")
        logging.disable(logging.WARNING)
    signal.signal(signal.SIGTERM, _stop)


def main(command: str, argv: list[str]) -> int:
    """Run a command, and return its exit status."""
    name = Path(sys.argv[0]).name
    parser = argparse.ArgumentParser(
        f"python {name}" if name.endswith(".py") else name,
        description=ABOUT[command],
        formatter_class=argparse.RawDescriptionHelpFormatter,
        add_help=False,
    )
    add = parser.add_argument
    add("words", nargs="*", metavar="key=value", help="an option from the groups below, or any setting")
    add("-m", "--multirun", action="store_true", help="sweep over values given as a,b,c or range(0,5)")
    add("--config-dir", "-cd", action="append", default=[], type=Path, metavar="DIR", help="your own configs")
    add("--settings", action="store_true", help="print every setting and its value, and run nothing")
    add("-h", "--help", action="store_true", help="show this help")
    arguments = parser.parse_intermixed_args(argv)
    for folder in arguments.config_dir:
        if not folder.is_dir():
            parser.error(f"--config-dir {folder} is not a folder")
    catalogue = Catalogue(command, [folder.absolute() for folder in arguments.config_dir])
    if arguments.help:
        print(parser.format_help(), catalogue.describe(), sep="\n")
        return 0
    return exit_status(lambda: _run(catalogue, arguments, parser.prog))


def _run(catalogue: Catalogue, arguments: argparse.Namespace, program: str) -> None:
    import yaml

    from whybrain.cli.jobs import plan
    from whybrain.cli.running import run_job

    for job in plan(catalogue, arguments.words, arguments.multirun):
        if arguments.settings:
            print(yaml.safe_dump({"seed": job.run.record.seed} | job.call.plain(), sort_keys=False))
        else:
            run_job(job, program)


def exit_status(work: Callable[[], None]) -> int:
    """Do ``work``, and turn a user's mistake into one message."""
    from whybrain.core.errors import InputError, Stopped, TrainingError

    try:
        work()
    except (InputError, TrainingError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    except (KeyboardInterrupt, Stopped) as stop:
        return 128 + getattr(stop, "signal_number", signal.SIGINT)
    return 0


def _stop(signal_number: int, _frame: object) -> NoReturn:
    from whybrain.core.errors import Stopped

    raise Stopped(signal_number)
