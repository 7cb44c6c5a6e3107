"""The train and evaluate commands. Heavy imports wait until there is work to do, so that ``--help`` is quick."""

import argparse
import shlex
import sys
from pathlib import Path
from typing import NoReturn

from whybrain.cli.catalogue import Catalogue
from whybrain.cli.exits import exit_status, quieten

ABOUT = {
    "train": """Train a model or run an experiment, and write a report. With no arguments: the tour.

  %(prog)s experiment=cnn data=folder data.path=photos.zip out=runs/cnn seed=1
  %(prog)s resume=runs/cnn
  %(prog)s -m experiment=cnn model.learning_rate=0.05,0.1 out=runs/rates hydra/launcher=joblib""",
    "evaluate": """Score checkpoints by their own metrics, or compare them with a brain.

  %(prog)s checkpoint=runs/cnn
  %(prog)s checkpoint=runs/rates    # a sweep's folder: one table and one figure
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
    add("--import", action="append", default=[], dest="modules", metavar="MODULE", help="your own models and data")
    add("--settings", action="store_true", help="print every setting and its value, and run nothing")
    add("-h", "--help", action="store_true", help="show this help")
    arguments = parser.parse_intermixed_args(argv)
    for folder in arguments.config_dir:
        if not folder.is_dir():
            parser.error(f"--config-dir {folder} is not a folder")
    catalogue = Catalogue(command, [folder.absolute() for folder in arguments.config_dir], arguments.modules)
    if arguments.help:
        print(parser.format_help(), catalogue.describe(), sep="\n")
        return 0
    return exit_status(lambda: _run(catalogue, arguments, parser.prog))


def _run(catalogue: Catalogue, arguments: argparse.Namespace, program: str) -> None:
    import yaml

    from whybrain.cli.jobs import plan
    from whybrain.cli.running import advising, run_job

    catalogue.import_users_code()
    for_hydra = [word for word in arguments.words if word.lstrip("+").startswith(("hydra/", "hydra."))]
    jobs = plan(catalogue, [word for word in arguments.words if word not in for_hydra], arguments.multirun)
    if arguments.settings:
        for job in jobs:
            print(yaml.safe_dump({"seed": job.run.record.seed} | job.call.plain(), sort_keys=False))
        return
    folder = jobs[0].sweep or jobs[0].run.folder
    flags = [word for each in arguments.config_dir for word in ("--config-dir", str(each))]
    flags += [word for module in arguments.modules for word in ("--import", module)]
    # A resumed sweep's changes are saved job by job, so those that it has not reached need them again.
    again = arguments.words if jobs[0].sweep and not jobs[0].run.is_new else [f"resume={folder}", *for_hydra]
    with advising(f"{program} {shlex.join([*flags, *again])}", jobs):
        if jobs[0].sweep or for_hydra:
            from whybrain.cli.launching import launch

            launch(jobs, folder, catalogue, for_hydra)
        else:
            run_job(*jobs)
    if jobs[0].sweep:
        print(f"To compare them: {program.replace('train', 'evaluate')} {shlex.quote(f'checkpoint={folder}')}")
