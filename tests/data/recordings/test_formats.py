import struct
from datetime import UTC, datetime

import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import savemat
from scipy.spatial.distance import squareform

from whybrain.core import InputError, RDMs
from whybrain.data.recordings import export_rdms, load_recording


def save_hdf5(path, arrays):
    with h5py.File(path, "w") as file:
        for name, values in arrays.items():
            file[name] = values.astype("S") if values.dtype.kind == "U" else values


def save_matlab_73(path, arrays):
    """As MATLAB lays it out: axes reversed, and text as a cell of references to UTF-16."""
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, values in arrays.items():
            if values.dtype.kind != "U":
                file[name] = np.atleast_2d(values).T
                continue
            cell = file.create_dataset(name, (len(values), 1), h5py.ref_dtype)
            for row, text in enumerate(values):
                file[place := f"#refs#/{name}{row}"] = np.frombuffer(text.encode("utf-16-le"), "<u2")[:, None]
                file[place].attrs["MATLAB_class"] = np.bytes_("char")
                cell[row, 0] = file[place].ref


def as_cells(arrays):
    return {name: each.astype(object) if each.dtype.kind == "U" else each for name, each in arrays.items()}


WRITERS = {
    "a.npz": lambda path, arrays: np.savez_compressed(path, **arrays),
    "characters.mat": savemat,
    "cells.mat": lambda path, arrays: savemat(path, as_cells(arrays), do_compression=True),
    "struct.mat": lambda path, arrays: savemat(path, {"data": as_cells(arrays)}),
    "v73.mat": save_matlab_73,
    "a.H5": save_hdf5,
}


@pytest.fixture(params=WRITERS)
def saved(request, tmp_path):
    def save(**arrays):
        WRITERS[request.param](tmp_path / request.param, {name: np.array(each) for name, each in arrays.items()})
        return tmp_path / request.param

    return save


def test_ids_and_regions_beside_the_numbers_are_used(load, saved, trials, ids, shuffle):
    path = saved(spikes=trials[shuffle], shown=np.array(ids)[shuffle], area=["V1", "IT", "V1", "IT", "IT"])
    regions = load(responses=path).regions
    assert_array_equal(regions["V1"].values, trials[..., [0, 2]])
    assert_array_equal(regions["IT"].values, trials[..., [1, 3, 4]])


def test_several_arrays_are_listed_with_their_shapes(load, saved, rdms):
    path = saved(EVC=rdms, IT=2 * rdms[:2])
    for key in (None, "V4"):
        with pytest.raises(InputError, match=r"recording.key=NAME from:\n.*EVC: \(3, 12, 12\)\n.*IT: \(2, 12, 12\)"):
            load(rdms=path, key=key)
    regions = load(rdms=path, key=["EVC", "IT"]).regions
    assert_array_equal(regions["EVC"].values[:, 0], rdms)
    assert_array_equal(regions["IT"].values[:, 0], 2 * rdms[:2])
    assert list(load(rdms=path, key={"early": "EVC"}).regions) == ["early"]


def test_matlab_strings_do_not_hide_the_numbers_nor_pass_unnoticed_as_ids(only, means, tmp_path):
    def element(kind, content):
        return struct.pack("<II", kind, len(content)) + content + bytes(-len(content) % 8)

    def save_with_string(name):
        savemat(path := tmp_path / "strings.mat", {"spikes": means})
        opaque, uint32 = (element(6, struct.pack("<II", matlab_class, 0)) for matlab_class in (17, 13))
        handle = element(14, uint32 + element(5, struct.pack("<ii", 1, 1)) + element(1, b"") + element(6, bytes(4)))
        names = b"".join(element(1, text) for text in (name, b"MCOS", b"string"))
        path.write_bytes(path.read_bytes() + element(14, opaque + names + handle))
        return path

    assert_array_equal(only(responses=save_with_string(b"comment")).values[:, 0], means)
    with pytest.raises(InputError, match=r"stimulus_ids in .* is a MATLAB string.*cellstr"):
        only(responses=save_with_string(b"stimulus_ids"))


def test_a_pattern_gives_one_subject_a_file(only, rdms, tmp_path):
    (folder := tmp_path / "scans [raw]").mkdir()
    for name, rdm in zip(("sub1", "sub2", "sub10"), rdms, strict=True):
        np.save(folder / name, rdm)
    region = only(rdms=folder / "*.npy")
    assert region.subjects == ("sub1", "sub2", "sub10")
    assert_array_equal(region.values[:, 0], rdms)


@pytest.mark.parametrize("units_first", [False, True])
def test_a_cell_with_each_stimulus_own_number_of_repeats_is_padded(only, trials, ids, shuffle, tmp_path, units_first):
    cell = np.empty(12, dtype=object)
    for place, stimulus in enumerate(shuffle):
        trials[stimulus, 1 + stimulus % 3 :] = np.nan
        cell[place] = trials[stimulus, : 1 + stimulus % 3].T if units_first else trials[stimulus, : 1 + stimulus % 3]
    savemat(path := tmp_path / "a.mat", {"spikes": cell, "images": np.array(ids, dtype=object)[shuffle]})
    assert_array_equal(only(responses=path).values, trials)


def test_cells_of_spike_times_are_not_taken_for_responses(load, tmp_path):
    savemat(path := tmp_path / "a.mat", {"spikes": np.array([np.arange(2.0 + n) for n in range(12)], dtype=object)})
    with pytest.raises(InputError, match="spikes/12: "):
        load(responses=path)


@pytest.mark.parametrize(
    ("mark", "attributes"),
    [(-999, {"_FillValue": np.float32(-999)}), (1e20, {"missing_value": 1e20}), (9.969209968386869e36, {})],
)
def test_netcdfs_missing_values_and_rows_of_characters(only, trials, ids, shuffle, tmp_path, mark, attributes):
    trials[0, 1] = np.nan
    with h5py.File(path := tmp_path / "a.nc", "w") as file:
        file["rates"] = np.nan_to_num(trials[shuffle], nan=mark).astype("f4")
        file["rates"].attrs.update(attributes)
        file["stimulus"] = np.array(ids, "S4")[shuffle].view("S1").reshape(12, 4)
    assert_array_equal(only(responses=path).values, trials)


def test_netcdf_dimensions_name_the_axes(only, trials, ids, shuffle, tmp_path):
    rates = trials[shuffle].reshape(36, 5).T
    with h5py.File(path := tmp_path / "assembly.nc", "w") as file:
        for dim, length in {"neuroid": 5, "presentation": 36, "time_bin": 2}.items():
            file.create_dataset(dim, (length,), "f4").make_scale(
                "This is a netCDF dimension but not a netCDF variable."
            )
        for name, (dims, values) in {
            "data": (["neuroid", "presentation", "time_bin"], np.stack([rates * 0, rates], axis=-1)),
            "stimulus_id": (["presentation"], np.repeat(np.array(ids, "S")[shuffle], 3)),
            "repetition": (["presentation"], [0, 1, 2] * 12),
            "animal": (["neuroid"], list("aabbb")),
            "time_bin_start": (["time_bin"], [70, 70]),
            "time_bin_end": (["time_bin"], [120, 170]),
        }.items():
            file[name] = values
            for axis, dim in enumerate(dims):
                file[name].dims[axis].attach_scale(file[dim])
    region = only(responses=path, window_ms=(70, 170))
    assert_array_equal(region.values, trials)
    assert region.unit_subjects == tuple("aabbb")


def test_rsatoolbox_opens_exported_rdms_and_its_own_files_are_read(only, rdms, trials, ids, shuffle, tmp_path):
    from rsatoolbox.data import Dataset
    from rsatoolbox.rdm import load_rdm

    course = RDMs(np.stack([rdms, 2 * rdms], axis=1), ("Zoé", "b", "c"), np.array([0.0, 50.0]))
    export_rdms(tmp_path / "out.h5", {"IT": course}, ids, "cityblock")
    opened = load_rdm(str(tmp_path / "out.h5"))
    assert_array_equal(opened.subset("subject", "Zoé").subset("time", 50).get_matrices(), 2 * rdms[:1])
    assert (opened.pattern_descriptors["stimulus"], opened.dissimilarity_measure) == (ids, "cityblock")
    back = only(rdms=tmp_path / "out.h5")
    assert_array_equal(back.values, course.values)
    assert back.subjects == course.subjects

    export_rdms(tmp_path / "layers.h5", {"layer1": rdms}, ids)
    opened = load_rdm(str(tmp_path / "layers.h5"))
    opened.reorder(shuffle)
    opened.save(str(tmp_path / "reordered.hdf5"))
    assert_array_equal(only(rdms=tmp_path / "reordered.hdf5").values[:, 0], rdms)

    described = {"conds": np.repeat(ids, 3)[::-1], "runs": np.tile([1, 2, 3], 12)[::-1]}
    Dataset(trials.reshape(36, 5)[::-1], {"subj": 4}, described).save(str(tmp_path / "dataset.hdf5"))
    region = only(responses=tmp_path / "dataset.hdf5")
    assert_array_equal(region.values, trials)
    assert set(region.unit_subjects) == {"4"}


def test_nwb_spikes_are_counted_in_the_window(load, ids, tmp_path):
    from pynwb import NWBHDF5IO, NWBFile
    from pynwb.file import Subject

    rng = np.random.default_rng(0)
    counts = rng.poisson(4, (12, 2, 3))
    shown = [(stimulus, repeat) for repeat in range(2) for stimulus in rng.permutation(12)]
    nwb = NWBFile("viewing", "1", datetime(2020, 1, 1, tzinfo=UTC), subject=Subject(subject_id="M"))
    nwb.add_trial_column("picture", "what was shown")
    for onset, name in enumerate([*(ids[stimulus] for stimulus, _ in shown), ""]):
        nwb.add_trial(start_time=float(onset), stop_time=onset + 0.5, picture=name)
    group = nwb.create_electrode_group("probe", "", "cortex", nwb.create_device("probe"))
    for location in ("V4", "IT"):
        nwb.add_electrode(group=group, location=location)
    nwb.add_unit_column("quality", "from sorting")
    for unit, (electrode, end, quality) in enumerate([(1, 30.0, "good"), (1, 12.0, "good"), (0, 30.0, "noise")]):
        inside = [onset + rng.uniform(0.07, 0.17, counts[trial][unit]) for onset, trial in enumerate(shown)]
        spikes = np.sort(np.concatenate([*inside, np.arange(24) + 0.06, np.arange(24) + 0.18]))
        nwb.add_unit(spikes[spikes < end], [[0.0, 5.1], [5.1, end]], [electrode], id=10 + unit, quality=quality)
    with NWBHDF5IO(path := tmp_path / "session.nwb", "w") as file:
        file.write(nwb)

    regions = load(responses=path, window_ms=(70, 170)).regions
    expected = counts.astype(float)
    expected[:, 1, 1] = np.nan  # that unit was lost before the second repeat
    assert_array_equal(regions["IT"].values, expected[..., :2])
    assert_array_equal(regions["V4"].values, expected[..., 2:])
    assert (regions["IT"].unit_ids, regions["IT"].unit_subjects) == (("10", "11"), ("M", "M"))
    assert list(load(responses=path, window_ms=(70, 170), where={"quality": "good"}).regions) == ["IT"]
    with pytest.raises(InputError, match=r"recording.window_ms=\[70,170\]"):
        load(responses=path)
    with pytest.raises(InputError, match="trials: 25 rows of picture, start_time, stop_time"):
        load(responses=path, key="flashes")


def test_real_matlab_and_rsatoolbox_rdms_equal_the_named_recording(real_data):
    named, images = load_recording("algonauts92").regions, real_data / "algonauts92/images"
    keys = {"EVC": "EVC_RDMs", "IT": "IT_RDMs"}
    for name, key, regions in [
        ("algonauts92_v73.mat", keys, ["EVC", "IT"]),
        ("rsatoolbox_rdms.hdf5", None, ["IT"]),
    ]:
        own = load_recording(stimuli=images, rdms=real_data / "formats" / name, key=key)
        assert list(own.regions) == regions
        for region in regions:
            assert_allclose(own.regions[region].values, named[region].values, atol=1e-12)


def test_real_matlab_struct_arrays(real_data):
    named, folder = load_recording("kriegeskorte92"), real_data / "kriegeskorte92"
    supplement = folder / "Kriegeskorte_Neuron2008_supplementalData.mat"
    for region, settings in {
        "behaviour": {"rdms": folder / "92_behavRDMs.mat"},
        "human IT": {"rdms": folder / "92_brainRDMs.mat", "axes": "subjects,repeats,stimuli,stimuli"},
        "monkey IT": {"rdms": supplement, "key": "RDMs_mIT_hIT_fig1", "where": {"name": "mIT_674neurons"}},
    }.items():
        (own,) = load_recording(stimuli=named.stimuli, **settings).regions.values()
        assert_allclose(own.values, named.regions[region].values, atol=1e-6)
    own = load_recording(stimuli=supplement, rdms=squareform(own.values[0, 0]))
    assert_array_equal(own.stimuli[91], named.stimuli[91])


def test_real_rsatoolbox_dataset_and_brain_score_assembly(real_data):
    images, dataset = real_data / "cowley_v4/images_210325.zip", real_data / "formats/rsatoolbox_dataset.hdf5"
    (own,) = load_recording(stimuli=images, responses=dataset).regions.values()
    assert_array_equal(own.values, load_recording("cowley_v4").regions["V4"].values[:100])

    stimuli = {f"n{number}": np.zeros((4, 4)) for number in range(5, -1, -1)}
    (own,) = load_recording(stimuli=stimuli, responses=real_data / "formats/brainscore_assembly.nc").regions.values()
    assert_array_equal(own.values[::-1, 0], np.arange(1, 19).reshape(6, 3))
    assert own.unit_ids == ("A", "B", "C")


def test_ids_are_found_in_attributes_and_in_other_groups(only, means, ids, shuffle, tmp_path):
    shown = [ids[position] for position in shuffle]
    with h5py.File(path := tmp_path / "a.h5", "w") as file:
        file["V4/rates"] = means[shuffle]
        file["V4/rates"].attrs["pictures"] = shown
    assert_array_equal(only(responses=path).values[:, 0], means)
    with h5py.File(path, "w") as file:
        file.update({"ann/rates": means[shuffle], "meta/ids": shown, "bo/rates": means, "bo/stimuli": ids})
    assert_array_equal(only(responses=path, key="ann").values[:, 0], means)
    assert_array_equal(only(responses=path, key="bo").values[:, 0], means)


def test_a_vector_that_may_be_the_order_is_asked_about(only, means, shuffle, tmp_path):
    np.savez(path := tmp_path / "a.npz", rates=means[shuffle], order=shuffle)
    with pytest.raises(InputError, match=r"recording.columns.stimulus=order; if not, recording.ids=natural"):
        only(responses=path)
    assert_array_equal(only(responses=path, columns={"stimulus": "order"}).values[:, 0], means)
    assert_array_equal(only(responses=path, ids="natural").values[:, 0], means[shuffle])
