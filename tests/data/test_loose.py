"""Videos and numbered images beside files of actions."""

import json

import numpy as np
import pytest

from oat_data.readers.loose import tables
from oat_data.readers.loose.pairing import pair
from oat_runtime.errors import OatError
from tests.data.recordings import LOSSY, actions, assert_holds, frames, made, table, video, write_images

CLEAN = table(actions())
TIMED = table(np.column_stack([np.arange(6) / 8, actions()]), "timestamp,dx,dy")


@pytest.mark.parametrize(
    ("clip", "sheet"),
    [
        ("run {}.MP4", "run {}.CSV"),
        ("ep{}/video.mp4", "ep{}/actions.csv"),
        ("videos/train/{}/0.mp4", "annotation/train/{}.csv"),
        ("videos/clip_{:03d}.mp4", "actions/actions_{}.csv"),
        ("episode_{}_front.mp4", "episode_{}_actions.csv"),
    ],
)
def test_videos_find_their_actions(source, convert, clip, sheet):
    for index in (1, 2, 10):
        made(source / clip.format(index)).write_bytes(video(frames(index)))
        made(source / sheet.format(index)).write_text(table(actions(index)))
    for litter in (".DS_Store", "._run 1.MP4", "__MACOSX/run 1.csv", "Thumbs.db"):
        made(source / litter).write_bytes(b"\0\5\26\7")
    dataset = convert(source)
    assert_holds(dataset, (1, 2, 10), LOSSY)
    assert (dataset.warnings, dataset.spec.step_seconds) == ([], 0.1)


def test_episodes_named_by_words(source, convert):
    for index, name in enumerate(["left", "middle", "right"]):
        (source / f"{name}.mp4").write_bytes(video(frames(index)))
        np.save(source / f"{name}.npy", actions(index)[:-1])
    assert_holds(convert(source), tolerance=LOSSY)


def test_a_video_without_actions_is_reported(source, convert):
    for index in range(2):
        (source / f"{index}.mp4").write_bytes(video(frames(index)))
    (source / "1.csv").write_text(table(actions(1)))
    dataset = convert(source)
    assert_holds(dataset, [1], LOSSY)
    assert "without actions: 0.mp4" in dataset.warnings[0]


@pytest.mark.parametrize("pattern", ["frame_{}.PNG", "images/{}.png", "{:04d}_cam0.bmp"])
def test_frame_10_comes_after_frame_2(source, convert, pattern):
    write_images(source, frames(0, 12), pattern)
    np.save(source / "actions.npy", actions(0, 12))
    np.testing.assert_array_equal(next(convert(source).episodes()).frames, frames(0, 12))


def test_a_missing_image_is_not_taken_for_t_actions(source, convert):
    write_images(source, frames())
    np.save(source / "actions.npy", actions()[:-1])
    (source / "frame_3.png").unlink()
    with pytest.raises(OatError, match=r"skip from frame_2\.png to frame_4\.png"):
        convert(source)


@pytest.fixture
def convert_table(source, convert):
    write_images(source, frames())

    def run(text, name="actions.csv", **options):
        (source / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return convert(source, **options)

    return run


SAVED = {
    "no header": table(actions(), ""),
    "T-1 rows": table(actions()[:-1]),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "byte-order mark": "\ufeff" + TIMED.replace("\n", "\r\n"),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n,\n"),
    "title": "Run 3, left arm; 10 Hz\n\n" + TIMED,
    "timestamp": TIMED,
    "dates": "time,dx,dy\n" + "".join(f"2024-03-15 10:00:0{t},{x},{y}\n" for t, (x, y) in enumerate(actions())),
    "index": table(np.column_stack([np.arange(6), actions()]), ",dx,dy"),
    "states too": table(np.column_stack([actions() + 9, actions()]), "x,y,action_x,action_y"),
    "Latin-1": CLEAN.replace("dx", "déplacement").encode("latin-1"),
}


@pytest.mark.parametrize("name", SAVED)
def test_csv_as_people_save_it(convert_table, name):
    assert_holds(convert_table(SAVED[name]), [0])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace("2.5", "n/a"), "line 4 has 'n/a' in column 'dx'"),
        (CLEAN.replace("2.5", ""), "line 4 has '' in column 'dx'"),
        (CLEAN.replace("2.5", "nan"), "dx is not finite at step 2"),
        (CLEAN.replace("2.5", '"2,500"'), "decimals or thousands"),
        (CLEAN.replace("2.5", '"2,500.5"'), "line 4 has '2,500.5' in column 'dx'"),
        (TIMED.replace("0.25,2.5", "0.0,2.5"), "goes backwards at line 4"),
        (TIMED.replace("0.25,2.5,-2.0\n", ""), "'timestamp' jumps at line 4"),
        (table(actions()[:3]), "6 frames and 3 actions"),
        (table(np.column_stack([actions(), np.ones(6)]), "dx,dy,reward"), "--action dx dy"),
        (TIMED.replace("timestamp", "Zeit"), r"may be a clock.*\(Zeit\).*--action dx dy"),
        (CLEAN.encode("utf-16"), "UTF-8"),
        ("dx,dy\n", "no rows"),
    ],
)
def test_a_doubtful_csv_is_refused_with_the_cause(convert_table, text, cause):
    with pytest.raises(OatError, match=cause):
        convert_table(text)


@pytest.mark.parametrize(
    ("name", "text", "key", "expected"),
    [
        ("timestamps.csv", "0,25 0,5 0,75 1,0", "timestamp", [[0.25], [0.5], [0.75], [1]]),
        ("frame_times.txt", "0 0,5 1 1,5", "timestamp", [[0], [0.5], [1], [1.5]]),
        ("actions.csv", "0,25 -0,05 1 0,5", "action", [[0.25], [-0.05], [1], [0.5]]),
        ("actions.csv", "dx 0,25 -0,05 0,5", "action", [[0.25], [-0.05], [0.5]]),
        ("actions.csv", "0,25 0,50 0,75 1,0", "action", [[0, 25], [0, 50], [0, 75], [1, 0]]),
        ("actions.csv", "-0,1 2,0 -0,0", "action", [[0, 1], [2, 0], [0, 0]]),
        ("actions.csv", "12,05 03,10", "action", [[12, 5], [3, 10]]),
        ("actions.csv", "dx,dy 12,05 3,10", "action", [[12, 5], [3, 10]]),
        ("timestamps.csv", "0,000 1,033 3,100", "action", [[0, 0], [1, 33], [3, 100]]),
        ("timestamps.csv", "7,90 8,33 8,66 8,100", "action", [[7, 90], [8, 33], [8, 66], [8, 100]]),
    ],
)
def test_a_lone_comma_marks_decimals_only_where_the_file_shows_it(tmp_path, name, text, key, expected):
    (tmp_path / name).write_text(text.replace(" ", "\n") + "\n")
    with tables.opened(tmp_path / name) as streams:
        np.testing.assert_array_equal(streams.signals[key](), expected)


def test_times_with_decimal_commas_give_the_rate(source, convert_table):
    (source / "timestamps.csv").write_text("0,0\n0,25\n0,5\n0,75\n1,0\n1,25\n")
    dataset = convert_table(CLEAN)
    assert_holds(dataset, [0])
    assert dataset.spec.step_seconds == 0.25


def test_a_column_of_words_is_not_dropped_silently(convert_table):
    dataset = convert_table("dx,dy,gripper\n" + table(actions(), "").replace("\n", ",open\n"))
    assert_holds(dataset, [0])
    assert "not part of the action: gripper" in dataset.warnings[0]


ROWS = actions().tolist()


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("actions.json", json.dumps(ROWS)),
        ("run.json", "\ufeff" + json.dumps({"task": "push", "actions": ROWS, "states": ROWS[::-1]})),
        ("run.json", json.dumps({"steps": [{"t": 0, "action": row} for row in [*ROWS[:-1], None]]})),
        ("run.jsonl", "\n".join(json.dumps({"action": {"y": y, "x": x}}) for x, y in ROWS)),
    ],
    ids=["list", "object", "steps", "lines"],
)
def test_json(convert_table, name, text):
    assert_holds(convert_table(text, name), [0])


@pytest.mark.parametrize(
    ("text", "cause"), [("[[1, 2],]", "not valid JSON"), ("[[1, 2], [3]]", "2 values, 1 values"), ('[["n/a"]]', "n/a")]
)
def test_damaged_json(convert_table, text, cause):
    with pytest.raises(OatError, match=cause):
        convert_table(text, "actions.json")


def test_several_actions_to_a_frame(convert_table):
    thirds = table(np.repeat(actions(), 3, 0)[:-2])
    with pytest.raises(OatError, match="--actions-per-frame 3"):
        convert_table(thirds)
    assert_holds(convert_table(thirds, actions_per_frame=3, combine="mean"), [0])


def test_a_camera_that_cannot_be_read_is_not_passed_over_silently(source, convert):
    for index in range(3):
        made(source / f"{index}/wrist.mp4").write_bytes(video(frames(index)))
        (source / f"{index}/front.mp4").write_bytes(b"damaged")
        (source / f"{index}/actions.csv").write_text(table(actions(index)))
    dataset = convert(source)
    assert dataset.source["camera"] == "wrist"
    assert "passed over the camera front" in dataset.warnings[0]


@pytest.mark.parametrize(
    "spellings",
    [
        ("0.005", "0.05", "0.5"),
        ("0,005", "0,05", "0,5"),
        ("001", "01", "1"),
        ("+1", "-1", "1"),
        ("0p005", "0p05", "0p5"),
    ],
    ids=" ".join,
)
@pytest.mark.parametrize(
    ("clip", "sheet"), [("speed_{}/cam.mp4", "speed_{}/log.csv"), ("video/v_{}.mp4", "log/a_{}.csv")]
)
def test_numbers_that_differ_only_in_spelling_are_separate_episodes(spellings, clip, sheet):
    found = pair([clip.format(each) for each in spellings], [sheet.format(each) for each in spellings])
    assert sorted((*episode.clips.values(), *episode.tables.values()) for episode in found) == sorted(
        (clip.format(each), sheet.format(each)) for each in spellings
    )
    assert len({tuple(episode.clips) for episode in found}) == 1


def test_a_video_is_not_paired_with_the_actions_of_another_decimal():
    assert pair(["speed_0.05/cam.mp4"], ["speed_0.5/log.csv"]) == []


def test_zeros_in_front_do_not_part_an_episode_s_files():
    (found,) = pair(["videos/clip_007.mp4"], ["actions_7.csv", "joints_007.csv"])
    assert len(found.tables) == 2


def read_table(path, text):
    path.write_text(text)
    with tables.opened(path) as streams:
        return streams.signals["action"]()


@pytest.mark.parametrize(
    "form",
    [
        '"[{}, {}]"',
        "[{}, {}]",
        "[ {} {}]",
        '"({}, {})"',
        '"[[{}\n  {}]]"',
        '"array([{}, {}], dtype=float32)"',
        "\"tensor([{}, {}], device='cuda:0')\"",
        '"[np.float32({}), np.float32({})]"',
    ],
)
def test_lists_in_cells(tmp_path, form):
    text = "action,battery\n" + "".join(f"{form.format(*row)},24.5\n" for row in ROWS)
    np.testing.assert_array_equal(read_table(tmp_path / "a.csv", text), ROWS)


@pytest.mark.parametrize("cell", ["pick", "0.5 1.5", '"[0.5, ..., 1.5]"', '"[0,5 1,5]"', "\"{'x': 0.5}\""])
def test_no_other_column_takes_the_place_of_an_action_that_cannot_be_read(tmp_path, cell):
    with pytest.raises(OatError, match=r"line 2 has .* in column 'action', which is not a plain number"):
        read_table(tmp_path / "a.csv", "action,battery\n" + f"{cell},24.5\n" * 3)


def test_a_list_of_another_length_is_named(tmp_path):
    with pytest.raises(OatError, match=r"line 3 has '\[3\]'.* a list of 2"):
        read_table(tmp_path / "a.csv", "action\n[1 2]\n[3]\n[4 5]\n")


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("left wheel\n0.5\n0.25\n", [[0.5], [0.25]]),
        ("# dx dy\n5.0e-01 1.0e+00\n2.5e-01 -2.0e+00\n", [[0.5, 1], [0.25, -2]]),
        ("dx     dy\n 0.5    1\n 0.25  -2\n", [[0.5, 1], [0.25, -2]]),
        ("0,5\t1,0\n0,25\t-2,0\n", [[0.5, 1], [0.25, -2]]),
        ("2025-03-14 09:30:00.1;0,5\n2025-03-14 09:30:00.2;0,25\n", [[0.5], [0.25]]),
        ("0,5;1,0\n0,25;-2,0\n", [[0.5, 1], [0.25, -2]]),
        ("dx,note\n0.5,slow\n0.25,stop; go\n1,slow\n", [[0.5], [0.25], [1]]),
        ("2025-03-14 09:30:00.1,0.5\n2025-03-14 09:30:00.2,0.25\n", [[0.5], [0.25]]),
    ],
)
def test_delimiters(tmp_path, text, rows):
    np.testing.assert_array_equal(read_table(tmp_path / "a.csv", text), rows)


@pytest.mark.parametrize("suffix", [".jsonl", ".ndjson", ".json"])
@pytest.mark.parametrize("line", ['{"action": [1, ', '{"action": [1]}', '{"action": [1, "n/a"]}', '{"note": 1}', "7"])
def test_a_bad_line_of_json_lines_is_named_by_its_own_number(tmp_path, suffix, line):
    good = '{"action": [1, 2]}\r\n'
    with pytest.raises(OatError, match=r"line 4\b"):
        read_table(tmp_path / f"a{suffix}", f"\ufeff{good}\r\n{good}{line}\r\n{good}")


def test_quoted_numbers_in_json(tmp_path):
    assert read_table(tmp_path / "a.json", '[{"action": "0.5"}, {"action": "-1"}]').tolist() == [0.5, -1]
    assert read_table(tmp_path / "a.json", '{"action": ["[1, 2]", "[3, 4]"]}').tolist() == [[1, 2], [3, 4]]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "episode,dx\n0,0.5\n1,0.5\n"),
        ("a.jsonl", '{"episode_id": 0, "action": 1}\n{"episode_id": 1, "action": 1}'),
    ],
)
def test_several_episodes_in_one_table_are_refused(tmp_path, name, text):
    with pytest.raises(OatError, match="lists several episodes"):
        read_table(tmp_path / name, text)


def test_a_file_of_joints_beside_the_actions(convert_table, source):
    (source / "joint_states.csv").write_text(table(np.column_stack([np.arange(6) / 8, actions() + 9]), "t,pan,lift"))
    dataset = convert_table(TIMED, joints="joint_states")
    assert dataset.spec.joint_names == ("pan", "lift")
    np.testing.assert_array_equal(next(dataset.episodes()).joints, actions() + 9)
