"""What the benchmarks share: where the data is, timing side by side, and checking targets."""

import os
import resource
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).parents[1]


def real_data():
    if not os.environ.get("WHYBRAIN_DATA"):
        sys.exit("This benchmark needs real data: set WHYBRAIN_DATA to the folder that holds it.")
    return Path(os.environ["WHYBRAIN_DATA"])


def timed(work, repeats=1):
    """The fastest of ``repeats`` calls in seconds, and the last call's result."""
    fastest = float("inf")
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        fastest = min(fastest, time.perf_counter() - start)
    return fastest, result


def peak_memory_gb(who=resource.RUSAGE_SELF):
    """The most that this process has held so far."""
    return resource.getrusage(who).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9


class Targets:
    """Prints each measurement beside its target, and on leaving exits non-zero if one was missed."""

    def __enter__(self):
        self.missed = []
        return self

    def __exit__(self, error_type, *_):
        if self.missed and not error_type:
            sys.exit(f"Missed: {'; '.join(self.missed)}")

    def check(self, name, measured, met):
        print(f"{'ok  ' if met else 'MISS'} {name}: {measured}", flush=True)
        if not met:
            self.missed.append(name)

    def at_least(self, name, value, target):
        self.check(name, f"{value:.4g} (target {target:g} or more)", value >= target)

    def faster(self, name, ours_s, peer_s, target):
        ratio = peer_s / ours_s
        self.check(name, f"{ours_s:.3g} s against {peer_s:.3g} s, {ratio:.1f}x (target {target:g}x)", ratio >= target)


def command(script, *words):
    """Run ``train.py`` or ``evaluate.py`` as a user would, and return the seconds that it took."""
    return timed(lambda: subprocess.run([sys.executable, ROOT / script, *words], check=True))[0]


def trained(out, *words):
    """The folder of a finished run, which is made or resumed where it is not there yet."""
    if not (out / "report.html").exists():
        seconds = command("train.py", *([f"resume={out}"] if out.exists() else [*words, f"out={out}"]))
        print(f"     {out.name} took {seconds:.0f} s")
    return out
