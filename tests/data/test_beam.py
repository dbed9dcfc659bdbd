"""The extra `test` brings Beam. The command `tfds` also needs the extra of that name."""

import importlib.util
import json
import subprocess
import sys

import pytest

import oat_data
from oat_runtime.errors import OatError
from tests.data.recordings import assert_holds, write_npz


def needs(module):
    return pytest.mark.skipif(not importlib.util.find_spec(module), reason=f"{module} is not installed")


@needs("apache_beam")
def test_beam_writes_the_same_data_set(source, convert):
    """Its runner pickles the entries and the recipe in one process as it does for several, which take long to start."""
    (write_npz(source, 7) / "episode_6.npz").write_bytes(b"damaged")
    flags = ["--runner=FnApiRunner", "--direct_num_workers=2"]
    dataset = convert(source, skip_bad=True, beam_options=flags)
    assert_holds(dataset, range(6))
    assert dataset.skipped == ["episode_6.npz"]
    assert dataset.fingerprint == convert(source, skip_bad=True).fingerprint


@needs("apache_beam")
def test_options_reach_beam(source, convert):
    with pytest.raises(OatError, match="NoSuchRunner"):
        convert(write_npz(source), beam_options=["--runner=NoSuchRunner"])


def test_without_beam_the_extra_is_named(source, convert, monkeypatch):
    monkeypatch.setitem(sys.modules, "apache_beam", None)
    with pytest.raises(OatError, match=r"\[beam\]"):
        convert(write_npz(source), beam_options=[])


@pytest.mark.slow
@needs("apache_beam")
@needs("mlcroissant")
def test_tfds_build(source, tmp_path):
    config = json.dumps({"source": str(write_npz(source))})
    builder = importlib.util.find_spec("oat_data.builder").origin
    command = ["build", builder, "--data_dir", tmp_path / "tfds", "--config", config]
    subprocess.run([sys.executable, "-m", "tensorflow_datasets.scripts.cli.main", *command], check=True)
    (folder,) = tmp_path.glob("tfds/oat_episodes/recording_*/1.0.0")
    assert_holds(oat_data.load(folder))
