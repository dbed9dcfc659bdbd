"""Joints, several cameras and time stamps, on the stored bundle of format 2."""

import json
import warnings

import numpy as np
import pytest

from oat_runtime import OatError, StreamWarning
from oat_runtime.cli import main
from tests.runtime.discs import ROBOT_BUNDLE, camera_pixel, draw, on_camera, slot_at

START, JOINTS = draw(red=(4, 16), green=(12, 16)), (0.4, 1.6)
RIGHT = np.array([(x, 16) for x in range(5, 9)], np.float32)


def test_the_robot_is_placed_by_its_joints_and_tells_what_it_will_hold(robot):
    objects = robot.observe(draw(green=(12, 16)), joints=JOINTS)
    green = slot_at(objects, (12, 16))
    assert slot_at(objects, (4, 16)) == 0 and not objects.held.any() and robot.driven_ids() == [objects.ids[0]]
    np.testing.assert_allclose(objects.joints, JOINTS)
    future = robot.imagine(RIGHT)
    np.testing.assert_allclose(future.joints, RIGHT / 10, atol=1e-5)
    assert np.argwhere(future.held).tolist() == [[2, green], [3, green]]
    many = robot.imagine([RIGHT] * 130)
    assert many.joints.shape == (130, 4, 2) and (many.held == future.held).all()
    coasting = robot.observe(None, (8, 16))
    np.testing.assert_allclose(coasting.joints, (0.8, 1.6), atol=1e-5)
    assert coasting.held[green] and robot.driven_ids() == objects.ids[[0, green]].tolist()


def test_a_model_without_joints_ignores_them(world):
    expected = world.copy().observe(START)
    objects = world.observe({"any name": START}, joints=[1, 2, 3], time=5)
    np.testing.assert_array_equal(objects.slots, expected.slots)
    future = world.imagine(RIGHT)
    assert objects.joints is future.joints is None
    assert objects.held.tolist() == [False] * 3 and future.held.tolist() == [[False] * 3] * 4


def test_cameras_are_found_by_name_and_the_first_may_come_alone(robot):
    frames, alone = {"/wrist/image": np.zeros((8, 8, 3), np.uint8), "front": on_camera(START)}, robot.copy()
    np.testing.assert_array_equal(robot.observe(frames, joints=JOINTS).slots, alone.observe(START, joints=JOINTS).slots)
    np.testing.assert_array_equal(robot.overlay(frames), alone.overlay(frames["front"]))
    assert robot.segment(frames, joints=JOINTS)[16, [4, 12]].tolist() == [1, 2]
    assert robot.observe({**frames, "front": None}, (5, 16)).labels is None


@pytest.mark.parametrize(
    ("frame", "others", "cause"),
    [
        (START, {}, r"2 joints \(x, y\): pass joints="),
        (START, {"joints": (1, 2, 3)}, "must be 2 numbers"),
        (START, {"joints": (1, np.nan)}, "NaN"),
        ({"top": START}, {"joints": JOINTS}, "camera 'front', only of 'top'"),
        (START, {"joints": JOINTS, "time": "now"}, "number of seconds"),
    ],
)
def test_a_missing_or_bad_stream_is_named_and_leaves_the_state(robot, frame, others, cause):
    robot.observe(START, joints=JOINTS)
    before = robot.state
    with pytest.raises(OatError, match=cause):
        robot.observe(frame, (5, 16), **others)
    assert robot.state is before


@pytest.mark.parametrize(("late", "cause"), [(0.3, "not 0.1 s apart"), (0.03, "not 0.1 s apart"), (-1, "no later")])
def test_frames_that_are_not_a_step_apart_warn(world, late, cause):
    epoch = 1.7e9
    with warnings.catch_warnings():
        warnings.simplefilter("error", StreamWarning)
        world.observe(START, time=epoch)
        world.observe(None, (4, 16))
        world.observe(START, (4, 16), time=epoch + 0.2)
        world.observe(START, (4, 16), time=epoch + 0.32)
    with pytest.warns(StreamWarning, match=cause):
        world.observe(START, (4, 16), time=epoch + 0.32 + late)


def test_the_robot_has_a_goal_only_if_its_joints_there_are_given(robot):
    green = slot_at(robot.observe(START, joints=JOINTS), (12, 16))
    ignored = {"ignore": [robot.state.objects.ids[green]], "last_action": (4, 16), "seed": 0}
    goal = draw(red=(4, 26), green=(12, 16))
    plan = robot.plan(goal, goal_joints=(0.4, 2.6), **ignored)
    assert np.linalg.norm(plan.future.centroids[-1, 0] - camera_pixel((4, 26))) < 3
    with pytest.raises(OatError, match="none of the tracked objects"):
        robot.plan(goal, **ignored)
    assert robot.plan(draw(green=(20, 16)), last_action=(4, 16), seed=0).distances[-1] < 1.5


@pytest.mark.parametrize("command", ["selftest", "bench --ticks 12 --plans 0", "unroll --out ."])
def test_the_commands_carry_the_samples_streams(command, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main([*command.split(), str(ROBOT_BUNDLE), "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert report.get("objects") == 3 or report["differences"]["imagined_joints"] < 1e-4
    if "pixel_error" in report:
        assert report["pixel_error"] == 0
        np.testing.assert_allclose(np.load("future.npz")["joints"][-1], (1.3, 1.6), atol=1e-5)


@pytest.mark.parametrize(("rows", "cause"), [(0, "no array 'joints'"), (9, "10 frames, but 'joints' has the shape")])
def test_an_episode_without_a_row_of_joints_for_each_frame_is_refused(rows, cause, tmp_path, capsys):
    arrays = dict(np.load(ROBOT_BUNDLE / "sample.npz"))
    joints = arrays.pop("joints")
    np.savez(tmp_path / "mine.npz", **arrays, **({"joints": joints[:rows]} if rows else {}))
    assert main(["unroll", str(ROBOT_BUNDLE), str(tmp_path / "mine.npz"), "--out", str(tmp_path)]) == 1
    assert cause in capsys.readouterr().err
