"""The generated part of docs/benchmarks.md. The page is its own record: rows that are not measured again stay."""

import os
import platform
import re
from importlib.metadata import version
from pathlib import Path

import torch
from speed.harness import cases_in

START, END = "<!-- make bench writes from here -->", "<!-- to here -->"
HEAD = ["| Case | Work | whybrain | Peer | Its cost | Ratio | Notes |", "|---|---|---|---|---|---|---|"]
TARGET = 2
LIBRARIES = (
    *("torch", "lightning", "numpy", "scipy", "pandas", "numba", "matplotlib", "pillow", "timm", "constriction"),
    *("rsatoolbox", "himalaya", "scikit-learn", "hmmlearn", "stable-baselines3"),
)


class Page:
    def __init__(self, path, groups):
        self.path, self.groups, self.lines, self.machine = path, list(groups), {}, machine()
        text = path.read_text("utf-8") if path.exists() else ""
        if self.machine in text:  # one table never mixes machines or versions
            for whole, name in re.findall(r"^(\| `(\w+)` \|.*)$", text.partition(START)[2].partition(END)[0], re.M):
                self.lines.setdefault(name, []).append(whole)

    def update(self, name, rows):
        if name not in self.lines or any(row.ours or row.is_wrong for row in rows):  # a skip erases nothing
            self.lines[name] = [line(row) for row in rows]
        before, _, rest = (self.path.read_text("utf-8") if self.path.exists() else "").partition(START)
        parts = [before + START, self.machine, *filter(None, map(self._section, self.groups))]
        self.path.write_text("\n\n".join([*parts, END + (rest.partition(END)[2] or "\n")]), "utf-8")

    def _section(self, group):
        cases = [case for case in cases_in(group) if case.name in self.lines]
        rows = [row for case in cases for row in self.lines[case.name]]
        methods = [f"- `{case.name}`: {case.method}" for case in cases if case.method]
        title, _, about = group.__doc__.partition("\n")
        parts = [f"### {title.rstrip('.')}", about.strip(), "\n".join([*HEAD, *rows]), "\n".join(methods)]
        return "\n\n".join(filter(None, parts)) if cases else ""


def line(row):
    ratio, notes = "", [f"**{row.note}**" if row.is_wrong else row.note]
    if row.theirs:
        times = row.theirs.seconds / row.ours.seconds
        ratio = f"{_rounded(times)}x" if times >= TARGET else f"**{_rounded(times)}x**"
    if row.ours and row.ours.flops:
        notes.append(f"{row.ours.flops / row.ours.seconds / 1e9:.0f} GFLOPS")
    cells = [f"`{row.case}`", row.work, _cost(row.ours), row.peer, _cost(row.theirs), ratio]
    return f"| {' | '.join([*cells, '; '.join(filter(None, notes))])} |"


def machine():
    listing = Path("/proc/cpuinfo")
    names = re.findall(r"model name\s*: (.*)", listing.read_text()) if listing.exists() else []
    processor = names[0] if names else platform.processor()
    libraries = ", ".join(f"{name} {version(name)}" for name in LIBRARIES)
    return (
        f"{processor} ({torch.backends.cpu.get_cpu_capability()}), {os.cpu_count()} cores, "
        f"{torch.get_num_threads()} threads; {platform.system()}, Python {platform.python_version()}; {libraries}."
    )


def _cost(measured):
    if measured is None:
        return ""
    time = f"{_rounded(1000 * measured.seconds)} ms" if measured.seconds < 1 else f"{_rounded(measured.seconds)} s"
    return f"{time}, {1000 * measured.memory_gb:,.0f} MB"


def _rounded(value):
    return f"{value:,.0f}" if value >= 20 else f"{value:.1f}" if value >= 1 else f"{value:.2g}"
