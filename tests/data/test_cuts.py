"""Flat arrays that hold several episodes."""

import h5py
import numpy as np
import pytest
import zarr

from oat_data.readers import arrays
from oat_runtime.errors import OatError
from tests.data.recordings import actions, assert_holds, flat, frames

ROWS = np.arange(18)
THIRDS = [range(0, 6), range(6, 12), range(12, 18)]


def at(*rows):
    return np.isin(ROWS, rows)


def bounds(marks):
    members = {"pixels": flat(frames), "action": flat(actions)} | {key: np.array(mark) for key, mark in marks.items()}
    return [cut.rows for cut in arrays.episode_cuts(members).values()]


@pytest.mark.parametrize(
    "marks",
    [
        {"meta/episode_ends": [6, 12, 18]},
        {"ep_len": [6, 6, 6], "ep_offset": [0, 6, 12]},
        {"traj_lengths": [6, 6, 6]},
        {"lengths": [6, 6, 6]},
        {"episode_boundaries": [0, 6, 12, 18]},
        {"episode_starts": [0, 6, 12]},
        {"episode_starts": at(0, 6, 12)},
        {"episode_index": ROWS // 6 * 5},
        {"ep_idx": (ROWS // 6)[:, None], "dones": at(2)},
        {"step_idx": ROWS % 6},
        {"terminals": at(5, 11, 17).astype(np.float32)},
        {"terminals": at(5), "timeouts": at(11)},
        {"next/terminated": at(5), "next/truncated": at(11, 17)},
        {"dones": at(3, 4, 5, 11, 16, 17)},
        {"is_first": at(0, 6, 12)},
        {"is_first": at(0, 6, 12), "is_last": at(5, 11, 17)},
    ],
    ids=lambda marks: " ".join(marks),
)
def test_each_kind_of_mark(marks):
    assert bounds(marks) == THIRDS


@pytest.mark.parametrize(
    "marks",
    [
        {},
        {"dones": at(15, 16, 17)},
        {"dones": ROWS >= 0},
        {"success": at(5)},
        {"lengths": [2, 3]},
        {"step": ROWS},
        {"episode_length": [17]},
    ],
    ids=lambda marks: " ".join(marks),
)
def test_one_episode_is_not_cut(marks):
    assert bounds(marks) == []


def test_rows_that_belong_to_no_episode_are_left_out():
    assert bounds({"ep_len": [4, 5], "ep_offset": [0, 9]}) == [range(0, 4), range(9, 14)]
    assert bounds({"is_first": at(0, 9), "is_last": at(3, 13)}) == [range(0, 4), range(9, 14)]


def save_hdf5(path, members):
    with h5py.File(path.with_suffix(".h5"), "w") as file:
        file.update(members)


def save_zarr(path, members):
    group = zarr.open_group(path.with_suffix(".zarr"), mode="w")
    for key, values in members.items():
        group[key] = values


@pytest.mark.parametrize(
    "save",
    [
        save_hdf5,
        save_zarr,
        lambda path, members: np.savez(path, **members),
        lambda path, members: np.savez_compressed(path, **members),
    ],
    ids=["HDF5", "Zarr", "NPZ", "compressed NPZ"],
)
def test_every_container_is_cut_and_gives_its_joints_and_times(source, convert, save):
    members = {"pixels": flat(frames), "action": flat(actions), "qpos": flat(actions) + 100}
    save(source / "all", members | {"terminals": at(5, 11, 17), "time_ms": ROWS % 6 * 50})
    dataset = convert(source, joints="qpos")
    assert_holds(dataset)
    last = list(dataset.episodes())[-1]
    np.testing.assert_array_equal(last.joints, actions(2) + 100)
    np.testing.assert_allclose(last.times, np.arange(6) * 0.05)


@pytest.mark.parametrize("length", [5, 6], ids=["counting actions", "counting frames"])
def test_a_frame_more_than_actions_in_each_episode(source, convert, length):
    np.savez(source / "all", pixels=flat(frames), action=flat(lambda index: actions(index)[:-1]), ep_len=[length] * 3)
    assert_holds(convert(source))


def test_several_actions_to_a_frame_are_cut_in_proportion(source, convert):
    np.savez(source / "all", pixels=flat(frames), action=flat(actions).repeat(2, 0), episode_ends=[6, 12, 18])
    assert_holds(convert(source, actions_per_frame=2))


def test_ends_in_an_attribute(source, convert):
    with h5py.File(source / "all.h5", "w") as file:
        file["pixels"], file["action"], file.attrs["episode_ends"] = flat(frames), flat(actions), [6, 12, 18]
    assert_holds(convert(source))


def test_lengths_that_pass_the_arrays_are_refused(source, convert):
    np.savez(source / "all", pixels=flat(frames), action=flat(actions), ep_len=[6, 6, 8])
    with pytest.raises(OatError, match="rows 12 to 20 of an array of 18"):
        convert(source)
