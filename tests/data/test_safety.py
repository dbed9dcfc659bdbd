"""Nothing is lost, and nothing stale or half written is ever opened."""

import signal
import subprocess
import sys
from pathlib import Path

import pytest

import oat_data
from oat_runtime.errors import OatError
from tests.data.recordings import assert_holds, episodes, write_npz

KILLED = """
import os, signal, sys
import oat_data, oat_data.records
from tests.data.recordings import episodes

write = oat_data.records.write
def write_and_die(*arguments):
    write(*arguments)
    os.kill(os.getpid(), signal.SIGKILL)
oat_data.records.write = write_and_die
oat_data.convert(episodes(5), sys.argv[1], overwrite=True)
"""


def contents(folder):
    return {path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes()) for path in folder.rglob("*")}


def test_the_source_is_never_written_to(source, convert):
    before = contents(write_npz(source))
    convert(source)
    for out in (source, source / "set", source.parent):
        with pytest.raises(OatError, match="overlaps the source"):
            oat_data.convert(source, out, overwrite=True)
    assert contents(source) == before


def test_only_overwrite_replaces_a_data_set_and_never_with_the_old_data(source, tmp_path):
    first = oat_data.convert(write_npz(source), tmp_path / "set")
    with pytest.raises(OatError, match="--overwrite"):
        oat_data.convert(source, first.path, size=(8, 8))
    assert_holds(oat_data.load(first.path))
    second = oat_data.convert(source, first.path, size=(8, 8), overwrite=True)
    assert next(second.episodes()).frames.shape == (6, 8, 8, 3)
    assert second.fingerprint != first.fingerprint
    assert {path.name for path in tmp_path.iterdir()} == {source.name, "set"}


@pytest.mark.parametrize("ours", [False, True])
def test_overwrite_keeps_what_is_not_ours(tmp_path, ours):
    if ours:
        oat_data.convert(episodes(), tmp_path)
    (tmp_path / "thesis.tex").write_text("years of work")
    before = contents(tmp_path)
    with pytest.raises(OatError, match=r"thesis\.tex" if ours else "not an OAT data set"):
        oat_data.convert(episodes(), tmp_path, overwrite=True)
    assert contents(tmp_path) == before


def test_a_killed_conversion_leaves_the_old_set_and_nothing_else_that_opens(tmp_path):
    out = oat_data.convert(episodes(), tmp_path / "set").path
    run = subprocess.run([sys.executable, "-c", KILLED, out], cwd=Path(__file__).parents[2], check=False)
    assert run.returncode == -signal.SIGKILL
    assert_holds(oat_data.load(out))
    left = [path for path in tmp_path.rglob("*") if path.is_dir() and path != out]
    assert left
    for folder in left:
        with pytest.raises(OatError, match="not an OAT data set"):
            oat_data.load(folder)
    oat_data.convert(episodes(), out, overwrite=True)
    assert list(tmp_path.iterdir()) == [out]


@pytest.mark.parametrize("workers", [1, 3])
def test_a_damaged_episode_stops_the_run_unless_it_is_skipped(source, tmp_path, workers):
    damaged = write_npz(source, 20) / "episode_0.npz"
    damaged.write_bytes(damaged.read_bytes()[:500])
    with pytest.raises(OatError, match=r"(?s)episode_0\.npz.*--skip-bad"):
        oat_data.convert(source, tmp_path / "set", workers=workers)
    assert list(tmp_path.iterdir()) == [source]
    dataset = oat_data.convert(source, tmp_path / "set", workers=workers, skip_bad=True)
    assert_holds(dataset, range(1, 20))
    assert dataset.skipped == ["episode_0.npz"]
    assert dataset.warnings[0].startswith("skipped episode_0.npz")
