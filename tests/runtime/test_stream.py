"""Observing, imagining and drawing, against the toy's plain geometry."""

import copy
import threading
import warnings

import numpy as np
import pytest

from oat_runtime import ActionRangeWarning, OatError, WorldModel
from oat_runtime.assignment import assign
from oat_runtime.drawing import PALETTE
from oat_runtime.tracking import _labels
from tests.runtime.discs import BUNDLE, camera_pixel, draw, on_camera, slot_at

START = draw(red=(4, 16), green=(12, 16))
RIGHT = np.array([(x, 16) for x in range(5, 13)], np.float32)


def test_centroids_are_in_uncropped_camera_pixels(world):
    frame = on_camera(START)
    objects = world.observe(frame)
    rows, columns = np.nonzero((frame == (0, 255, 0)).all(-1))
    assert sorted(objects.ids) == [-1, 0, 1]
    np.testing.assert_array_equal(objects.visible, objects.ids >= 0)
    np.testing.assert_allclose(objects.centroids[slot_at(objects, (12, 16))], (columns.mean(), rows.mean()))
    assert objects.labels[16, 12] == slot_at(objects, (12, 16)) + 1 and objects.labels[0, 0] == 0
    assert objects.nearest((45, 30)) == objects.ids[slot_at(objects, (12, 16))]


def test_bgr_frames_give_the_same_objects_and_get_a_bgr_overlay(world):
    opencv, frame = WorldModel(BUNDLE, bgr=True), on_camera(START)
    np.testing.assert_array_equal(opencv.observe(frame[..., ::-1]).slots, world.observe(frame).slots)
    np.testing.assert_array_equal(opencv.overlay(frame[..., ::-1]), world.overlay(frame)[..., ::-1])


def test_a_hidden_object_keeps_its_id_and_is_pushed_meanwhile(world):
    first = world.observe(START)
    green = slot_at(first, (12, 16))
    for action in RIGHT:
        hidden = world.observe(draw(red=action), action)
    assert not hidden.visible[green] and slot_at(hidden, (17, 16)) == green
    again = world.observe(draw(red=(12, 16), green=(17, 16)), (12, 16))
    assert again.visible[green]
    np.testing.assert_array_equal(again.ids, first.ids)


def test_ids_are_not_reused_before_reset(world):
    world.observe(draw(red=(4, 4), green=(12, 16), blue=(24, 24)))
    objects = world.observe(draw(red=(4, 4), green=(12, 16), cyan=(24, 6)), (4, 4))
    assert objects.ids[slot_at(objects, (24, 6))] == 3
    world.reset()
    assert world.observe(draw(cyan=(24, 6))).ids.max() == 0


def test_more_objects_than_slots_fill_the_memory(world):
    objects = world.observe(draw(red=(4, 4), green=(12, 16), blue=(24, 24), cyan=(24, 6)))
    assert sorted(objects.ids) == [0, 1, 2]


def test_an_empty_scene_can_be_imagined_and_drawn(world):
    world = world.with_settings(world.settings.without_camera_checks())
    assert (world.observe(draw()).ids == -1).all()
    assert not world.decode(world.imagine(RIGHT)).frames.any()


def test_dropped_frames_coast_as_imagined(world):
    world.observe(START)
    future = world.imagine(RIGHT)
    for step, action in enumerate(RIGHT):
        objects = world.observe(None, action)
        np.testing.assert_allclose(objects.slots, future.slots[step], atol=1e-5)
    assert objects.labels is None


def test_surprise_is_the_distance_from_the_prediction_in_camera_pixels(world):
    world.observe(START)
    objects = world.observe(draw(red=(5, 16), green=(15, 20), blue=(24, 6)), (5, 16))
    surprise = [objects.surprise[slot_at(objects, point)] for point in ((5, 16), (15, 20), (24, 6))]
    np.testing.assert_allclose(surprise, [0, 10, 0], atol=1e-3)


def test_step_i_follows_action_i_and_decodes_to_that_scene(world):
    objects = world.observe(START)
    future = world.imagine(RIGHT)
    np.testing.assert_allclose(future.centroids[:, slot_at(objects, (4, 16))], camera_pixel(RIGHT), atol=1e-3)
    picture = world.decode(future)
    np.testing.assert_array_equal(picture.frames[-1], draw(red=(12, 16), green=(17, 16)))
    assert picture.labels[-1, 16, 17] == slot_at(objects, (12, 16)) + 1
    assert world.state.objects is objects


@pytest.mark.parametrize("threads", [1, 3])
def test_a_batch_equals_its_candidates_one_by_one(threads):
    world = WorldModel(BUNDLE, threads=threads)
    world.observe(START)
    actions = np.random.default_rng(0).uniform(8, 20, (201, 3, 2))
    together = world.imagine(actions)
    assert together.ids.shape == together.visible.shape == (201, 3, 3)
    np.testing.assert_allclose(together.slots, [world.imagine(one).slots for one in actions], atol=1e-4)


@pytest.mark.parametrize(
    ("frame", "action", "cause"),
    [
        (START / 255, (5, 16), "uint8.*float64"),
        (START[1:], (5, 16), r"\(64, 96, 3\).*\(31, 32, 3\)"),
        (START[..., 0], (5, 16), "shape"),
        (START.transpose(2, 0, 1), (5, 16), "shape"),
        (START, (5, np.nan), "NaN"),
        (None, (np.inf, 5), "infinity"),
        (START, (5, 16, 0), "width 3.*width 2"),
        (START, [(5, 16)], r"\[A\]"),
        (START, ("5", "16"), "real numbers"),
        (START, None, "needs the action"),
    ],
)
def test_bad_input_raises_and_leaves_the_state(world, frame, action, cause):
    world.observe(START)
    before = world.state
    with pytest.raises(OatError, match=cause):
        world.observe(frame, action)
    assert world.state is before


@pytest.mark.parametrize("graph", ["unroll", "align", "merge"])
def test_a_tick_in_which_the_model_gives_nan_is_dropped(world, graph):
    class Faulty:
        def run(self, name, **inputs):
            outputs = world.backend.run(name, **inputs)
            return {key: value * np.nan for key, value in outputs.items()} if name == graph else outputs

    world.observe(START)
    faulty = WorldModel.from_backend(world.description, Faulty())
    faulty.restore(world.state)
    with pytest.raises(OatError, match="NaN or infinity"):
        faulty.observe(START, (5, 16))
    assert faulty.state is world.state


def test_nothing_comes_before_the_first_frame(world):
    for call in (lambda: world.imagine(RIGHT), lambda: world.plan(START), lambda: world.overlay(START)):
        with pytest.raises(OatError, match="observe"):
            call()
    for frame, action in ((START, (5, 16)), (None, None)):
        with pytest.raises(OatError, match="first call"):
            world.observe(frame, action)


def test_only_actions_far_outside_the_recordings_warn(world):
    world.observe(START)
    with warnings.catch_warnings():
        warnings.simplefilter("error", ActionRangeWarning)
        world.observe(START, (33, -2))
    with pytest.warns(ActionRangeWarning, match="dimension 1 .* 0 to 31") as caught:
        world.observe(START, (5, 160))
        world.imagine([(5, 160)])
    assert [warning.filename for warning in caught if warning.category is ActionRangeWarning] == [__file__] * 2


def test_state_is_copied_and_restored(world):
    action = np.array((8, 16), np.float32)
    world.observe(START)
    world.observe(None, action)
    saved, twin = copy.deepcopy(world.state), world.copy()
    action[:] = 0  # a robot reuses its buffers
    expected = world.observe(None, (10, 16))
    world.observe(draw(blue=(3, 3)), (20, 20))
    world.restore(saved)
    for stream in (world, twin):
        assert stream.state.action.tolist() == [8, 16]
        np.testing.assert_array_equal(stream.observe(None, (10, 16)).slots, expected.slots)
    with pytest.raises(ValueError, match="read-only"):
        expected.slots[0] = 1


def test_a_second_thread_imagines_from_whole_ticks(world):
    """The two discs move together, so a future made of two different ticks would show them apart."""
    objects = world.observe(draw(green=(4, 6), blue=(4, 26)))
    green, blue = slot_at(objects, (4, 6)), slot_at(objects, (4, 26))
    places = []

    def imagine():
        places.extend(world.imagine([(16, 16)]).centroids[0, [green, blue], 0] for _ in range(300))

    thread = threading.Thread(target=imagine)
    thread.start()
    while thread.is_alive():
        x = 4 + len(places) % 23
        world.observe(draw(green=(x, 6), blue=(x, 26)), (16, 16))
    assert len(places) == 300
    np.testing.assert_allclose(*np.transpose(places))


def test_overlay_draws_each_object_and_its_path_on_a_copy(world):
    frame = on_camera(START)
    objects = world.observe(frame)
    drawn = world.overlay(frame, world.imagine([(4, y) for y in range(17, 29)]))
    np.testing.assert_array_equal(frame, on_camera(START))
    for start, point in (((12, 16), (12, 16)), ((4, 16), (4, 26))):
        x, y = np.rint(camera_pixel(point)).astype(int)
        np.testing.assert_array_equal(drawn[y, x], PALETTE[objects.ids[slot_at(objects, start)]])


def test_actions_convert_to_and_from_the_cameras_rate(world):
    assert (world.stride, world.step_seconds) == (2, 0.1)
    assert world.combine_actions([(1, 2), (3, 4)]).tolist() == [3, 4]
    assert world.split_action((3, 4)).tolist() == [[3, 4], [3, 4]]
    with pytest.raises(OatError, match="stride"):
        world.combine_actions([(1, 2)] * 3)


def test_assignment_is_optimal_and_leaves_out_absent_detections():
    scores = np.array([[5, 4, 9], [4, 0, 9], [0, 0, 9]], np.float32)
    assert assign(scores, np.array([True, True, False])).tolist() == [[0, 1, 0], [1, 0, 0], [0, 0, 0]]


def test_a_pixel_goes_to_the_first_of_its_largest_masks():
    masks, labels = np.random.default_rng(0).integers(0, 4, (5, 9, 7)).astype(np.float32), np.uint8([0, 4, 0, 2, 9])
    np.testing.assert_array_equal(_labels(masks, labels), labels[masks.argmax(0)])
