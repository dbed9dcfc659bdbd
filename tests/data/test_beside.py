"""Pictures that lie beside files of arrays, and files that belong to no episode."""

import h5py
import numpy as np
import pytest
import zarr

from oat_runtime.errors import OatError
from tests.data.recordings import (
    LOSSY,
    actions,
    assert_holds,
    flat,
    frames,
    made,
    table,
    video,
    write_images,
    write_npz,
)

FILMS = [video(frames(index)) for index in range(3)]


def save(path, **members):
    if path.suffix == ".npz":
        np.savez(made(path), **members)
    else:
        with h5py.File(made(path), "w") as file:
            file.update(members)


@pytest.mark.parametrize(
    ("clip", "store"),
    [
        ("run_{}.mp4", "run_{}.npz"),
        ("videos/{}.mp4", "actions/episode_{}.hdf5"),
        ("day 1/take {}/recordings/MP4/20000001.mp4", "day 1/take {}/trajectory.h5"),
    ],
)
def test_videos_beside_a_file_for_each_episode(source, convert, clip, store):
    for index, film in enumerate(FILMS):
        made(source / clip.format(index)).write_bytes(film)
        save(source / store.format(index), actions=actions(index), qpos=actions(index) + 100)
        if "take" in store:
            (source / store.format(index)).with_name("metadata_LAB+4f8+2024-01-08.json").write_text('{"pose": [1, 2]}')
    dataset = convert(source, joints="qpos")
    assert_holds(dataset, tolerance=LOSSY)
    np.testing.assert_array_equal(next(dataset.episodes()).joints, actions() + 100)


def test_images_beside_the_groups_of_one_file(source, convert):
    save(source / "demos_v2.h5", **{f"data/demo_{index}/actions": actions(index) for index in range(3)})
    for index in range(3):
        write_images(source / f"pictures/demo_{index}", frames(index))
    assert_holds(convert(source))


def write_buffer(source):
    group = zarr.open_group(source / "replay_buffer.zarr", mode="w")
    group["data/action"], group["meta/episode_ends"] = flat(actions), np.array([6, 12, 18])
    group["data/timestamp"] = flat(lambda index: 1.7e9 + 60 * index + np.arange(6) / 10)
    return source / "replay_buffer.zarr"


@pytest.mark.parametrize("first", [0, 1])
def test_videos_beside_a_flat_store_count_from_either_number(source, convert, first):
    store = write_buffer(source)
    for number, film in enumerate(FILMS, first):
        made(source / f"videos/{number}/0.mp4").write_bytes(film)
    assert_holds(convert(store if first else source), tolerance=LOSSY)


def test_a_video_that_is_faster_than_the_rows_starts_with_them(source, convert):
    write_buffer(source)
    for index in range(3):
        made(source / f"videos/{index}/0.mp4").write_bytes(video(frames(index).repeat(3, 0)[:-2], fps=30))
    dataset = convert(source, stride=3)
    assert_holds(dataset, tolerance=LOSSY)
    assert any("is taken to start with them" in warning for warning in dataset.warnings)


def test_a_video_with_a_frame_for_each_row_takes_the_rows_rate(source, convert):
    write_buffer(source)
    made(source / "videos/0/0.mp4").write_bytes(video(frames(), fps=60))
    assert convert(source).spec.step_seconds == pytest.approx(0.1)


def test_videos_that_match_no_episode_are_named(source, convert):
    write_npz(source, frames=None)
    (source / "overview.mp4").write_bytes(FILMS[0])
    with pytest.raises(OatError, match=r"overview\.mp4 matches episode_0\.npz.*no images"):
        convert(source)


@pytest.mark.parametrize("name", ["calibration.npz", "lens.h5", "run_{}/calibration.npz", "run_{}/cam0_intrinsics.npy"])
def test_a_calibration_does_not_hide_the_videos(source, convert, name):
    for index, film in enumerate(FILMS):
        made(source / f"run_{index}/camera.mp4").write_bytes(film)
        (source / f"run_{index}/log.csv").write_text(table(actions(index)))
        path = source / name.format(index)
        np.save(path, np.eye(3)) if name.endswith("npy") else save(path, matrix=np.eye(3), maps=np.ones((2, 16, 24)))
    assert_holds(convert(source), tolerance=LOSSY)


def test_a_calibration_and_a_preview_beside_whole_episodes(source, convert):
    save(write_npz(source) / "calibration.npz", matrix=np.eye(3))
    (source / "episode_0.mp4").write_bytes(FILMS[2])
    dataset = convert(source)
    assert_holds(dataset)
    assert dataset.warnings == ["read as NPZ, which leaves out calibration.npz"]
