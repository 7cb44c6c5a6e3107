"""Reading recordings: real data, in tables as people save them."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from common import Targets, real_data

from whybrain.core import InputError
from whybrain.data.recordings import load_recording

N_STIMULI = 100  # of cowley_v4's 640, to keep this quick


def european(frame):
    return frame.to_csv(sep=";", decimal=",")


HABITS = {
    "clean": lambda frame: frame.to_csv(),
    "semicolons and decimal commas": european,
    "tabs": lambda frame: frame.to_csv(sep="\t"),
    "byte-order mark": lambda frame: "\ufeff" + frame.to_csv(lineterminator="\r\n"),
    "title row": lambda frame: "Recorded in March, 2021\n\n" + frame.to_csv(),
    "blank rows": lambda frame: frame.to_csv().replace("\n", "\n\n", 5) + ",,,\n",
    "no file endings": lambda frame: frame.to_csv().replace(".jpg", ""),
    "all at once": lambda frame: "\ufeffMarch;;\n" + european(frame).replace(".jpg", "").replace("\n", "\n\n", 5),
}


def layouts():
    """Each layout of real data, shuffled: its setting, images, table, and the values it must give."""
    v4, fmri = load_recording("cowley_v4"), load_recording("algonauts92")
    counts, ids = v4.regions["V4"].values[:N_STIMULI], v4.stimulus_ids[:N_STIMULI]
    units = pd.Index([f"unit{number}" for number in range(50)], name="unit")
    index = pd.MultiIndex.from_product([ids, range(10)], names=["stimulus", "repeat"])
    trials = pd.DataFrame(counts.reshape(-1, 50), index, units).dropna().sample(frac=1, random_state=0)
    means = np.nanmean(counts, axis=1, keepdims=True)
    wide = pd.DataFrame(means[:, 0], ids, units).sample(frac=1, random_state=0)
    rdm = fmri.regions["IT"].values[:1]
    square = pd.DataFrame(rdm[0, 0], fmri.stimulus_ids, fmri.stimulus_ids).sample(frac=1, random_state=0)
    pairs = square.rename_axis(index="stimulus1", columns="stimulus2").stack().rename("distance")
    return {
        "stimuli as rows": ("responses", v4.stimuli, wide, means),
        "stimuli as columns": ("responses", v4.stimuli, wide.T, means),
        "one trial a row": ("responses", v4.stimuli, trials, counts),
        "one number a row": ("responses", v4.stimuli, trials.stack().rename("count"), counts),
        "square RDM": ("rdms", fmri.stimuli, square, rdm),
        "one pair a row": ("rdms", fmri.stimuli, pairs, rdm),
    }


def check_habits(folder, targets):
    for layout, (setting, stimuli, frame, expected) in layouts().items():
        wrong = []
        for habit, write in HABITS.items():
            (path := folder / "table.csv").write_bytes(write(frame).encode())
            try:
                (region,) = load_recording(stimuli=stimuli, **{setting: path}).regions.values()
                if not np.array_equal(region.values, expected, equal_nan=True):
                    wrong.append(habit)
            except InputError as error:
                wrong.append(f"{habit} ({error})")
        targets.check(layout, f"{len(HABITS) - len(wrong)} of {len(HABITS)} exact {wrong or ''}", not wrong)


if __name__ == "__main__":
    real_data()
    with Targets() as targets, tempfile.TemporaryDirectory() as scratch:
        check_habits(Path(scratch), targets)
