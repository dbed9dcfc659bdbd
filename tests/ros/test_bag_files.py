"""Bags as recorders leave them: in any storage, split, compressed or cut off."""

import shutil
import sqlite3
import struct

import numpy as np
import pytest

from benchmarks.bags.writing import write
from oat_data.readers import open_source
from oat_data.source import NotDownloaded
from oat_runtime import OatError
from tests.ros.scenes import CAMERA, COMMANDS, JOINTS, frame, opened, scene, steps_of


def check(path, least=12, most=12, side=8):
    """That the bag holds the scene's first steps, and nothing wrong."""
    streams = opened(path)
    frames, joints = [np.asarray(one) for one in streams.cameras[CAMERA]()], streams.signals[JOINTS]()
    assert least <= len(frames) <= len(joints) <= most
    np.testing.assert_array_equal(frames, [frame(step, side) for step in range(len(frames))])
    np.testing.assert_array_equal(joints, np.arange(len(joints))[:, None] * (1, -1))
    assert steps_of(streams, CAMERA) == list(range(len(frames)))
    assert (streams.joints, streams.commands, streams.labels[JOINTS]) == ((JOINTS,), (COMMANDS,), ("elbow", "wrist"))
    return streams


def only_file(bag):
    return bag if bag.is_file() else next(path for path in bag.iterdir() if path.name != "metadata.yaml")


def names(path):
    return [entry.name for entry in open_source(path).entries]


@pytest.mark.parametrize(
    "kind",
    [("mcap", mode) for mode in (None, "storage", "file", "message")]
    + [("sqlite3", mode) for mode in (None, "file", "message")]
    + [("ros1", mode) for mode in (None, "bz2", "lz4")],
    ids=str,
)
def test_every_storage_holds_the_same_with_or_without_metadata(tmp_path, kind):
    bag = write(tmp_path / "run", scene(), *kind)
    folder = tmp_path / "démo? #1 100%"
    folder.mkdir()
    bag = bag.rename(folder / bag.name)
    assert check(folder).warnings == []
    assert names(folder) == names(bag) == names(only_file(bag)) == ["run"]
    if bag.is_dir():
        (bag / "metadata.yaml").write_text("")
        check(bag)
        (bag / "metadata.yaml").unlink()
        check(bag)
        assert names(folder) == ["run"]


@pytest.mark.parametrize("storage", ["mcap", "sqlite3", "ros1"])
def test_parts_are_joined_and_numbered_episodes_are_not(tmp_path, storage):
    def place(folder, name, messages):
        part = only_file(write(tmp_path / f"{folder} {name}", messages, storage))
        (tmp_path / folder).mkdir(exist_ok=True)
        part.rename(tmp_path / folder / f"{name}{part.suffix}")

    for part in range(3):
        place("renamed", f"run_{part + 9}", scene(4, first=4 * part))
        place("episodes", f"run_{part + 9}", scene(4, first=50 * part))
    check(tmp_path / "renamed")
    assert names(tmp_path / "episodes") == ["run_9", "run_10", "run_11"]


def test_a_missing_part_is_named(tmp_path):
    metadata = write(tmp_path / "run", scene()) / "metadata.yaml"
    metadata.write_text("rosbag2_bagfile_information: {relative_file_paths: [run.mcap, run_1.mcap]}")
    with pytest.raises(NotDownloaded, match=r"run_1\.mcap"):
        opened(tmp_path / "run")


@pytest.mark.parametrize("ending", [b"", bytes(5000)], ids=["cut", "zeros"])
@pytest.mark.parametrize("kind", [("mcap", None), ("mcap", "storage"), ("sqlite3", None), ("ros1", "lz4")], ids=str)
def test_a_file_that_is_cut_off_gives_what_came_before(tmp_path, kind, ending):
    file = only_file(write(tmp_path / "run", scene(side=320), *kind))  # several chunks
    file.write_bytes(file.read_bytes()[: file.stat().st_size * 3 // 4] + ending)
    (warning,) = check(tmp_path, least=2, most=10, side=320).warnings
    assert f"{file.name} is cut off" in warning


def test_the_open_chunk_of_a_ros1_recorder_that_died_is_read(tmp_path):
    bag = write(tmp_path / "run", scene(), "ros1")
    data = bytearray(bag.read_bytes())
    begin = data.index(b"size=") + len(b"size=")
    (size,) = struct.unpack_from("<I", data, begin)
    data[begin : begin + 8] = bytes(8)  # the chunk's size, and that of its record, are filled in when it is closed
    bag.unlink()
    (tmp_path / "run.bag.active").write_bytes(data[: begin + size - 40])
    assert "cut off" in check(tmp_path, least=10).warnings[0]


def test_messages_that_are_still_in_sqlites_log_are_read_and_the_bag_is_untouched(tmp_path):
    file = only_file(write(tmp_path / "live", scene(), "sqlite3"))
    database = sqlite3.connect(file, isolation_level=None)
    rows = database.execute("SELECT * FROM messages").fetchall()
    database.executescript("DELETE FROM messages; PRAGMA journal_mode = WAL")
    database.executemany("INSERT INTO messages VALUES (?, ?, ?, ?)", rows)
    crashed = shutil.copytree(file.parent, tmp_path / "crashed")
    database.close()
    before = {path: path.read_bytes() for path in crashed.iterdir()}
    check(crashed)
    assert {path: path.read_bytes() for path in crashed.iterdir()} == before


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.mcap", b"", "after 0 messages"),
        ("a.bag", b"#ROSBAG V1.2\n", "version 2.0"),
        ("a.db3", b"text" * 99, "SQLite"),
    ],
)
def test_a_file_that_is_no_bag_is_refused(tmp_path, name, data, cause):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(OatError, match=cause):
        opened(tmp_path)
