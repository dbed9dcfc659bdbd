import numpy as np
import pytest

from benchmarks.worlds import survey_tabletop
from oat_data.worlds import OBJECT_IDS, Tabletop, policy, table
from oat_runtime.errors import OatError


def centroid(mask):
    return np.argwhere(mask).mean(0)[::-1]


def random_actions(world, count, seed=0):
    return np.random.default_rng(seed).uniform(world.action_low, world.action_high, (count, len(world.action_low)))


@pytest.mark.parametrize("target", [(0.1, -0.1), (-0.24, -0.26), (0.24, 0.26), (-0.24, 0.0)])
def test_the_fingertip_reaches_its_target_at_a_limited_speed(target):
    world = Tabletop()
    path = [world.tip]
    for _ in range(20):
        world.advance(target)
        path.append(world.tip)
    np.testing.assert_allclose(path[-1], target, atol=0.002)
    assert np.linalg.norm(np.diff(path, axis=0), axis=1).max() < 0.043


@pytest.mark.parametrize("control", ["tip", "joints"])
def test_nothing_moves_at_rest(control):
    world = Tabletop(control)
    objects, tip = world.positions(), world.tip_pixel()
    for _ in range(20):
        world.advance(world.rest_action)
    np.testing.assert_allclose(world.positions(), objects, atol=0.05)
    np.testing.assert_allclose(world.tip_pixel(), tip, atol=0.05)


@pytest.mark.parametrize("joint", range(6))
def test_each_joint_shows_in_the_picture(joint):
    world = Tabletop("joints")
    before = world.render()[1]
    action = world.rest_action
    action[joint] += 0.4
    for _ in range(3):
        world.advance(action)
    assert np.count_nonzero(world.render()[1] != before) > 10


def test_the_finger_pushes_an_object_ahead_of_it():
    world = Tabletop()
    start = world.tip
    for index, spot in enumerate([(start[0] + 0.08, start[1]), (0, 0.6), (0, -0.6)]):
        world.place(index, world.camera.project(np.array([*spot, table.OBJECT_HEIGHT / 2]), world.size))
    for step in range(1, 7):
        world.advance(start + np.array([0.012 * step, 0]))
    assert world.objects[0, 0] > start[0] + 0.1
    np.testing.assert_allclose(world.objects[1:], [(0, 0.6), (0, -0.6)], atol=1e-3)


@pytest.mark.parametrize("size", [(64, 64), (48, 80), (160, 120)])
def test_true_positions_are_the_centres_of_the_masks(size):
    world = Tabletop()
    for seed in range(4):
        world.reset(seed)
        frame, mask = world.render(size)
        assert frame.shape == (*size, 3) and mask.shape == size
        for index, id_ in enumerate(OBJECT_IDS):
            outline = world.outline(index, size)
            assert outline[mask == id_].all() and (mask[outline] > 0).all()
            np.testing.assert_allclose(centroid(outline), world.positions(size)[index], atol=min(size) / 64)


def test_a_sliver_that_the_mask_misses_still_counts_as_shown():
    world, slivers = Tabletop(), 0
    model = world.get_state().scene.model
    paint = model.geom_rgba[np.flatnonzero(model.geom_user[:, 0] == 2)[0]]
    for offset in np.arange(0, 6, 0.1):  # out from behind the hand
        world.place(0, world.tip_pixel() + np.array([offset, -4.5]))
        paint[:3] = 1, 0, 0
        frame, mask, shown = world.view()
        paint[:3] = 0, 1, 0
        assert shown[2] == (world.render()[0] != frame).any()
        slivers += shown[2] and 2 not in mask
    assert slivers > 0


def test_a_goal_frame_leaves_the_world_alone():
    world = Tabletop()
    before = world.render()[0]
    goal = world.copy()
    goal.place(1, (50, 54))
    np.testing.assert_allclose(goal.positions()[1], (50, 54), atol=0.05)
    np.testing.assert_allclose(centroid(goal.render()[1] == 3), (50, 54), atol=1)
    np.testing.assert_array_equal(world.render()[0], before)


@pytest.mark.parametrize("control", ["tip", "joints"])
def test_a_restored_state_replays_exactly(control):
    world, rng = Tabletop(control), np.random.default_rng(0)
    script = policy.actions(world, policy.play(world, rng), rng)
    for _ in range(12):
        world.advance(next(script))
    state, twin, start = world.get_state(), world.copy(), world.objects
    actions, frames = zip(*((action := next(script), world.step(action)) for _ in range(25)), strict=True)
    assert np.abs(world.objects - start).max() > 0.02
    world.set_state(state)
    np.testing.assert_array_equal([world.step(action) for action in actions], frames)
    world.reset(5)
    world.set_state(state)
    np.testing.assert_array_equal([world.step(action) for action in actions], frames)
    np.testing.assert_array_equal([twin.step(action) for action in actions], frames)


@pytest.mark.parametrize("control", ["tip", "joints"])
def test_wild_actions_keep_the_physics_sane(control):
    world = Tabletop(control)
    for seed in range(4):
        world.reset(seed)
        for action in np.repeat(random_actions(world, 25, seed), 4, axis=0):
            world.advance(action)
        assert world.get_state().physics[0] == pytest.approx(10)  # MuJoCo restarts its clock when it diverges
        assert np.abs(world.objects).max() < 2


def test_a_camera_shift_moves_the_picture_by_that_share():
    shift = Tabletop(camera_shift=0.02).positions() - Tabletop().positions()
    np.testing.assert_allclose(shift, [(-0.02 * 64, 0)] * 3, atol=0.15)


@pytest.mark.parametrize("change", [0.2, -0.2])
def test_a_light_change_scales_the_picture(change):
    frame, mask = Tabletop().render()
    changed, same_mask = Tabletop(light_change=change).render()
    np.testing.assert_array_equal(mask, same_mask)
    assert np.median(changed / np.maximum(frame, 1)) == pytest.approx(1 + change, abs=0.01)


def test_light_and_table_vary_and_objects_sometimes_share_a_colour():
    world, grounds, shared = Tabletop(), [], 0
    for seed in range(30):
        grounds.append(world.reset(seed)[-4:].mean())
        model = world.get_state().scene.model
        shared += len(np.unique(model.geom_rgba[model.geom_user[:, 0] > 1], axis=0)) < 3
    assert max(grounds) / min(grounds) > 1.15
    assert 3 <= shared <= 18


@pytest.mark.parametrize("control", ["tip", "joints"])
def test_the_policy_pushes_and_hides_often(control):
    facts = survey_tabletop(12, control=control)
    assert facts["object_pixels_least"] >= 12
    assert facts["an_object_moves"] > 0.3
    assert facts["an_object_is_hidden"] > 0.1
    assert facts["a_hidden_object_moves"] > 0.03
    assert facts["longest_hidden"] >= 10
    assert facts["an_object_is_out_of_frame"] < 0.05


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda world: world.step([0.0] * 6), "takes 2 finite numbers"),
        (lambda world: world.step([0.0, np.nan]), "takes 2 finite numbers"),
        (lambda world: world.place(3, (5, 5)), "no object 3"),
        (lambda world: world.place(0, (np.nan, 5)), "two finite numbers"),
        (lambda world: world.render((0, 64)), "height and a width"),
        (lambda world: world.set_state(Tabletop("joints").get_state()), "tip control"),
    ],
)
def test_bad_input_names_its_cause_and_changes_nothing(call, cause):
    world = Tabletop()
    before = world.get_state().physics
    with pytest.raises(OatError, match=cause):
        call(world)
    np.testing.assert_array_equal(world.get_state().physics, before)
