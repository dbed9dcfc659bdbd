"""The tests of cause and effect. Each fake here predicts every recording perfectly."""

import dataclasses
from types import SimpleNamespace

import numpy as np
import pytest

from oat_data.episode import Episode
from oat_tf.evaluation import evaluate
from tests.evaluation import fakes

SHORT = {"seen": 2, "horizon": 8, "windows": 6}


def marked(frames):
    """With a mark in the last row, which shows that the camera keeps still."""
    frames[..., -1, ::2, :] = 200
    return frames


def pushing(row, pushes=True):
    """The red square sets out along its own row, meets the green one at step 6, and pushes it on."""
    corners = np.array([[(2 * t, row), (max(16, 2 * t + 4), row) if pushes else (16, 19)] for t in range(11)])
    masks = fakes.draw(corners)
    return Episode(marked(fakes.COLOURS[masks]), corners[1:, 0].astype(np.float32), name=f"row {row}")


class Pusher(fakes.Oracle):
    """An action is where the red square goes."""

    spec = dataclasses.replace(fakes.SPEC, actions=dataclasses.replace(fakes.STATISTICS, low=(0, 0), high=(28, 20)))

    def observe(self, frame, action=None):
        return super().observe(np.where(frame == 200, fakes.COLOURS[0], frame), action)

    def decode(self, objects):
        picture = super().decode(objects)
        return SimpleNamespace(frames=marked(picture.frames), labels=picture.labels)

    def moves(self, actions):
        return np.array([(red, self.green(red, t)) for t, red in enumerate(actions)]) - self.corners

    def green(self, red, t):
        x, y = self.corners[1]
        return max(x, red[0] + 4) if abs(red[1] - y) < fakes.SIDE else x, y


class Magician(Pusher):
    """Has learned that the green square goes along once the red one is far enough to the right, in whatever row."""

    def green(self, red, t):
        return max(self.corners[1, 0], red[0] + 4), self.corners[1, 1]


class Clock(Pusher):
    """Has learned that the green square leaves a certain time after the red one was seen."""

    def green(self, red, t):
        return max(self.corners[1, 0], self.corners[0, 0] + 2 * (t + 1) + 4), self.corners[1, 1]


class Butcher(Pusher):
    """Gives the lower half of the red square a slot of its own."""

    def relabel(self, labels):
        return np.where((labels == 1) & (np.cumsum(labels == 1, -2) > 2), 3, labels)

    def describe(self, corners):
        objects = super().describe(corners)
        objects.ids, objects.centroids = np.append(objects.ids, 5), objects.centroids[..., [0, 1, 0], :]
        return objects


class TwoArmed(Magician):
    """The robot's slot also holds an idle arm, which lies along the green square's way."""

    def relabel(self, labels):
        labels = labels.copy()
        labels[..., int(self.corners[1, 1]) + fakes.SIDE, 16:] = 1
        return labels


def evaluated(world, episodes=None, robot_slot=None):
    world.description = SimpleNamespace(robot_slot=robot_slot)
    episodes = episodes or [pushing(row) for row in (0, 9, 18)]
    return evaluate(world, fakes.Recording(episodes, episodes[:1], world.spec), **SHORT)


def kinds(evaluation):
    return [warning.split(":")[0] for warning in evaluation.warnings]


@pytest.mark.parametrize("robot_slot", [None, 0])
@pytest.mark.parametrize(
    ("world", "shares", "faults"),
    [
        (Pusher, [1, 1, 1], []),
        (Magician, [0, 1, 1], ["objects move without contact"]),
        (TwoArmed, [0, 1, 1], ["objects move without contact"]),
        (Clock, [0, 0, 1], ["objects move without contact", "objects move by themselves"]),
        (Butcher, [1, 1, 0.5], ["the robot is not one slot"]),
    ],
)
def test_magic_and_a_robot_in_parts_are_found_out(world, shares, faults, robot_slot):
    evaluation = evaluated(world(), robot_slot=robot_slot)
    assert [test["share"] for test in evaluation.figures["causes"].values()] == shares
    assert kinds(evaluation) == faults and ("it works" in str(evaluation)) == (not faults)
    assert "objects stay when the robot keeps still" in str(evaluation)


def test_a_robot_slot_that_holds_something_else_fails():
    assert evaluated(Pusher(), robot_slot=1).figures["causes"]["robot_in_one_slot"]["share"] == 0


def test_an_object_that_is_really_pushed_is_no_case():
    evaluation = evaluated(Pusher(), [pushing(9)] * 3)
    assert evaluation.figures["causes"]["stay_when_missed"] == {"share": None, "cases": 0}
    assert "too few cases: whether objects stay when another episode's actions miss them" in str(evaluation)


def test_nothing_is_claimed_of_a_camera_that_moves():
    wall = np.random.default_rng(0).integers(0, 256, (24, 50, 3), np.uint8)
    panning = Episode(np.stack([wall[:, t : t + 32] for t in range(10)]), np.ones((9, 2), np.float32))
    evaluation = evaluate(fakes.Frozen(fakes.SPEC), fakes.Recording([panning]), **SHORT)
    assert evaluation.figures["camera_moves"] and evaluation.figures["causes"] is None


def test_the_pictures_show_the_windows_in_which_objects_move():
    episodes = [pushing(row, pushes=row in (3, 5, 6, 8)) for row in (1, 3, 4, 5, 6, 8)]
    names = [example.window.name.split(",")[0] for example in evaluated(Pusher(), episodes).examples]
    assert sorted(names) == [f"row {row}" for row in (3, 5, 6, 8)]
