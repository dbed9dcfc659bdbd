"""Timing, geometry, limits, and the messages for options that do not fit."""

import numpy as np
import pytest

from oat_data import Episode, limits
from oat_runtime.errors import OatError
from oat_runtime.spec import combine_actions
from tests.data.recordings import actions, assert_holds, episodes, frames, write_npz


@pytest.mark.parametrize(
    ("offset", "rows", "kept", "taken"),
    [
        (1, 6, slice(0, 6), slice(1, 6)),
        (1, 5, slice(0, 5), slice(1, 5)),
        (2, 6, slice(0, 5), slice(2, 6)),
        (-1, 6, slice(1, 6), slice(0, 4)),
        (-1, 5, slice(1, 6), slice(0, 4)),
    ],
)
def test_action_offset(convert, offset, rows, kept, taken):
    (episode,) = convert([Episode(frames(), actions()[:rows])], action_offset=offset).episodes()
    np.testing.assert_array_equal(episode.frames, frames()[kept])
    np.testing.assert_array_equal(episode.actions, actions()[taken])


def test_stride_combines_each_dimension_by_its_rule(convert):
    rows = np.tile([[1], [2], [6], [10], [20], [60], [99], [99]], 3)
    dataset = convert([Episode(frames(0, 8), rows)], stride=3, combine="last,sum,mean")
    (episode,) = dataset.episodes()
    np.testing.assert_array_equal(episode.frames, frames(0, 8)[[0, 3, 6]])
    assert episode.actions.tolist() == [[6, 9, 3], [60, 90, 30]]


def test_crop_then_average(convert):
    raw = np.random.default_rng(0).integers(0, 256, (3, 20, 30, 3), np.uint8)
    (episode,) = convert([Episode(raw, np.ones((2, 1)))], crop=(2, 5, 12, 16), size=(6, 4)).episodes()
    np.testing.assert_allclose(episode.frames, raw[:, 2:14, 5:21].reshape(3, 6, 2, 4, 4, 3).mean((2, 4)), atol=1)


def test_conversion_and_the_runtime_make_identical_tensors(source, convert):
    random = np.random.default_rng(0)
    raw, rows = random.integers(0, 256, (10, 45, 70, 3), np.uint8), random.normal(size=(9, 3))
    write_npz(source, 1, frames=lambda _: raw[..., ::-1], actions=lambda _: rows)
    dataset = convert(source, bgr=True, crop="3,7,40,55", size="12x16", stride=3, combine=["sum", "last", "mean"])
    (episode,), spec = dataset.episodes(), dataset.spec  # the spec has been through JSON, as a bundle's has
    np.testing.assert_array_equal(episode.frames, [spec.geometry.prepare_frame(frame) for frame in raw[::3]])
    np.testing.assert_array_equal(episode.actions, [combine_actions(part, spec.combine) for part in np.split(rows, 3)])


def test_keys_are_joined_in_the_order_given(source, convert):
    write_npz(source, actions=None, z=lambda index: actions(index)[:, 0], a=lambda index: actions(index)[:, 1:])
    with pytest.raises(OatError, match="--action from z, a"):
        convert(source)
    dataset = convert(source, action=["z", "a"])
    assert_holds(dataset)
    assert dataset.spec.action_names == ("z", "a")


def test_a_blank_camera_is_never_picked(source, convert):
    with pytest.raises(OatError, match="every camera is blank"):
        convert(write_npz(source, frames=lambda index: 0 * frames(index)))


def test_a_generator_may_reuse_its_arrays(convert):
    def reusing():
        pictures, rows = frames(), actions()
        for index in range(3):
            pictures[:], rows[:] = frames(index), actions(index)
            yield Episode(pictures, rows)

    assert_holds(convert(reusing(), workers=2))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"camera": "wrist"}, "'wrist'; choose --camera from frames"),
        ({"action": "torque"}, "'torque'; choose --action from actions"),
        ({"size": "48"}, "HEIGHTxWIDTH"),
        ({"size": (2000, 8)}, "limit of 1024"),
        ({"crop": (0, 0, 17, 8)}, "does not fit a 16x24 frame"),
        ({"stride": 0}, "at least 1"),
        ({"stride": 6}, "too few for one step at stride 6"),
        ({"combine": "max"}, "last, sum, mean"),
        ({"combine": "sum,sum,sum"}, "each of 2 dimensions"),
    ],
)
def test_an_option_that_does_not_fit(source, convert, options, cause):
    with pytest.raises(OatError, match=cause):
        convert(write_npz(source), **options)


def test_a_source_that_is_missing_or_unknown(source, convert):
    with pytest.raises(OatError, match="nowhere does not exist"):
        convert(source / "nowhere")
    (source / "run.dat").write_text("unknown")
    with pytest.raises(OatError, match=r"no format that OAT reads \(its files: run\.dat\)"):
        convert(source)


def test_an_action_of_the_wrong_width(convert):
    with pytest.raises(OatError, match="odd: its actions have 3 values where the others have 2"):
        convert([*episodes(), Episode(frames(), np.ones((5, 3)), name="odd")])


@pytest.mark.parametrize(
    ("length", "side", "width", "size", "cause"),
    [
        (2, limits.CAMERA_SIDE + 1, 1, None, "limit of 8192 pixels"),
        (limits.EPISODE_FRAMES + 1, 8, 1, None, "limit of 200000"),
        (2, 8, limits.ACTION_WIDTH + 1, None, "limit of 1024"),
        (400, 8, 1, (1024, 1024), "limit of 1 GiB"),
    ],
)
def test_limits(convert, length, side, width, size, cause):
    pictures = np.broadcast_to(np.arange(side, dtype=np.uint8)[:, None], (length, 8, side, 3))
    with pytest.raises(OatError, match=cause):
        convert([Episode(pictures, np.ones((length, width)))], size=size)


def test_a_long_film_with_few_actions_is_refused_before_its_end(convert):
    with pytest.raises(OatError, match="at least 1005 frames and only 5 actions"):
        convert([Episode(np.broadcast_to(frames()[0], (10**8, 16, 24, 3)), actions()[:5])])
