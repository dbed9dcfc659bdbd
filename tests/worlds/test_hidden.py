import numpy as np
import pytest

from oat_data.worlds import hidden_trials
from oat_data.worlds.hidden import runs


@pytest.fixture(scope="module")
def trials():
    return list(hidden_trials(4, seed=1))


def centroid(mask):
    return np.argwhere(mask).mean(0)[::-1]


def test_the_object_shows_no_pixel_for_51_steps_and_is_seen_before_and_after(trials):
    for trial in trials:
        shown = (trial.episode.masks == trial.object_id).sum((1, 2))
        assert len(trial.hidden) >= 51
        assert not shown[trial.hidden].any()
        assert shown[:4].min() >= 30 and shown[-4:].min() >= 30
        assert len(trial.episode.actions) + 1 == len(trial.episode.frames) == len(trial.positions)


def test_half_are_pushed_while_hidden_and_the_masks_agree(trials):
    assert [trial.pushed for trial in trials] == [False, True] * 2
    for trial in trials:
        first, last = (centroid(mask == trial.object_id) for mask in trial.episode.masks[[0, -1]])
        np.testing.assert_allclose([first, last], trial.positions[[0, -1]], atol=1)
        unseen = np.linalg.norm(trial.positions[trial.hidden[-1]] - trial.positions[trial.hidden[0]])
        seen = np.linalg.norm(last - first)
        assert min(unseen, seen) >= 6 if trial.pushed else max(unseen, seen) < 1.5


def test_the_time_hidden_can_be_chosen():
    assert 25 <= len(next(hidden_trials(1, steps=25)).hidden) < 45


def test_a_seed_fixes_the_trials(trials):
    again, other = next(hidden_trials(1, seed=1)), next(hidden_trials(1, seed=2))
    np.testing.assert_array_equal(again.episode.frames, trials[0].episode.frames)
    assert not np.array_equal(other.episode.frames[0], again.episode.frames[0])


def test_runs():
    assert runs(np.array([1, 1, 0, 0, 1, 0, 1], bool)) == [range(2), range(4, 5), range(6, 7)]
    assert runs(np.zeros(3, bool)) == []
