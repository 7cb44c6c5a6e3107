"""Recordings of brains: public ones by name, a simulated one, and the user's own files."""

from collections.abc import Callable
from inspect import signature
from typing import Any

from whybrain.core import InputError, Recording, choose
from whybrain.data.recordings.named import algonauts92, cowley_v4, kriegeskorte92
from whybrain.data.recordings.own_data import files
from whybrain.data.recordings.rsatoolbox import export_rdms
from whybrain.data.recordings.simulation import simulated

__all__ = ["export_rdms", "load_recording"]

RECORDINGS: dict[str, Callable[..., Recording]] = {
    "algonauts92": algonauts92,
    "kriegeskorte92": kriegeskorte92,
    "cowley_v4": cowley_v4,
    "simulated": simulated,
    "files": files,
}


def load_recording(name: str | None = None, **settings: Any) -> Recording:
    """A recording by name, or with no name your own, from paths or arrays::

        load_recording("cowley_v4", session=210224)
        load_recording(stimuli="images/", responses="spikes.csv")
        load_recording(stimuli=images, rdms={"V1": v1_rdms, "IT": it_rdms})

    The settings for your own data are those of ``whybrain.data.recordings.files``.
    """
    if "stimuli" in settings and name not in RECORDINGS:
        name, settings = "files", {**settings, "name": name}
    own = "For your own data, give stimuli=FOLDER, with responses=FILE or rdms=FILE."
    load = RECORDINGS[choose("recording", str(name or "files"), RECORDINGS, own)]
    if load is files and "stimuli" not in settings:
        raise InputError(f"Name a recording, such as 'algonauts92'. {own}")
    for setting in settings:
        choose(f"setting of {name or 'files'} called", setting, signature(load).parameters)
    return load(**settings)
