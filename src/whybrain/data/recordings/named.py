"""Public recordings that are downloaded on first use."""

from pathlib import Path

import numpy as np
from scipy.spatial.distance import squareform

from whybrain.core import Array, RDMs, Recording, Responses, choose
from whybrain.data.downloads import catalogue, fetch
from whybrain.data.image_files import ImageFiles
from whybrain.data.images import from_pixels
from whybrain.data.recordings.containers import open_container

# The 92 objects come in this order, in both recordings of them.
CATEGORY_COUNTS = {
    "human body part": 12,
    "human face": 12,
    "animal body": 12,
    "animal face": 12,
    "natural object": 23,
    "artificial object": 21,
}


def algonauts92() -> Recording:
    """fMRI RDMs of 15 people's early visual cortex (EVC) and IT, for 92 objects on white."""
    ids = tuple(f"image_{number:02d}.jpg" for number in range(1, 93))
    rdm_files = {region: f"algonauts92/fmri_{region}_RDMs.npz" for region in ("EVC", "IT")}
    paths = fetch([*rdm_files.values(), *(f"algonauts92/images/{name}" for name in ids)])
    stimuli = ImageFiles(paths[-1].parent, "", ids)
    return Recording(
        "algonauts92",
        ids,
        stimuli,
        {region: _stack(*_read(path, "Net_RDM")) for region, path in zip(rdm_files, paths, strict=False)},
        _object_labels(),
        notes=(
            "algonauts92: human fMRI from Cichy, Pantazis & Oliva 2014, as released for the Algonauts "
            "challenge (Cichy et al. 2019) and distributed with Net2Brain.",
        ),
        hashes={"stimuli": stimuli.digest(), **_checksums(*rdm_files.values())},
    )


def kriegeskorte92() -> Recording:
    """RDMs of monkey IT, human IT and human similarity judgements, for 92 objects on grey."""
    stems = ("Kriegeskorte_Neuron2008_supplementalData", "92_brainRDMs", "92_behavRDMs")
    names = [f"kriegeskorte92/{stem}.mat" for stem in stems]
    supplement, brain, behaviour = fetch(names)
    pixels, (monkey, _) = _read(supplement, "stimuli_92objs/image", "RDMs_mIT_hIT_fig1/RDM")
    (scans,) = _read(brain, "RDMs/RDM")  # (n_subjects, n_scans, n_stimuli, n_stimuli)
    return Recording(
        "kriegeskorte92",
        tuple(f"image_{number:02d}" for number in range(1, 93)),
        np.stack([from_pixels(image) for image in pixels]),
        {
            "monkey IT": RDMs(squareform(monkey)[None, None], ("pooled",)),
            "human IT": _stack(scans.mean(axis=1, dtype=float)),
            "behaviour": _stack(*_read(behaviour, "rdms_behav_92/RDM")),
        },
        _object_labels(),
        notes=(
            "kriegeskorte92: monkey and human IT from Kriegeskorte et al. 2008 and judgements from Mur et "
            "al. 2013, as distributed with rsatoolbox. Monkey IT is one RDM of 674 neurons, so it has no "
            "noise ceiling. Human IT is four subjects, with each one's two scans averaged.",
        ),
        hashes=_checksums(*names),
    )


def cowley_v4(session: int = 210325) -> Recording:
    """Spike counts of macaque V4 units to natural images: ``session`` 210325 or 210224."""
    choose("cowley_v4 session", str(session), ("210325", "210224"))
    names = [f"cowley_v4/images_{session}.zip", f"cowley_v4/responses_{session}.npy"]
    images, responses = fetch(names)
    counts = np.atleast_3d(np.load(responses, allow_pickle=False))  # (n_units, n_stimuli, n_repeats)
    n_units, _, n_repeats = counts.shape
    stimuli = ImageFiles.find(images)
    unit_ids = tuple(map(str, range(n_units)))
    repeats = f"up to {n_repeats} repeats" if n_repeats > 1 else "means over repeats, so no noise ceiling"
    return Recording(
        f"cowley_v4 {session}",
        stimuli.names,
        stimuli,
        {"V4": Responses(np.ascontiguousarray(counts.transpose(1, 2, 0)), unit_ids, ("macaque",) * n_units)},
        notes=(
            f"cowley_v4: macaque V4 spike counts from Cowley, Stan, Pillow & Smith 2023; session {session}, "
            f"with {n_units} units and {repeats}.",
        ),
        hashes=_checksums(*names),
    )


def _read(path: Path, *keys: str) -> list[Array]:
    with open_container(path) as container:
        return [container.arrays[key].read() for key in keys]


def _stack(rdms: Array) -> RDMs:
    symmetric = (rdms + rdms.swapaxes(-1, -2)) / 2  # the files are symmetric only to rounding
    return RDMs(symmetric[:, None], tuple(str(number + 1) for number in range(len(rdms))))


def _object_labels() -> dict[str, Array]:
    category = np.repeat(list(CATEGORY_COUNTS), list(CATEGORY_COUNTS.values()))
    return {
        "category": category,
        "animacy": np.where(np.strings.endswith(category, "object"), "inanimate", "animate"),
    }


def _checksums(*names: str) -> dict[str, str]:
    return {name: catalogue()[name].checksum for name in names}
