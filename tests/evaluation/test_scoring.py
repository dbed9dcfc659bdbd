import dataclasses
import tracemalloc

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from oat_runtime.errors import OatError
from oat_runtime.spec import Geometry
from oat_tf.evaluation import diagnose, evaluate
from oat_tf.evaluation.windows import partners, spread
from tests.evaluation import fakes
from tests.evaluation.fakes import SPEC, Recording


def score(world, dataset=None, **settings):
    return evaluate(world, dataset or Recording(), **{"windows": 8} | settings).figures


def kinds(warnings):
    return [warning.split(":")[0] for warning in warnings]


def test_an_oracle_is_perfect():
    figures = score(fakes.Oracle())
    masks = figures["masks"]
    assert figures["warnings"] == []
    assert figures["error_share"] == 0
    assert figures["pixels"]["reconstruction"]["error"] == 0
    assert figures["pixels"]["prediction"]["ssim"] == pytest.approx(1)
    assert figures["pixels"]["shuffled_actions"]["error"] > 0.005
    assert figures["slots"] == {"in_use": 2, "in_use_at_last_step": 2, "switch_rate": 0}
    for name in "encoding_ari", "unroll_ari", "video_ari", "last_step_ari", "iou", "moved_iou":
        assert masks[name]["model"] == 1
        assert masks[name]["repeat"] < 1
    assert masks["moved_centroid_error"]["model"] == pytest.approx(0, abs=1e-5)
    assert masks["identity_switches"] == 0


def test_repeating_the_last_frame_scores_exactly_the_baseline():
    figures = score(fakes.Repeater())
    assert figures["pixels"]["prediction"] == figures["pixels"]["last_frame"]
    assert figures["pixels"]["reconstruction"]["error"] == 0
    for name in "unroll_ari", "video_ari", "last_step_ari", "iou", "moved_iou", "moved_centroid_error":
        assert figures["masks"][name]["model"] == pytest.approx(figures["masks"][name]["repeat"])
    assert kinds(figures["warnings"]) == ["the actions are ignored", "no better than repeating the last frame"]


def test_errors_equal_a_direct_calculation():
    episode = fakes.wandering(0, length=19)
    dataset = Recording([episode])
    figures = score(fakes.Repeater(), dataset)
    last, future = episode.frames[3] / 255, episode.frames[4:] / 255
    mean = np.concatenate([other.frames for other in dataset.train]).mean(0) / 255
    blurs = [gaussian_filter(last, (sigma, sigma, 0)) for sigma in (1, 2, 4)]
    expected = {
        "last_frame": np.square(future - last).mean(),
        "mean_frame": np.square(future - mean).mean(),
        "blurred_last_frame": min(np.square(future - blurred).mean() for blurred in blurs),
    }
    assert {name: figures["pixels"][name]["error"] for name in expected} == pytest.approx(expected, rel=1e-3)
    assert figures["error_share"] == pytest.approx(expected["last_frame"] / min(expected.values()), rel=1e-3)
    # Every pixel that moves changes between the red and the floor.
    assert figures["pixels"]["prediction"]["moving_error"] == pytest.approx((210**2 + 10**2 + 10**2) / 3 / 255**2)


def test_a_model_that_beats_the_baselines_can_still_ignore_the_actions():
    paths = [[(x, 5 + (x + shift) // 8 % 2) for x in range(22)] for shift in range(4)]
    figures = score(fakes.Drifter(), Recording([fakes.episode(path) for path in paths]))
    assert figures["error_share"] < 0.5
    assert figures["shuffled_rise"] == 0
    assert kinds(figures["warnings"]) == ["the actions are ignored"]


def test_one_slot_is_found_out_though_its_pictures_are_perfect():
    figures = score(fakes.OneSlot())
    assert figures["error_share"] == 0
    assert figures["masks"]["encoding_ari"]["model"] == 0
    assert figures["masks"]["iou"]["model"] == 0.25  # a half for the square that gets the slot, and 0 for the other
    assert kinds(figures["warnings"]) == ["one slot holds everything"]


def test_swapping_slots_counts():
    figures = score(fakes.Swapper())
    assert figures["masks"]["encoding_ari"]["model"] < 0.01
    assert figures["masks"]["identity_switch_rate"] == figures["slots"]["switch_rate"] == 1
    assert kinds(figures["warnings"]) == ["the slots do not keep their objects"]


def test_slots_are_matched_to_objects_on_the_seen_frames_only():
    masks = score(fakes.LateSwapper())["masks"]
    assert masks["unroll_ari"]["model"] == 1
    assert masks["video_ari"]["model"] < 0.5
    assert masks["iou"]["model"] == 0


def test_only_objects_that_moved_count_as_moved():
    # Moving a 4×4 square by one pixel leaves an IoU of 12/20, and by two of 8/24.
    episodes = [fakes.episode([(5, 5)] * 18 + [(5 + pixels, 5)]) for pixels in (1, 2)]
    masks = score(fakes.Repeater(), Recording(episodes))["masks"]
    assert masks["moved_iou"] == pytest.approx({"model": 1 / 3, "repeat": 1 / 3, "count": 1})
    assert masks["moved_centroid_error"]["model"] == pytest.approx(2)
    assert masks["by_object"]["1"]["iou"]["model"] == pytest.approx((12 / 20 + 8 / 24) / 2)
    assert masks["by_object"]["2"]["iou"]["model"] == 1


def test_an_object_that_was_never_seen_counts_only_among_all_objects():
    entering = fakes.episode([(x, 5) for x in range(-8, 11)])
    masks = score(fakes.Drifter(), Recording([entering]))["masks"]
    assert list(masks["by_object"]) == ["2"]
    assert masks["unroll_ari_of_seen_objects"]["model"] == 1


def test_masks_change_no_other_figure():
    bare = Recording([dataclasses.replace(episode, masks=None) for episode in Recording().held_out])
    assert score(fakes.Drifter(), bare) == score(fakes.Drifter()) | {"masks": None}


def test_a_still_scene_is_not_called_a_success():
    figures = score(fakes.Oracle(), Recording([fakes.episode([(5, 5)] * 20)]))
    assert figures["warnings"] == ["nothing moves in these frames, so the prediction cannot be judged"]


def test_diagnose_checks_only_what_it_is_given():
    assert diagnose() == diagnose(error=1.0) == diagnose(slots_in_use=1, objects_in_view=1) == []
    assert kinds(diagnose(slots_in_use=0, objects_in_view=1)) == ["one slot holds everything"]
    assert "blur" in diagnose(error=0.8, repeat_error=1, baseline_error=0.7)[0]


def test_windows_are_spread_evenly_and_stay_inside_episodes():
    dataset = Recording([fakes.wandering(0, length) for length in (28, 5, 19, 27)])
    assert spread(dataset, "test", 4, 15, 100) == {0: list(range(10)), 2: [0], 3: list(range(9))}
    assert spread(dataset, "test", 4, 15, 4) == {0: [2, 7], 3: [1, 6]}


@pytest.mark.parametrize("count", [2, 3, 10, 101])
def test_no_window_lends_its_actions_to_itself(count):
    assert sorted(partners(count)) == list(range(count))
    assert not np.any(partners(count) == np.arange(count))


def test_memory_does_not_grow_with_the_frames_scored():
    dataset = Recording([fakes.wandering(0, 60)], train=[])
    peaks = []
    for windows in 1, 5, 25:
        tracemalloc.start()
        score(fakes.Oracle(), dataset, windows=windows)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] - peaks[1] < 5 * dataset.held_out[0].frames[:19].nbytes


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"horizon": 30}, "the longest in the test split has 24; use --horizon 20 or less"),
        ({"horizon": 0}, "--horizon must be at least 1"),
        ({"windows": -1}, "--windows must be at least 1"),
        ({"split": "dev"}, "no split 'dev'"),
        ({"dataset": Recording([])}, "the test split has no episodes"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(OatError, match=message):
        score(fakes.Oracle(), **settings)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"geometry": Geometry.unchanged((48, 48))}, "convert it with --size 24x32"),
        ({"actions": dataclasses.replace(SPEC.actions, mean=(0, 0, 0))}, "width 2 but the data set's have width 3"),
        ({"stride": 3}, "convert it with --stride 1"),
    ],
)
def test_a_data_set_that_does_not_fit_the_model_is_refused(change, message):
    with pytest.raises(OatError, match=message):
        score(fakes.Oracle(), Recording(spec=dataclasses.replace(SPEC, **change)))
