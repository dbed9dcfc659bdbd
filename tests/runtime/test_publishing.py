import errno
import os
import shutil
from pathlib import Path

import pytest

from oat_runtime import OatError
from oat_runtime.publishing import new_file, new_folder, scratch_beside


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.is_file() and path.read_text() for path in folder.rglob("*")}


def publish(path, text, **options):
    with new_folder(path, **options) as folder:
        (folder / "a").write_text(text)


OLD = {"out": False, "out/a": "old"}


def test_a_folder_and_a_file_replace_the_old_ones_only_when_they_are_whole(tmp_path):
    publish(tmp_path / "out", "old")
    with pytest.raises(KeyboardInterrupt), new_file(tmp_path / "out/a") as path:
        path.write_text("half")
        raise KeyboardInterrupt
    assert contents(tmp_path) == OLD
    publish(tmp_path / "out", "new")
    with new_file(tmp_path / "out/b.npz") as path:
        assert path.name == "b.npz"
        path.write_text("file")
    assert contents(tmp_path) == {"out": False, "out/a": "new", "out/b.npz": "file"}


def test_the_check_sees_what_appeared_during_the_build(tmp_path):
    def check():
        if (tmp_path / "out").exists():
            raise OatError("taken")

    with pytest.raises(OatError, match="taken"), new_folder(tmp_path / "out", check):
        publish(tmp_path / "out", "old")
    assert contents(tmp_path) == OLD


def test_the_old_folder_outlives_a_failure_or_a_kill_between_the_two_renames(tmp_path, monkeypatch):
    live, killed, rename = tmp_path / "live", tmp_path / "killed", Path.rename
    publish(live / "out", "old")

    def failing(path, target):
        if path.name == ".new":
            shutil.copytree(live, killed)  # what a kill at this moment would leave
            raise KeyboardInterrupt
        return rename(path, target)

    monkeypatch.setattr(Path, "rename", failing)
    with pytest.raises(KeyboardInterrupt):
        publish(live / "out", "new")
    assert contents(live) == OLD and not (killed / "out").exists()
    with scratch_beside(killed / "another"):
        pass
    assert contents(killed) == OLD


def test_a_living_writer_is_left_alone(tmp_path):
    with new_folder(tmp_path / "slow") as folder:
        (folder / "a").write_text("slow")
        publish(tmp_path / "quick", "quick")
    assert contents(tmp_path) == {"slow": False, "slow/a": "slow", "quick": False, "quick/a": "quick"}


@pytest.mark.parametrize("kind", [lambda text: OSError(errno.ENOSPC, text), lambda text: RuntimeError(f"x\n{text}")])
def test_a_full_disk_is_one_line(tmp_path, kind):
    publish(tmp_path / "out", "old")
    with pytest.raises(OatError, match=r"^there is no room[^\n]*out[^\n]*$") as caught, new_folder(tmp_path / "out"):
        raise kind(os.strerror(errno.ENOSPC))
    assert isinstance(caught.value, OSError) and contents(tmp_path) == OLD
