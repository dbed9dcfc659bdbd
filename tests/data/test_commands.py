"""`oat inspect` and `oat convert`."""

import json
import shlex
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import oat_data
from oat_cli.main import main
from tests.data.recordings import actions, assert_holds, frames, write_npz


@pytest.fixture
def inspect(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(source, *flags, status=0):
        assert main(["inspect", str(source), "--json", "--sheet", "sheet.png", *flags]) == status
        return json.loads(capsys.readouterr().out)

    return run


def test_inspect_says_what_is_there_and_its_command_works(source, inspect):
    write_npz(source, 4, wrist=lambda index: frames(index + 5), spare=lambda index: 0 * frames(index), fps=lambda _: 15)
    np.savez(source / "episode_3.npz", frames=frames(), actions=actions()[:2])
    report = inspect(source)
    assert (report["format"], report["episodes"], report["fps"]) == ("NPZ", 4, 15)
    assert report["cameras"]["wrist"] == {"shape": [16, 24, 3], "dtype": "uint8", "blank": False}
    assert report["actions"][0] == {"name": "actions[0]", "low": 0.5, "high": 4.5}
    assert "the camera spare is blank" in report["warnings"]
    assert report["damaged"] == ["episode_3.npz"]
    assert "--camera from frames, wrist" in report["questions"][0]
    with Image.open(report["sheet"]) as sheet:
        colours = {colour for _, colour in sheet.getcolors(1 << 16)}
    assert {tuple(frames(index)[5, 0, 0]) for index in (0, 5)} <= colours
    words = shlex.split(report["command"])
    assert main(words[1:]) == 0
    assert_holds(oat_data.load(words[words.index("--out") + 1]))


def test_inspect_warns_of_constant_and_non_finite_actions(source, inspect):
    rows = np.column_stack([np.arange(6), np.ones(6), [0, 1, np.inf, 2, 3, 4]])
    warnings = inspect(write_npz(source, actions=lambda _: rows), status=1)["warnings"]
    assert "actions that are not finite: actions[2]" in warnings
    assert "actions that are constant in the episodes looked at: actions[1]" in warnings


@pytest.mark.parametrize("absolute", [False, True])
@pytest.mark.parametrize("offset", [-1, 0, 1, 2])
def test_inspect_finds_an_offset_only_where_there_is_one(source, inspect, offset, absolute):
    places = np.random.default_rng(0).integers(0, 16, (3, 41))

    def film(index):
        bar = np.abs(np.arange(32) - places[index, :-1, None] - 8) < 8
        return np.broadcast_to(np.uint8(200 * bar)[:, None, :, None], (40, 8, 32, 3))

    def rows(index):
        return np.roll(places[index, 1:] if absolute else np.diff(places[index]), offset)

    warnings = inspect(write_npz(source, frames=film, actions=rows))["warnings"]
    assert [warning.rpartition("--action-offset ")[2] for warning in warnings] == ([str(offset)] if offset else [])


def test_inspect_explains_a_refusal(source, capsys):
    assert main(["inspect", str(write_npz(source, frames=None))]) == 1
    assert "cannot be converted as it is: it has no images" in capsys.readouterr().out


def test_convert_prints_only_json_and_our_own_warnings(source, tmp_path):
    command = ["convert", write_npz(source, 2), "--out", tmp_path / "set", "--size", "8x12", "--json"]
    run = subprocess.run([sys.executable, "-m", "oat_cli", *command], capture_output=True, text=True, check=True)
    summary = json.loads(run.stdout)
    assert (summary["frames"], summary["spec"]["geometry"]["size"]) == (12, [8, 12])
    assert run.stderr == "warning: three splits need three episodes: test will be empty\n"


def test_an_error_is_one_line(tmp_path, capsys):
    assert main(["convert", str(tmp_path / "nowhere"), "--out", str(tmp_path / "set")]) == 1
    assert capsys.readouterr() == ("", f"oat convert: {tmp_path / 'nowhere'} does not exist\n")


def test_inspect_suggests_the_joints_and_a_stride(source, inspect):
    report = inspect(write_npz(source, qpos=actions, next_qpos=actions, ee_pose=actions, fps=lambda _: 30))
    assert report["joints"] == {"qpos": ["qpos[0]", "qpos[1]"], "ee_pose": ["ee_pose[0]", "ee_pose[1]"]}
    assert report["command"].endswith("--joints qpos --stride 3")
    report = inspect(write_npz(source, qpos=lambda index: actions(index)[:3]))
    assert "--joints" not in report["command"] and "6 frames and 3 rows of qpos" in report["warnings"][-1]


def test_the_sheet_reaches_the_last_frame_and_a_camera_that_goes_black_is_named(source, inspect):
    film = frames(0, 400)
    film[200:] = np.random.default_rng(0).integers(0, 12, film[200:].shape)
    film[-1] = (1, 250, 2)
    report = inspect(write_npz(source, 1, frames=lambda _: film, actions=lambda _: actions(0, 400)))
    assert "the camera frames is black in episode_0.npz (frame 224, 320)" in report["warnings"]
    with Image.open(report["sheet"]) as sheet:
        assert (1, 250, 2) in {colour for _, colour in sheet.getcolors(1 << 16)}
