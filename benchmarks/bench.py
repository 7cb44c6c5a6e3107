"""Time every feature beside its peer, and write the tables in docs/benchmarks.md.

python benchmarks/bench.py                  all of them, which is `make bench`
python benchmarks/bench.py rdm 'train_*'    refresh these cases or groups, and keep the other rows
"""

import argparse
import logging
import sys
import tempfile
import warnings
from fnmatch import fnmatch
from functools import partial
from importlib import import_module
from pathlib import Path

from common import ROOT, timed
from speed import harness, table

GROUPS = ("machine", "reading", "probes", "networks", "agents", "filters", "codec", "classic", "report", "commands")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", default=["*"], help=f"cases, or the groups {', '.join(GROUPS)}")
    parser.add_argument("--page", type=Path, default=ROOT / "docs/benchmarks.md", help="another page to write")
    arguments = parser.parse_args()

    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    groups = {name: import_module(f"speed.cases.{name}") for name in GROUPS}
    cases = [(name, case) for name, group in groups.items() for case in harness.cases_in(group)]
    found = {x: [case for group, case in cases if x == group or fnmatch(case.name, x)] for x in arguments.names}
    if unknown := [name for name, matches in found.items() if not matches]:
        parser.error(f"there is no case {unknown[0]}. Choose from: {', '.join(case.name for _, case in cases)}")

    page, faults = table.Page(arguments.page, groups.values()), []
    with tempfile.TemporaryDirectory() as scratch:
        harness.SCRATCH.set(Path(scratch))
        for case in (case for _, case in cases if any(case in matches for matches in found.values())):
            seconds, rows = timed(partial(list, harness.measure(case)))
            print(*map(table.line, rows), f"  ({seconds:.0f} s)", sep="\n", flush=True)
            faults += [f"{case.name} ({row.work})" for row in rows if row.is_wrong]
            page.update(case.name, rows)
    if faults:
        sys.exit(f"These failed, or did worse work than their peers: {'; '.join(faults)}")


if __name__ == "__main__":
    main()
