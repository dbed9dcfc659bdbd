import dataclasses

import numpy as np
import pytest

from benchmarks.quality import hidden, pusht, scene
from benchmarks.quality.figure import Figure
from oat_data.worlds import HiddenTrial
from oat_tf.evaluation import evaluate
from tests.evaluation import fakes


class Forgetful(fakes.Oracle):
    """Gives the red square a new id halfway through."""

    def describe(self, corners):
        objects = super().describe(corners)
        objects.ids[0] += self.time > 10
        return objects


def trial(pushed):
    path = np.array([(5 + pushed * np.clip(t - 6, 0, 8), 5) for t in range(24)])
    episode = fakes.episode(path)
    masks = episode.masks.copy()
    masks[4:20][masks[4:20] == 1] = 0
    episode = dataclasses.replace(episode, frames=fakes.COLOURS[masks], masks=masks)
    return HiddenTrial(episode, 1, range(4, 20), pushed, path + 1.5)


@pytest.mark.parametrize(
    ("world", "same_id", "still", "pushed"),
    [(fakes.Oracle, 1, 1, 1), (fakes.Repeater, 1, 1, 0), (fakes.Drifter, 1, 0, 0), (Forgetful, 0, 1, 1)],
)
def test_hidden_trials(world, same_id, still, pushed):
    figures = {figure.name: figure for figure in hidden.measure(world(), [trial(False), trial(True)])[0]}
    assert figures["all: observing, same id afterwards"].value == same_id
    assert figures["still: imagining, within 3 pixels"].value == still
    assert figures["pushed: imagining, within 3 pixels"].value == pushed
    assert figures["all: imagining, within 3 pixels"].baseline == 0.5
    assert figures["all: imagining, drawn while hidden"].value == 1


def test_a_hidden_objects_slide_is_its_distance_from_the_truth():
    rollout = hidden.roll_out(fakes.Oracle(), trial(False).episode, hidden.SEEN)
    beside = [dict.fromkeys(rollout.followed[0], np.array([9.5, 10.5]))] * len(rollout.followed)
    assert hidden.slide(trial(False), dataclasses.replace(rollout, followed=beside)) == 5


def test_the_pushed_objects_iou_leaves_the_arm_out_and_weighs_by_count():
    rows = {"1": (1.0, 50), "2": (0.2, 1), "3": (0.6, 3), "4": (None, 0)}
    by_object = {name: {"moved_iou": {"model": iou, "repeat": 0, "count": n}} for name, (iou, n) in rows.items()}
    assert scene.pushed_iou({"masks": {"by_object": by_object}}, "tabletop").value == pytest.approx(0.5)


def test_push_t_colours():
    royal_blue, slate_grey, goal_green, white = (65, 105, 225), (143, 163, 184), (144, 238, 144), (255, 255, 255)
    frame = np.array([royal_blue, slate_grey, goal_green, white], np.uint8)
    assert pusht.colour_masks(frame).tolist() == [pusht.PUSHER, pusht.BLOCK, 0, 0]


def test_targets_are_met_by_an_oracle_and_missed_by_repeating():
    for world, met in (fakes.Oracle(), [True] * 2), (fakes.Repeater(), [False] * 2):
        scores = evaluate(world, fakes.Recording(), windows=6).figures
        assert [figure.met for figure in scene.figures(scores, "tabletop")[-2:]] == met
        assert [figure.met for figure in pusht.figures(scores, shipped=True)[2:4]] == met
    swapped = scene.figures(evaluate(fakes.LateSwapper(), fakes.Recording(), windows=2).figures, "tabletop")
    assert [figure.met for figure in swapped[:3]] == [True, True, False]
    assert Figure("not measured", None, must=0.5, lower_is_better=True).met is False
