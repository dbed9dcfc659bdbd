"""The LeRobot loop, with a stand-in robot and, where `lerobot` is installed, with a subclass of its `Robot`."""

import dataclasses
import types

import numpy as np
import pytest

from oat_runtime import OatError, lerobot
from tests.ros.table import GOAL_FRAME, Table, respecified

pytestmark = pytest.mark.filterwarnings("ignore::oat_runtime.StreamWarning")
MOTORS, JOINTS, MOST_STEP = ("x.pos", "y.pos"), ("x.angle", "y.angle"), 0.8
GOAL = {"goal_frame": GOAL_FRAME, "time_budget": None, "seed": 0}


class StandIn:
    """Like a follower arm with `max_relative_target`, it clips a command and returns what it sent."""

    observation_features = property(lambda _: dict.fromkeys(JOINTS + MOTORS, float) | {"front": (64, 96, 3)})
    action_features = property(lambda _: dict.fromkeys(MOTORS, float))

    def __init__(self):
        self.table, self.asked, self.sent = Table(), [], []

    def get_observation(self):
        numbers = np.r_[self.table.hand / 10, self.table.hand].tolist()
        return dict(zip(JOINTS + MOTORS, numbers, strict=True)) | {"front": self.table.frame()}

    def send_action(self, action):
        self.asked.append(list(action.values()))
        sent = self.clip({name: (action[name], now) for name, now in zip(action, self.table.hand, strict=True)})
        self.sent.append(list(sent.values()))
        self.table.move(self.sent[-1])
        return sent

    def clip(self, moves):
        return {name: np.clip(goal, now - MOST_STEP, now + MOST_STEP) for name, (goal, now) in moves.items()}


def stand_in(folder):
    return StandIn(), {"camera_names": ("observation.images.front",), "action_names": MOTORS, "joint_names": JOINTS}


def real(folder):
    """Its names in the bundle are those that LeRobot's own code gives a recording."""
    pytest.importorskip("lerobot", reason="lerobot is not installed")
    from lerobot.robots import Robot, RobotConfig
    from lerobot.robots.utils import ensure_safe_goal_position
    from lerobot.utils.feature_utils import hw_to_dataset_features

    @dataclasses.dataclass(kw_only=True)
    class Config(RobotConfig):
        pass

    class Simulated(StandIn, Robot):
        name, is_connected, is_calibrated = "table", True, True
        connect = calibrate = configure = disconnect = lambda self: None

        def clip(self, moves):
            return ensure_safe_goal_position(moves, MOST_STEP)

    robot = Simulated()
    Robot.__init__(robot, Config(id="table", calibration_dir=folder))
    seen = hw_to_dataset_features(robot.observation_features, "observation")
    return robot, {
        "camera_names": tuple(key for key, feature in seen.items() if feature["dtype"] == "video"),
        "action_names": tuple(hw_to_dataset_features(robot.action_features, "action")["action"]["names"]),
        "joint_names": tuple(seen["observation.state"]["names"][:2]),
    }


@pytest.fixture(params=[stand_in, real])
def rig(request, toy, tmp_path, monkeypatch):
    clock = types.SimpleNamespace(now=0.0, monotonic=lambda: clock.now)
    clock.sleep = lambda seconds: setattr(clock, "now", clock.now + seconds)
    monkeypatch.setattr(lerobot, "time", clock)
    robot, names = request.param(tmp_path)
    return respecified(toy, **names), robot


def test_it_pushes_the_object_to_its_goal_and_observes_the_actions_before_clipping(rig):
    world, robot = rig
    actions = [world.state.action for _ in lerobot.drive(world, robot, 25, **GOAL)]
    assert len(actions) == 25 and robot.table.distance() < 2
    assert lerobot.time.now == pytest.approx(2.45)  # a command every 0.05 s
    np.testing.assert_array_equal(actions[1:], robot.asked[1:-2:2])
    assert not np.allclose(robot.asked[1::2], robot.sent[1::2], atol=0.1)


def test_it_observes_the_clipped_actions_of_a_robot_that_records_those(rig):
    world, robot = rig
    robot.record_sent_action = True
    actions = [world.state.action for _ in lerobot.drive(world, robot, 4, **GOAL)]
    np.testing.assert_allclose(actions[1:], robot.sent[1:-2:2], atol=1e-5)
    assert not np.allclose(actions[1:], robot.asked[1:-2:2], atol=0.1)


def late():
    raise TimeoutError("latest frame is too old")


@pytest.mark.parametrize(("frame", "cause"), [(lambda: 0 * GOAL_FRAME, "camera covered"), (late, "too old")])
def test_it_ends_at_the_first_trouble(rig, frame, cause):
    world, robot = rig
    steps = lerobot.drive(world, robot, 9, **GOAL)
    assert next(steps).sent
    robot.table.frame = frame
    (last,) = steps
    assert cause in last.trouble and len(robot.asked) == 2


def test_velocities_are_set_to_zero_when_the_loop_is_left(rig):
    world, robot = rig
    world = respecified(world, camera_names=world.spec.camera_names, combine=("last", "mean"))
    for _ in lerobot.drive(world, robot, 9, cost=lambda future, actions: -actions[:, 0, 1], seed=0):
        break
    assert robot.asked[1][1] > 0 and robot.asked[2:] == [[robot.asked[1][0], 0]]


def test_a_name_that_the_robot_lacks_is_refused_before_it_moves(rig):
    world, robot = rig
    with pytest.raises(OatError, match="needs the camera top, and the robot has front"):
        next(lerobot.drive(world, robot, 1, cameras=["top"], **GOAL))
    with pytest.raises(OatError, match=r"needs the action a, and the robot has x\.pos, y\.pos"):
        next(lerobot.drive(respecified(world, camera_names=("camera",), action_names=("a", "b")), robot, 1, **GOAL))
    assert not robot.asked
