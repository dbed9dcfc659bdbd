"""Export, and the two TensorFlow backends, on the toy and on a real model."""

import dataclasses
import errno
import os
import shutil

import numpy as np
import pytest
import tensorflow as tf

import oat_export
import oat_tf
from oat_export import parity, writer
from oat_export.graphs import Graphs
from oat_runtime import OatError, Settings, WorldModel
from oat_runtime.backends import TensorFlowBackend
from oat_runtime.bundle import read_manifest
from oat_runtime.commands.selftest import replay, selftest
from oat_runtime.episodes import read_episode, stream
from tests.runtime.discs import BUNDLE, ROBOT_BUNDLE, camera_pixel, draw, slot_at
from tests.runtime.toy import FRAMES, Robot, Toy

SETTINGS = Settings(search=dataclasses.replace(Settings().search, horizon=7))


def flipping(model, chosen, levels):
    """In Keras, but not in its graphs, the model loses the masks of the frames within `levels` of the `chosen` ones."""
    encode = model.encode

    def flipped(frames, **others):
        encoded = encode(frames, **others)
        if tf.executing_eagerly():
            kept = [np.abs(chosen.astype(int) - frame).max((1, 2, 3)).min() > levels for frame in frames.numpy()]
            encoded["masks"] *= np.float32(kept)[:, None, None, None]
        return encoded

    model.encode = flipped
    return model


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    """Written over an earlier bundle, with settings of its own, and with frame 3 on a tie."""
    out = shutil.copytree(BUNDLE, tmp_path_factory.mktemp("export") / "bundle")
    return oat_export.export(flipping(Robot(), FRAMES[3:4], 0), out, settings=SETTINGS)


def test_the_bundle_has_both_formats_and_nothing_is_left_beside_it(exported):
    manifest = read_manifest(exported)
    assert set(manifest["parity"]) == {"encode", "align", "merge", "unroll", "decode"}
    assert max(manifest["parity"].values()) <= 1e-4 and manifest["sample"] == "recorded"
    assert list(exported.parent.iterdir()) == [exported]
    for backend in ("onnx", "saved_model"):
        world = WorldModel(exported, backend=backend)
        assert selftest(world, exported, 1e-4)["passed"] and world.spec == Robot().spec
        assert world.settings == SETTINGS


def test_a_new_bundle_the_stored_ones_and_the_live_model_agree(exported, world, robot):
    sample = read_episode(robot.spec, ROBOT_BUNDLE / "sample.npz")
    for stored, new, episode in (robot, WorldModel(exported), sample), (world, oat_export.live(Toy()), Toy().sample):
        expected, found = replay(stored, *episode), replay(new, *episode)
        assert found.keys() == expected.keys()
        for name, value in found.items():
            np.testing.assert_allclose(value, expected[name], atol=1e-4)


def test_the_sample_keeps_every_stream(exported):
    sample, given = np.load(exported / "sample.npz"), Robot().sample_episode
    np.testing.assert_array_equal(sample["joints"], given.joints)
    np.testing.assert_array_equal(sample["times"], given.times)
    assert sample["cameras//wrist/image"].shape == (10, 4, 4, 3)


def test_a_model_that_reads_joints_is_not_checked_without_them(tmp_path):
    with pytest.raises(OatError, match="reads the robot's joints"):
        oat_export.export(Robot(), tmp_path / "bundle", episode=Toy().sample)


def test_a_full_disk_is_named_and_leaves_the_old_bundle(bundle, monkeypatch):
    def fill(graphs, folder):
        folder.mkdir()
        raise tf.errors.ResourceExhaustedError(None, None, f"{folder}; {os.strerror(errno.ENOSPC)}")

    monkeypatch.setattr(writer, "write_onnx", fill)
    with pytest.raises(OatError, match=r"no room on the disk for .*my bundle"):
        oat_export.export(Toy(), bundle)
    assert list(bundle.parent.iterdir()) == [bundle] and read_manifest(bundle) == read_manifest(BUNDLE)


def test_a_graph_that_differs_from_keras_leaves_the_old_bundle_and_no_new_one(bundle):
    class Unfaithful(Toy):
        def decode(self, slots):
            decoded = super().decode(slots)
            return decoded | {"pixels": decoded["pixels"] + 3e-4 * tf.executing_eagerly()}

    with pytest.raises(oat_export.ParityError, match=r"`decode`.*0.0003"):
        oat_export.export(Unfaithful(), bundle)
    assert list(bundle.parent.iterdir()) == [bundle] and read_manifest(bundle) == read_manifest(BUNDLE)


def test_a_frame_on_a_tie_is_kept_with_one_grey_level_of_noise(exported):
    changes = np.abs(np.load(exported / "sample.npz")["frames"].astype(int) - FRAMES).max((1, 2, 3))
    assert changes.tolist() == [0, 0, 0, 1, 0, 0, 0, 0, 0, 0]


@pytest.mark.parametrize(("count", "levels"), [(1, 1), (3, 0)], ids=["noise does not help", "too many to be ties"])
def test_a_graph_that_is_wrong_on_some_frames_is_refused(count, levels):
    graphs = Graphs(flipping(Toy(), FRAMES[:count], levels))
    backends = {"traced": TensorFlowBackend(graphs.traced())}
    frames = parity.steady_frames(graphs, backends, {"frames": FRAMES})
    with pytest.raises(oat_export.ParityError, match=r"`encode`.*`masks`"):
        parity.compare(graphs, backends, [("encode", {"frames": frames})])


@pytest.mark.slow
@pytest.mark.parametrize("monet", ["fast", "paper"])
def test_a_real_model_with_no_sample_exports_and_its_bundle_imagines_what_keras_does(tmp_path, monet):
    model = oat_tf.OAT.from_preset("debug", Toy().spec, monet=monet)
    with pytest.warns(UserWarning, match="synthetic"):
        out = oat_export.export(model, tmp_path / "bundle")
    world, sample = WorldModel(out), np.load(out / "sample.npz")
    assert read_manifest(out)["sample"] == "synthetic" and selftest(world, out)["passed"]
    frames, actions, seen = sample["frames"], sample["actions"], model.settings.encode_steps
    assert (stream(world, frames[:seen], actions)[-1].ids >= 0).any()
    expected, future = model({"frames": frames[None], "actions": actions[None]}), world.imagine(actions[seen - 1 :])
    np.testing.assert_allclose(future.slots, expected["slots"][0, seen:, 1:], atol=1e-3)
    picture = world.decode(future)
    np.testing.assert_allclose(picture.frames, 255 * expected["pixels"][0, seen:], atol=1)
    np.testing.assert_array_equal(picture.labels, expected["labels"][0, seen:])


def test_a_users_files_are_never_replaced(bundle):
    (bundle / "notes.txt").write_text("mine")
    for out, cause in ((bundle, "notes.txt"), (bundle.parent, "not an intact bundle")):
        with pytest.raises(OatError, match=cause):
            oat_export.export(Toy(), out)
    assert (bundle / "notes.txt").read_text() == "mine"


def test_an_episode_of_the_wrong_action_width_is_refused(tmp_path):
    with pytest.raises(OatError, match=r"width 2.*width 7"):
        oat_export.export(Toy("joints"), tmp_path / "bundle", episode=Toy().sample)


def test_a_state_is_refused_by_a_model_with_other_weights(world):
    other = Toy()
    other.reach.assign(9)
    world.observe(draw(red=(4, 4)))
    with pytest.raises(OatError, match="other weights"):
        oat_export.live(other).restore(world.state)


def test_free_slots_are_unrolled_if_the_model_reads_them():
    class Counting(Toy):
        def step(self, state, action):
            return super().step(state, action + tf.cast(tf.shape(state)[1], tf.float32))

    world = oat_export.live(Counting())
    red = slot_at(world.observe(draw(red=(4, 4))), (4, 4))
    np.testing.assert_allclose(world.imagine([(5, 5)]).centroids[0, red], camera_pixel((9, 9)), atol=1e-4)


@pytest.mark.parametrize(
    ("control", "last", "goal"), [("relative", [0, 0], (22, 26)), ("joints", [0] * 7, (27, 20))], ids=str
)
def test_plans_in_velocities_and_in_six_joints_with_a_gripper(control, last, goal):
    world = oat_export.live(Toy(control))
    green = slot_at(world.observe(draw(red=(16, 16), green=(22, 16))), (22, 16))
    taken, rest = [last], None
    world.observe(None, last)
    for step in range(25):
        plan = world.plan(draw(green=goal), warm_start=rest, seed=step)
        objects, rest = world.observe(None, plan.actions[0]), plan.actions[1:]
        taken.append(plan.actions[0])
    assert np.linalg.norm(world.spec.geometry.to_model(objects.centroids[green]) - goal) < 1.5
    assert (np.abs(np.diff(taken, axis=0)) <= np.add(world.spec.actions.change_limit, 1e-5)).all()
    assert control != "joints" or set(np.array(taken)[:, 6]) == {0, 1}
