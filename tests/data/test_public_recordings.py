"""Real recordings, compared with what each format's own library reads. They skip where the files are absent."""

import json
import os
from pathlib import Path

import av
import h5py
import numpy as np
import pyarrow.parquet as pq
import pytest
import tensorflow_datasets as tfds
import zarr

from oat_data import readers
from oat_data.conversion.decode.prepare import prepare
from oat_data.conversion.job import Job
from oat_data.conversion.options import Options
from oat_data.inspection import inspect, timing
from oat_runtime.errors import OatError

DATA = Path(os.environ.get("OAT_RECORDINGS", "")).resolve()
pytestmark = pytest.mark.skipif("OAT_RECORDINGS" not in os.environ, reason="set OAT_RECORDINGS to their folder")


def one(name, index=0, **options):
    """An episode as conversion would store it, for the recordings that take long to convert whole."""
    job = Job(DATA / name, Options(**options))
    return next(prepare(job.source.entries[index], job.recipe, []))[1], job


def decoded(video):
    with av.open(video) as container:
        return np.stack([frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)])


def test_pusht():
    root = zarr.open_group(DATA / "pusht.zarr", mode="r")
    episode, job = one("pusht.zarr", 1, size=(96, 96))
    start, stop = root["meta/episode_ends"][:2]
    assert job.total == 206
    np.testing.assert_array_equal(episode.frames, np.rint(root["data/img"][start:stop]))
    np.testing.assert_array_equal(episode.actions, root["data/action"][start : stop - 1])


def test_the_pusher_s_inertia_is_not_taken_for_an_offset():
    assert inspect(DATA / "pusht.zarr")[0].warnings == []


def test_g1_is_a_partial_download():
    episode, job = one("g1_lerobot_v21", stride=30)
    rows = pq.read_table(next(DATA.glob("g1_lerobot_v21/data/*/episode_000010.parquet")))["action"].to_pylist()
    assert (job.total, job.recipe.step_seconds) == (24, 1)
    assert episode.frames.shape == (len(rows[::30]), 48, 64, 3)
    assert "76 of the 100" in job.warnings[0]
    np.testing.assert_array_equal(episode.actions, np.float32(rows)[29:-1:30])


def test_gr00t_has_an_absent_camera_and_a_late_clock():
    episode, job = one("gr00t_lerobot_v20", 4, size=(256, 256))
    assert "egoview is declared but has no videos" in job.warnings[0]
    np.testing.assert_array_equal(episode.frames, decoded(next(DATA.glob("gr00t*/videos/*/*/episode_000004.mp4"))))


def test_bridge(convert):
    with pytest.raises(OatError, match=r"image_0, observation/image_1, observation/image_2$"):
        convert(DATA / "bridge_rlds")
    dataset = convert(DATA / "bridge_rlds", camera="image_0")
    assert "25 of 50 episodes are exact copies" in dataset.warnings[0]
    both = convert(DATA / "bridge_rlds", camera=["image_1", "image_0"], joints="state")
    np.testing.assert_array_equal(next(both.episodes()).cameras["observation/image_0"], next(dataset.episodes()).frames)
    theirs = tfds.builder_from_directory(DATA / "bridge_rlds/1.0.0").as_dataset(split="train[:1]")
    steps, episode = list(next(iter(tfds.as_numpy(theirs)))["steps"]), next(dataset.episodes())
    np.testing.assert_array_equal(episode.actions, [step["action"] for step in steps[:-1]])
    # TensorFlow's JPEG decoder rounds differently from Pillow's.
    assert np.abs(episode.frames.astype(int) - [step["observation"]["image_0"] for step in steps]).mean() < 2


def test_sketchy():
    episode, job = one("sketchy", camera="basket_front_left", crop=(71, 256, 448, 448))
    assert (episode.frames.shape, episode.actions.shape, job.recipe.step_seconds) == ((4, 64, 64, 3), (3, 7), 0.1)


def test_robomimic():
    episode, _ = one("robomimic/lift_image.hdf5", camera="obs/agentview_image", size=(84, 84))
    with h5py.File(DATA / "robomimic/lift_image.hdf5", locking=False) as file:
        np.testing.assert_array_equal(episode.frames, file["data/demo_0/obs/agentview_image"])
        np.testing.assert_array_equal(episode.actions, np.float32(file["data/demo_0/actions"][:-1]))


def test_robonet(convert):
    dataset = convert(DATA / "robonet", camera="cam0_video", skip_bad=True)
    assert (dataset.lengths(), dataset.skipped) == ([31] * 4, ["google_traj5793.hdf5"])
    with readers.open_source(DATA / "robonet/google_traj5793.hdf5").entries[0].open() as streams:
        assert streams.bgr["env/cam0_video"]


@pytest.mark.parametrize("shift", [-1, 0, 1])
def test_an_offset_shows_in_real_pushes(shift):
    job = Job(DATA / "robonet", Options(camera="cam0_video"))
    episodes = [next(prepare(entry, job.recipe, []))[1] for entry in job.source.entries if "google" not in entry.name]
    samples = [(timing.motion(episode.frames), np.roll(episode.actions, shift, 0)) for episode in episodes]
    assert timing.likely_offset(samples, 0) == (shift or None)


def test_bair():
    episode, _ = one("bair_npz", camera="aux1_image")
    np.testing.assert_array_equal(episode.frames, np.load(DATA / "bair_npz/bair_sample.npz")["aux1_image"])


def test_metaworld():
    episode, _ = one("metaworld_npz")
    stored = np.load(DATA / "metaworld_npz" / episode.name)
    np.testing.assert_array_equal(episode.frames, stored["observation"][:, -3:].transpose(0, 2, 3, 1))
    np.testing.assert_array_equal(episode.actions, stored["action"][1:])


def test_droid():
    key = "action.cartesian_position"
    episode, _ = one("droid_mp4_json", 2, action=key, actions_per_frame=3, size=(192, 320))
    rows = json.loads((DATA / "droid_mp4_json/annotation/train/6.json").read_text())[key]
    np.testing.assert_array_equal(episode.frames, decoded(DATA / "droid_mp4_json/videos/train/6/0.mp4"))
    np.testing.assert_array_equal(episode.actions, np.float32(rows)[2::3][: len(episode.frames) - 1])


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("tetrominoes", "still images"),
        ("robomimic/lift_low_dim.hdf5", "no images"),
        ("droid_mp4_json", "--action from .* --actions-per-frame 3"),
    ],
)
def test_refusals(convert, name, cause):
    with pytest.raises(OatError, match=cause):
        convert(DATA / name)
