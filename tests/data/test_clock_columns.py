"""Times and counters among a table's columns or a file's arrays, and in the names of images."""

import json

import numpy as np
import pytest

from oat_data.readers import arrays, names
from oat_data.readers.loose import sequences, tables
from oat_runtime.errors import OatError
from tests.data.recordings import LOSSY, actions, assert_holds, frames, table, video, write_images

STEPS = np.arange(6)
NANOSECONDS = 1_741_944_659_700_000_000 + 100_000_000 * STEPS  # a minute ends among them
SECONDS, FRACTIONS = np.divmod(NANOSECONDS, 10**9)


def dates(form):
    return [moment.strftime(form) for moment in NANOSECONDS.astype("M8[ns]").astype("M8[us]").tolist()]


TENTHS = {
    "ROS 2": {"sec": SECONDS, "nanosec": FRACTIONS},
    "ROS 1": {"header.stamp.secs": SECONDS, "header.stamp.nsecs": FRACTIONS},
    "timeval": {"tv_sec": SECONDS, "tv_usec": FRACTIONS // 1000},
    "rostopic": {"%time": NANOSECONDS, "field.header.seq": STEPS + 7},
    "elapsed": {"elapsed": STEPS / 10},
    "camel case": {"elapsedMillis": STEPS * 100},
    "unit in brackets": {"Time (ms)": STEPS * 100, "dt": [0, 0.11, 0.09, 0.1, 0.12, 0.1]},
    "qualified": {"sim_time": STEPS / 10 + 3, "loop_count": STEPS},
    "Unix under any name": {"when": NANOSECONDS // 10**6},
    "hours and minutes": {
        "hour": [9] * 6,
        "minute": SECONDS // 60 % 60,
        "second": SECONDS % 60,
        "ms": FRACTIONS // 10**6,
    },
    "a day beside it": {"date": [20250314] * 6, "t": STEPS / 10},
    "ISO": {"timestamp": dates("%Y-%m-%dT%H:%M:%S.%fZ")},
    "ISO under any name": {"logged": dates("%Y-%m-%d %H:%M:%S.%f")},
    "day first": {"time": dates("%d.%m.%Y %H:%M:%S.%f")},
    "midnight": {
        "date": dates("%m/%d/%Y"),
        "time": [f"{'11:59:59' if t < 3 else '12:00:00'}.{(t + 7) % 10} {'PM' if t < 3 else 'AM'}" for t in STEPS],
    },
}


def save(path, columns, order=STEPS):
    columns = {key: np.array(values)[order].tolist() for key, values in columns.items()}
    rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    lines = [",".join(columns), *(",".join(map(str, row.values())) for row in rows)]
    texts = {".csv": "\n".join(lines), ".jsonl": "\n".join(map(json.dumps, rows)), ".json": json.dumps(columns)}
    path.write_text(texts[path.suffix])
    return path


def moves(suffix):
    return {"dx": actions()[:, 0], "dy": actions()[:, 1]} if suffix == ".csv" else {"action": actions()}


def assert_tenths(streams):
    np.testing.assert_array_equal(streams.signals["action"](), actions())
    stamps = streams.stamps["action"]()
    assert stamps.seconds
    np.testing.assert_allclose(np.diff(stamps.times), 0.1, atol=1e-5)


@pytest.mark.parametrize("name", TENTHS)
def test_a_clock_gives_seconds_and_stays_out_of_the_action(tmp_path, name):
    for suffix in (".csv", ".json", ".jsonl"):
        with tables.opened(save(tmp_path / f"actions{suffix}", moves(suffix) | TENTHS[name])) as streams:
            assert_tenths(streams)
            assert (streams.likely_actions, streams.not_numbers) == ((), ())


@pytest.mark.parametrize(
    "clock", [{"timestamps": NANOSECONDS}, {"obs/time": NANOSECONDS.astype("M8[ns]")}, TENTHS["ROS 2"], TENTHS["ISO"]]
)
def test_arrays_have_the_same_clocks(clock):
    streams = arrays.streams_of({"image": frames(), "action": actions()} | {k: np.array(v) for k, v in clock.items()})
    assert_tenths(streams)
    assert streams.stamps["image"] is streams.stamps["action"]


@pytest.mark.parametrize("name", ["s", "ns", "left_ticks", "vel_per_sec", "delta", "speed (m/s)", "action_t", "t_1"])
def test_an_action_with_a_name_like_a_clock_s_is_kept(tmp_path, name):
    with tables.opened(save(tmp_path / "a.csv", {name: [3, 9, 10, 40, 41, 70]})) as streams:
        assert (list(streams.labels["action"]), streams.stamps) == ([name], {})


@pytest.mark.parametrize(
    "column", [{"Laufzeit": STEPS / 10}, {"Zeit": STEPS[::-1]}, {"Tag": [20250314] * 6}, {"robot_id": [3] * 6}]
)
def test_a_clock_or_a_label_of_no_known_name_is_asked_about(tmp_path, column):
    with tables.opened(save(tmp_path / "a.csv", {"dx": [1, -1, 2, 0, 3, 1]} | column)) as streams:
        assert streams.likely_actions == ("dx",)


def test_unix_times_in_an_array_of_actions(tmp_path):
    np.save(tmp_path / "a.npy", np.column_stack([NANOSECONDS / 1e9, actions()]))
    with tables.opened(tmp_path / "a.npy") as streams:
        assert_tenths(streams)


@pytest.mark.parametrize("clock", [{"time": SECONDS}, {"timestamp": 45730.4 + STEPS / 864000}, {"time": STEPS * 33}])
def test_a_clock_that_is_too_coarse_or_has_no_unit_gives_no_rate(tmp_path, clock):
    with tables.opened(save(tmp_path / "a.csv", moves(".csv") | clock)) as streams:
        assert streams.labels["action"] == ["dx", "dy"]
        assert not any(stamps().seconds for stamps in streams.stamps.values())


@pytest.mark.parametrize("suffix", [".csv", ".json", ".jsonl"])
@pytest.mark.parametrize(("order", "cause"), [(STEPS[::-1], "goes backwards"), ([0, 1, 2, 4, 5], "jumps at")])
def test_rows_out_of_order_or_lost_are_refused(source, convert, suffix, order, cause):
    write_images(source, frames())
    save(source / f"actions{suffix}", moves(suffix) | TENTHS["ISO"], order)
    with pytest.raises(OatError, match=f"'timestamp' {cause}"):
        convert(source)


def test_streams_with_clocks_of_their_own_are_joined_by_time(source, convert):
    """The commands start two frames before the camera, and the joints are measured twice as often."""
    early = np.concatenate([np.ones((2, 2)), actions()])[:6]
    clocks = {"camera_times": STEPS / 10, "command_times": (STEPS - 2) / 10, "joint_times": np.arange(12) / 20}
    np.savez(source / "run", image=frames(), action=early, joints=np.arange(12.0), **clocks)
    episode = next(convert(source, joints="joints").episodes())
    np.testing.assert_array_equal(episode.actions, actions()[:4])
    np.testing.assert_array_equal(episode.joints.ravel(), [0, 2, 4, 6, 8])


@pytest.mark.parametrize("name", ["timestamps.csv", "timestamps.txt", "frame_times.npy"])
def test_a_file_of_times_belongs_to_the_frames(source, convert, name):
    (source / "camera.mp4").write_bytes(video(frames(), fps=30))
    (source / "log.csv").write_text(table(actions()))
    (np.save if name.endswith("npy") else np.savetxt)(source / name, NANOSECONDS / 1e9)
    dataset = convert(source)
    assert_holds(dataset, [0], LOSSY)
    np.testing.assert_allclose(np.diff(next(dataset.episodes()).times), 0.1, atol=1e-5)
    assert dataset.spec.step_seconds == pytest.approx(0.1)


UNEVEN = [divmod(1_741_944_659_820_000_000 + 66_666_667 * step, 10**9) for step in range(6)]


@pytest.mark.parametrize(
    "stems",
    [
        [f"{second}.{rest}" for second, rest in UNEVEN],
        [f"{second}.{rest // 1000}" for second, rest in UNEVEN],
        [f"left_{second}_{rest}" for second, rest in UNEVEN],
        [f"{second}-{rest // 10**6}_rgb" for second, rest in UNEVEN],
        [f"{second}{rest:09}" for second, rest in UNEVEN],
        [str(round(second + rest / 1e9, 2)) for second, rest in UNEVEN],
        [f"2025-03-14_09-{second // 60 % 60}-{second % 60:02}.{rest // 1000:06}" for second, rest in UNEVEN],
        [f"20250314_09{second // 60 % 60}{second % 60:02}_{rest // 10**6}" for second, rest in UNEVEN],
        [f"{step:04}_{second}.{rest}" for step, (second, rest) in enumerate(UNEVEN)],
    ],
    ids=lambda stems: stems[3],
)
def test_images_named_by_the_time(tmp_path, stems):
    (run,) = sequences.runs(sorted(f"{stem}.png" for stem in stems)).values()
    stamps = sequences.stamps([tmp_path / name for name in run])
    assert [stamps.place(at).rpartition(" ")[2] for at in range(6)] == [f"{stem}.png" for stem in stems]
    assert stamps.seconds
    np.testing.assert_allclose(np.diff(stamps.times), 1 / 15, atol=0.01)


@pytest.mark.parametrize(
    "sessions", [["1741944600"], ["1741944600", "1741944700"], ["20250314_093000", "20250314_093100"]]
)
def test_a_time_before_a_count_names_the_session(sessions):
    found = sequences.runs([f"{session}_{step}.png" for session in sessions for step in range(12)])
    assert {run: len(images) for run, images in found.items()} == {f"{session}_": 12 for session in sessions}


@pytest.mark.parametrize(
    ("keys", "joints"),
    [
        ("action observations/qpos observations/qvel observations/effort", "observations/qpos"),
        (
            "states next_obs/robot0_joint_pos obs/robot0_gripper_qpos obs/robot0_joint_pos obs/robot0_joint_pos_cos",
            "obs/robot0_joint_pos obs/robot0_gripper_qpos",
        ),
        ("obs/ee_pos obs/gripper_states obs/joint_states robot_states", "obs/joint_states obs/gripper_states"),
        (
            "action.joint_position state.gripper_position state.joint_position",
            "state.joint_position state.gripper_position",
        ),
        ("action keypoint state", "state"),
        ("q1 q2 vx", "q1 q2"),
        ("action reward", ""),
    ],
)
def test_the_joints_by_their_names(keys, joints):
    assert names.joints(keys.split()) == tuple(joints.split())
