import numpy as np
import pytest

from benchmarks.worlds import survey_room
from oat_data.worlds import room
from oat_data.worlds.look import COLOURS
from oat_data.worlds.shapes import SHAPES


def test_the_catalogue_is_the_papers():
    assert (len(set(SHAPES.values())), len(set(COLOURS.values())), len(room.SIZES)) == (34, 10, 3)


def test_the_smallest_object_covers_12_pixels_from_across_the_largest_room():
    for shape in SHAPES:
        for angle in (0, 0.8, np.pi / 2):
            item = room.Furnishing(shape, "red", min(room.SIZES), np.array([5.2, 0]), angle)
            scene, data = room.build(np.random.default_rng(0), [item], half_side=6)
            assert np.count_nonzero(scene.render(data, room.eye(np.zeros(3)), (64, 64))[1]) >= 12, (shape, angle)


def test_objects_stand_inside_the_walls_and_clear_of_each_other_and_of_the_agent():
    counts = []
    for seed in range(60):
        rng = np.random.default_rng(seed)
        path = room.random_walk(rng, 20)[0][:, :2]
        items, half_side = room.random_furnishings(rng, path)
        spots, sizes = np.array([item.spot for item in items]), np.array([item.size for item in items])
        gaps = np.linalg.norm(spots[:, None] - spots, axis=-1) - (sizes[:, None] + sizes) / 2
        assert gaps[np.triu_indices(len(items), 1)].min() > 0
        assert np.linalg.norm(spots[:, None] - path, axis=-1).min() > 0.8
        assert (np.abs(spots).max(1) + sizes / 2 < half_side).all()
        counts.append(len(items))
    assert 10 <= min(counts) <= 13 and 42 <= max(counts) <= 45


def test_an_action_turns_and_then_walks_and_a_long_walk_stays_in_the_room():
    poses, actions = room.random_walk(np.random.default_rng(0), 2000)
    headings = poses[0, 2] + np.cumsum(actions[:, 1], dtype=float)
    ends = poses[0, 0] + 1j * poses[0, 1] + np.cumsum(actions[:, 0] * np.exp(1j * headings))
    np.testing.assert_allclose(poses[1:], np.stack([ends.real, ends.imag, headings], 1), atol=1e-6)
    assert np.abs(ends).max() < 1.5


def test_turning_left_moves_an_object_to_the_right():
    ball = room.Furnishing("ball", "red", 0.5, np.array([2.5, 0]), 0)
    scene, data = room.build(np.random.default_rng(0), [ball], half_side=4)
    columns = [np.nonzero(scene.render(data, room.eye(np.array([0, 0, turn])), (64, 64))[1])[1] for turn in (0, 0.2)]
    assert columns[0].mean() == pytest.approx(31.5, abs=0.1)
    assert columns[1].mean() > 40


def test_objects_leave_the_view_and_come_back():
    facts = survey_room(20)
    assert facts["episodes_in_which_an_object_returns"] > 0.7
    assert facts["in_view_median"] >= 3
