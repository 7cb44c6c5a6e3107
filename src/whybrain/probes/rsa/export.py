"""The RDMs behind an RSA result: as its arrays, and as a file for rsatoolbox."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from whybrain.core import Array, InputError, RDMs, Recording, Result
from whybrain.metrics.rsa.pairs import Pairs
from whybrain.probes.rsa.sources import Layer, Region


def rdm_arrays(recording: Recording, regions: Sequence[Region], layers: Sequence[Layer]) -> dict[str, Array]:
    """``rdm/<model>/<layer>`` is (n_pairs,) and ``rdm/<region>`` is (n_subjects, n_pairs)."""
    arrays = {"stimulus_ids": np.array(recording.stimulus_ids)}
    arrays |= {f"rdm/{layer.model}/{layer.name}": layer.rdm for layer in layers}
    for region in (region for region in regions if region.subjects):
        arrays |= {f"rdm/{region.title}": region.rdms, f"subjects/{region.title}": np.array(region.subjects)}
    return arrays


def save_rdms(result: Result | str | Path, path: str | Path) -> None:
    """Write the layers' and subjects' RDMs of a result, or of its folder, for ``rsatoolbox.rdm.load_rdm``.

    The descriptor ``region`` names each RDM: a region, or ``model/layer``.
    """
    from whybrain.data.recordings import export_rdms  # brings in the readers of every format

    arrays = result.arrays if isinstance(result, Result) else _saved_arrays(Path(result).expanduser())
    rdms = {}
    for name in (key.removeprefix("rdm/") for key in arrays if key.startswith("rdm/")):
        vectors = np.atleast_2d(arrays[f"rdm/{name}"])
        subjects = tuple(map(str, arrays.get(f"subjects/{name}", ["model"])))
        rdms[name] = RDMs(Pairs.complete(vectors.shape[1]).square(vectors[:, None]), subjects)
    if not rdms:
        raise InputError(f"{getattr(result, 'title', result)} holds no RDMs. Give a result of probe=rsa.")
    export_rdms(path, rdms, list(arrays["stimulus_ids"]))


def _saved_arrays(folder: Path) -> Mapping[str, Array]:
    from whybrain.data.recordings.containers import open_container

    if not (folder / "arrays.npz").is_file():
        raise InputError(f"{folder} has no arrays.npz. Give the folder that probe=rsa wrote.")
    with open_container(folder / "arrays.npz") as saved:
        wanted = ("rdm/", "subjects/", "stimulus_ids")
        return {name: stored.read() for name, stored in saved.arrays.items() if name.startswith(wanted)}
