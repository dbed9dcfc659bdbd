"""The manual's listings and the examples' control loop, on the toy."""

import re
from pathlib import Path

import numpy as np

from benchmarks.planning.trials import compare
from examples import tabletop
from examples.control import Controller
from examples.film import film
from oat_runtime import WorldModel
from tests.runtime.discs import BUNDLE, draw, on_camera


class Discs:
    """The toy's world, written again without its graphs: the red disc pushes the green one."""

    def __init__(self):
        self.rest_action, self.green, self.goal = np.array((6.0, 16)), np.array((14.0, 16)), (22, 20)
        self.first_frame, self.goal_frame = self.step(self.rest_action), on_camera(draw(green=self.goal))
        self.wish, self.joints = {"goal_frame": self.goal_frame}, None

    def step(self, action):
        away = self.green - action
        self.green = self.green + away * max(5 / np.linalg.norm(away) - 1, 0)
        return on_camera(draw(red=action, green=self.green))

    def distance(self):
        return np.linalg.norm(self.green - self.goal)

    def solved(self):
        return self.distance() < 2


def test_the_controller_closes_the_loop_through_frames_and_beats_the_baselines(world):
    policies = ("planner", "random_actions", "standing_still")
    report = compare(world, [Discs] * 2, 50, stops=False)
    assert [report[policy]["solved_at_the_end"] for policy in policies] == [1, 0, 0]


def test_a_film_is_written(world, tmp_path):
    task = Discs()
    film(
        Controller(world, goal_frame=task.goal_frame),
        task.first_frame,
        task.step,
        task.goal_frame,
        3,
        tmp_path / "a.gif",
    )
    assert (tmp_path / "a.gif").read_bytes().startswith(b"GIF")


def test_a_tabletop_task_is_seeded_unsolved_and_shows_its_goal(world):
    task, again = tabletop.Task(world, 0), tabletop.Task(world, 0)
    np.testing.assert_array_equal(task.goal_frame, again.goal_frame)
    assert task.distance() >= 10 and not task.solved()
    task.table.place(task.index, task.goal, tabletop.SIZE)
    assert task.solved()
    np.testing.assert_array_equal(task.table.render()[0], task.goal_frame)


def test_the_deployment_page_runs(bundle, monkeypatch):
    page = (Path(__file__).parents[2] / "docs" / "deployment.md").read_text(encoding="utf-8")
    monkeypatch.chdir(bundle.rename(bundle.parent / "bundle").parent)
    names = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), names)
    assert names["plan"].actions.shape[1] == WorldModel(BUNDLE).spec.action_width
