"""Several cameras, joints and times, from a source to episodes and windows."""

import dataclasses
import json

import numpy as np
import pytest
import tensorflow_datasets as tfds

import oat_data
from oat_cli.main import main
from oat_data import Episode, builder
from oat_runtime import observation
from oat_runtime.errors import OatError
from tests.data.recordings import STORED, actions, episodes, frames, write_npz

STORED_2 = STORED.with_name("dataset_v2")


def rich(index):
    cameras = {"head/left": frames(index)[:, 4:12, :6], "wrist": frames(index + 5)[:, 6:10, :8]}
    joints = np.column_stack([actions(index) + 7, np.arange(6) % 2])
    times = 1.7e9 + 60 * index + np.arange(6) / 8
    return Episode(cameras, actions(index)[:-1], np.uint8(cameras["head/left"][..., 2] > 20), None, joints, times)


def assert_same(episode, wanted):
    assert list(episode.cameras) == list(wanted.cameras)
    np.testing.assert_equal(dataclasses.asdict(episode.observations), dataclasses.asdict(wanted.observations))
    np.testing.assert_array_equal(episode.actions, wanted.actions)


def test_the_stored_set_of_format_2_still_opens():
    """It holds `rich(0)` to `rich(2)`. Never write it anew."""
    dataset = oat_data.load(STORED_2)
    for index, episode in enumerate(dataset.episodes()):
        assert_same(episode, rich(index))
    assert {name: geometry.size for name, geometry in dataset.spec.cameras.items()} == {
        "head/left": (8, 6),
        "wrist": (4, 8),
    }
    (batch,) = dataset.windows("all", 4, shuffle=True, masks=True).as_numpy_iterator()
    assert set(batch) == {"frames", "cameras", "actions", "joints", "times", "masks", "origin"}
    np.testing.assert_array_equal(batch["frames"], batch["cameras"]["head/left"])
    for row, seconds in enumerate(batch["times"][:, 0] - 1.7e9):
        cameras = {name: batch["cameras"][name][row] for name in dataset.spec.camera_names}
        window = Episode(cameras, **{key: batch[key][row] for key in ("actions", "masks", "joints", "times")})
        assert_same(window, rich(int(seconds // 60)).window(round(seconds % 60 * 8), 4))


def test_episodes_keep_every_stream_and_tfds_reads_them(convert):
    dataset = convert(map(rich, range(3)))
    assert (dataset.fingerprint, dataset.warnings) == (oat_data.load(STORED_2).fingerprint, [])
    for index, episode in enumerate(dataset.episodes()):
        assert_same(episode, rich(index))
    (trained,), spec = dataset.episodes("train"), dataset.spec
    assert (spec.joint_names, spec.step_seconds) == (("joints[0]", "joints[1]", "joints[2]"), 0.125)
    np.testing.assert_allclose([spec.joints.mean, spec.joints.low], [trained.joints.mean(0), trained.joints.min(0)])
    assert dataset.source["tolerances"]["slip"] == 0.5
    (example,) = tfds.as_numpy(tfds.builder_from_directory(dataset.path).as_dataset(split="train"))
    np.testing.assert_equal(
        [example[key] for key in ("frames_1", "joints", "times")],
        [trained.cameras["wrist"], trained.joints, trained.times],
    )


def test_format_1_has_its_fingerprint_and_so_has_a_new_conversion_of_the_same_episodes(convert):
    masked = [dataclasses.replace(episode, masks=episode.frames[..., 2] > 20) for episode in episodes()]
    assert convert(masked, step_seconds=0.1).fingerprint == oat_data.load(STORED).fingerprint == "75dc14a75c8a7896"


def test_flags_for_several_cameras_and_joints(source, tmp_path, capsys):
    write_npz(source, wrist=lambda index: frames(index + 5)[:, :8], arm=actions, grip=lambda _: np.arange(6))
    flags = "--camera wrist --camera frames --size 4x6 --size 8x8 --joints grip arm --stride 2 --json"
    assert main(["convert", str(source), "--out", str(tmp_path / "set"), *flags.split()]) == 0
    assert json.loads(capsys.readouterr().out)["spec"]["joint_names"] == ["grip", "arm[0]", "arm[1]"]
    dataset = oat_data.load(tmp_path / "set")
    episode = next(dataset.episodes())
    sensed = observation.Observation({"frames": frames(0)[2], "wrist": frames(5)[2, :8]}, [2, *actions()[2]])
    on_the_robot = observation.prepare(sensed, dataset.spec.cameras, 3)
    assert (list(episode.cameras), episode.frames.shape) == (["wrist", "frames"], (3, 4, 6, 3))
    np.testing.assert_equal(vars(episode.observations.map(lambda stream: stream[1])), vars(on_the_robot))


def test_the_source_may_still_follow_one_camera_and_joints_are_stored_only_if_asked(source, tmp_path):
    write_npz(source, wrist=frames, joints=actions)
    assert main(["convert", "--camera", "wrist", str(source), "--out", str(tmp_path / "set")]) == 0
    spec = oat_data.load(tmp_path / "set").spec
    assert (spec.camera_names, spec.joints) == (("wrist",), None)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"camera": ["frames", "short"]}, "6 frames and 5 frames of short"),
        ({"camera": ["frames", "frames"]}, "names frames twice"),
        ({"size": ["4x4", "8x8"]}, "--size once, or once for each of the 1 camera"),
        ({"joints": "few"}, "6 frames and 5 rows of few"),
        ({"joints": "broken"}, "joint broken is not finite at step 3"),
        ({"joints": "torque"}, "choose --joints from actions, few, broken"),
        ({"action_from_joints": True}, "needs --joints"),
        ({"cut_pauses": 2}, "needs --step-seconds"),
    ],
)
def test_streams_that_do_not_fit(source, convert, options, cause):
    broken = np.where(np.arange(6) == 3, np.nan, 1)
    write_npz(source, short=lambda _: frames()[:5], few=lambda _: actions()[:5], broken=lambda _: broken)
    with pytest.raises(OatError, match=cause):
        convert(source, **{"camera": "frames"} | options)


def test_a_stream_that_only_later_episodes_have_is_not_dropped_silently(convert):
    with pytest.raises(OatError, match="episode 3: it has camera, joints where the first episode has camera"):
        convert([*episodes(), Episode(frames(), actions(), joints=actions())])


def test_a_clock_never_joins_an_action_of_several_parts(source, convert):
    parts = {"action/arm": actions, "action/timestamp": lambda _: 1.7e9 + np.arange(6) / 10}
    assert convert(write_npz(source, actions=None, **parts)).source["action_keys"] == ["action/arm"]


def test_the_parts_of_a_cut_episode_share_its_split(convert):
    times = np.array([0, 1, 2, 3, 10, 11, 12, 13]) / 10
    dataset = convert([Episode(frames(index, 8), actions(index, 8)[:-1], times=times) for index in range(8)])
    assert dataset.lengths() == [4] * 16
    assert dataset.warnings[0].startswith("episode 0: cut where its time jumps at frame 4, a gap of 0.7 s")
    for split in ("train", "validation", "test"):
        assert [f"{name}#2" for name in dataset.names(split)[::2]] == dataset.names(split)[1::2]


def test_a_frozen_recording_is_left_out_and_frozen_episodes_from_python_are_only_named(source, convert):
    write_npz(source, 4, frames=lambda index: frames(index)[[0] * 6 if index == 1 else ...])
    dataset = convert(source)
    assert (len(dataset.names()), dataset.skipped) == (3, ["episode_1.npz"])
    assert "frames is frozen from frame 0 to 5" in dataset.warnings[0]
    dataset = convert([Episode(frames()[[0] * 6], actions())])
    assert dataset.lengths() == [6] and "frozen" in dataset.warnings[0]


def test_tfds_build_may_ask_for_another_container(source, tmp_path):
    config = builder.RecordingConfig(source=str(write_npz(source)))
    made = builder.OatEpisodes(config=config, data_dir=tmp_path / "tfds", file_format="array_record")
    made.download_and_prepare()
    np.testing.assert_array_equal(made.as_data_source("train")[0]["frames"].shape, frames().shape)
