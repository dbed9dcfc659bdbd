"""HDF5, Zarr and NPZ."""

import json
import shutil

import h5py
import numpy as np
import pytest
import zarr

from oat_runtime.errors import OatError
from tests.data.recordings import LOSSY, SIZE, actions, assert_holds, encoded, frames, video, write_npz


def write_demos(path, count, rows=actions, **attributes):
    with h5py.File(path, "w") as file:
        data = file.create_group("data")
        data.attrs.update(env_args=json.dumps({"env_kwargs": {"control_freq": 20}}), **attributes)
        file["mask/train"] = [b"demo_0"]
        for index in range(count):
            demo = data.create_group(f"demo_{index}")
            demo["actions"] = rows(index)
            demo["obs/agentview_image"] = frames(index)
            demo["obs/agentview_depth"] = frames(index)[..., :1] / 99
            demo["next_obs/agentview_image"] = np.roll(frames(index), -1, 0)
    return path


def test_robomimic_in_the_order_of_its_numbers(source, convert):
    dataset = convert(write_demos(source / "LIFT.HDF5", 12))
    assert_holds(dataset, range(12))
    assert dataset.spec.step_seconds == 0.05


def test_libero_stores_the_action_that_led_to_a_frame(source, convert):
    marks = {"macros_image_convention": "opengl", "bddl_file_name": "task.bddl"}
    dataset = convert(write_demos(source / "task.hdf5", 3, lambda index: np.roll(actions(index), 1, 0), **marks))
    assert_holds(dataset)
    assert "--action-offset 0" in dataset.warnings[0]


def write_aloha(folder, compress):
    for index in range(3):
        with h5py.File(folder / f"episode_{index}.hdf5", "w") as file:
            file.attrs.update(sim=False, compress=compress)
            file["action"], file["observations/qpos"] = actions(index), actions(index) + 1
            for camera, shown in (("cam_high", frames(index)), ("cam_wrist", frames(index + 5))):
                if compress:
                    pictures = [encoded(frame[..., ::-1]).ljust(2000, b"\0") for frame in shown]
                    shown = np.frombuffer(b"".join(pictures), np.uint8).reshape(6, -1)
                file[f"observations/images/{camera}"] = shown
    return folder


def test_aloha_asks_for_the_camera(source, convert):
    with pytest.raises(OatError, match=r"--camera from .*cam_high.*cam_wrist"):
        convert(write_aloha(source, False))
    assert_holds(convert(source, camera="cam_high"))


def test_compressed_aloha_asks_for_the_colour_order(source, convert):
    with pytest.raises(OatError, match=r"--bgr.*--rgb"):
        convert(write_aloha(source, True), camera="cam_high")
    assert_holds(convert(source, camera="cam_high", bgr=True), tolerance=LOSSY)


def test_robonet_follows_each_file_s_colour_order_and_encoding(source, convert):
    for index, order in enumerate(["RGB", "BGR", "RGB", "RGB"]):
        with h5py.File(source / f"traj{index}.hdf5", "w") as file:
            shown = frames(index, 6)[..., :: -1 if order == "BGR" else 1]
            parts = {f"frame{t}": encoded(f) for t, f in enumerate(shown)} if index == 2 else {"frames": video(shown)}
            for key, data in parts.items():
                file[f"env/cam0_video/{key}"] = np.frombuffer(data, np.uint8)
                file[f"env/cam0_video/{key}"].attrs["image_format"] = order
            file["policy/actions"] = np.ones((5, 5)) if index == 3 else actions(index)[:-1]
    with pytest.raises(OatError, match=r"traj3\.hdf5: its actions have 5 values where the others have 2"):
        convert(source)
    assert_holds(convert(source, skip_bad=True), tolerance=LOSSY)


def test_states_without_images_are_refused(source, convert):
    with pytest.raises(OatError, match="no images"):
        convert(write_npz(source, frames=None, states=actions))


def write_replay_buffer(path, version):
    root = zarr.open_group(path, mode="w", zarr_format=version)
    pictures = np.concatenate([frames(index) for index in range(3)]).astype(np.float32)
    root.create_array("data/img", data=pictures, chunks=(4, *SIZE, 3))
    root.create_array("data/action", data=np.concatenate([actions(index) for index in range(3)]))
    root.create_array("data/keypoint", data=np.ones((18, 9, 2)))
    root.create_array("meta/episode_ends", data=np.array([6, 12, 18]))
    return path


@pytest.mark.parametrize("version", [2, 3])
def test_zarr_in_a_folder_and_zipped(source, convert, version):
    store = write_replay_buffer(source / "buffer.zarr", version)
    assert_holds(convert(store))
    assert_holds(convert(shutil.make_archive(str(store), "zip", store)))


def test_a_missing_chunk_is_not_read_as_black(source, convert):
    store = write_replay_buffer(source / "buffer.zarr", 2)
    (store / "data/img/4.0.0.0").unlink()
    dataset = convert(store)
    assert_holds(dataset, range(2))
    assert "1 of 3 episodes are incomplete" in dataset.warnings[0]


@pytest.mark.parametrize(
    "save",
    [
        lambda pictures: pictures.transpose(0, 3, 1, 2),
        lambda pictures: pictures.astype(np.int64),
        lambda pictures: pictures.astype(np.float32),
        lambda pictures: pictures / 255,
        lambda pictures: (pictures / 127.5 - 1).astype(np.float32).transpose(0, 3, 1, 2),
        lambda pictures: np.concatenate([pictures, np.full_like(pictures[..., :1], 255)], -1),
        np.asfortranarray,
    ],
    ids=["channels first", "int64", "float to 255", "float to 1", "signed", "RGBA", "by columns"],
)
def test_pixels_as_people_save_them(source, convert, save):
    assert_holds(convert(write_npz(source, frames=lambda index: save(frames(index)))))


@pytest.mark.parametrize("shape", [SIZE, (*SIZE, 1), (1, *SIZE)])
def test_grey(source, convert, shape):
    dataset = convert(write_npz(source, frames=lambda index: frames(index)[..., 0].reshape(6, *shape)))
    np.testing.assert_array_equal(next(dataset.episodes()).frames, frames()[..., [0, 0, 0]])


def test_sixteen_bits_need_a_range(source, convert):
    write_npz(source, frames=lambda index: frames(index).astype(np.uint16) * 257)
    with pytest.raises(OatError, match="--pixel-range"):
        convert(source)
    assert_holds(convert(source, pixel_range=(0, 65535)))


def test_a_replay_buffer_with_stacked_frames_and_a_dummy_first_action(source, convert):
    def stacks(index):
        planes = frames(index).transpose(0, 3, 1, 2)
        return np.concatenate([planes[np.maximum(np.arange(6) - lag, 0)] for lag in (2, 1, 0)], 1)

    def led_to(index):
        return np.concatenate([np.zeros((1, 2)), actions(index)[:-1]])

    ones = dict.fromkeys(("reward", "discount"), lambda _: np.ones((6, 1)))
    dataset = convert(write_npz(source, frames=None, actions=None, observation=stacks, action=led_to, **ones))
    assert_holds(dataset)
    assert any("stacks of frames" in warning for warning in dataset.warnings)


def test_masks_keep_their_ids(source, convert):
    ids = np.broadcast_to(np.repeat([0, 7], 12), (6, *SIZE))
    episode = next(convert(write_npz(source, masks=lambda _: ids), size=(5, 5)).episodes())
    assert episode.masks.dtype == np.uint8
    assert set(np.unique(episode.masks)) == {0, 7}


def test_pickles_are_refused(source, convert):
    with pytest.raises(OatError, match="never unpickles"):
        convert(write_npz(source, actions=lambda index: actions(index).astype(object)))


def write_buffer(path, rows, ends):
    group = zarr.open_group(path, mode="w")
    group["data/img"] = np.concatenate([frames(index) for index in range(3)])
    group.create_array("data/action", data=rows, chunks=(1, 2))
    group["meta/episode_ends"] = np.array(ends)
    (path / ".DS_Store").write_text("stray")
    return path


@pytest.mark.filterwarnings("error::UserWarning")
def test_a_chunk_of_zeros_that_was_never_written_has_a_flag(source, convert):
    rows = np.concatenate([actions(index) for index in range(3)])
    rows[8] = 0
    write_buffer(source / "idle.zarr", rows, [6, 12, 18])
    assert "--fill-chunks" in convert(source).warnings[0]
    np.testing.assert_array_equal(list(convert(source, fill_chunks=True).episodes())[1].actions, rows[6:11])


def test_ends_that_are_one_short_would_mix_episodes(source, convert):
    write_buffer(source / "inclusive.zarr", np.ones((18, 2)), [5, 11, 17])
    with pytest.raises(OatError, match="one past the last row"):
        convert(source)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"frames": lambda index: frames(index)[None]}, "an axis more"),
        ({"actions": lambda index: actions(index).T}, "time first"),
        ({"actions": lambda index: actions(index).astype(str)}, "not plain numbers"),
    ],
)
def test_arrays_of_the_wrong_form(source, convert, changes, cause):
    with pytest.raises(OatError, match=cause):
        convert(write_npz(source, **changes))


@pytest.mark.parametrize("name", ["episode.npz", "episode.hdf5"])
def test_a_git_lfs_pointer_is_named(source, convert, name):
    (source / name).write_text("version https://git-lfs.github.com/spec/v1\n")
    with pytest.raises(OatError, match="git lfs pull"):
        convert(source)
