"""The shipped weights, and the demo that starts from them."""

import json
import re
import subprocess
import sys

import numpy as np
import pytest

import oat_tf
from oat_cli.main import main
from oat_data import worlds
from oat_tf.loading import WEIGHTS


@pytest.mark.parametrize("name", ["pusht", "room", "tabletop"])
def test_shipped_weights_say_how_they_were_made_and_beat_repeating_the_last_frame(name):
    record = json.loads((WEIGHTS / f"{name}.json").read_text())
    assert record["commands"][-1].startswith("oat train") and {"seed", "seconds"} <= set(record)
    assert (WEIGHTS / f"{name}.keras").stat().st_size < 5e6

    model = oat_tf.load(f"builtin:{name}")
    # The Push-T recording is not ours to ship, so that model is tried on its sample, which is from gym-pusht.
    new = [] if name == "pusht" else worlds.simulate(name, 3, seed=77, length=19)
    frames, actions = map(np.stack, zip(*[(each.frames, each.actions) for each in new] or [model.sample], strict=True))
    guesses = np.asarray(model({"frames": frames, "actions": actions})["pixels"])[:, 4:], frames[:, 3:4] / 255
    imagined, repeated = (np.mean((guess - frames[:, 4:] / 255) ** 2) for guess in guesses)
    assert imagined < 0.5 * repeated


@pytest.mark.slow
def test_the_demo_predicts_well_and_prints_no_log_noise(tmp_path):
    done = subprocess.run([sys.executable, "-m", "oat_cli", "demo"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert not re.search(r"warning|^[IWE]\d{4} ", done.stdout + done.stderr, re.IGNORECASE | re.MULTILINE)
    assert "%|" not in done.stderr, "a bar was drawn in a log"
    assert float(re.search(r"have ([\d.]+) of the error", done.stdout)[1]) < 0.5
    assert {"future.png", "future.gif", "bundle", "model.keras"} <= {path.name for path in tmp_path.glob("oat-demo/*")}


def test_the_demo_leaves_a_folder_of_other_files_alone(tmp_path, capsys):
    (tmp_path / "model.keras").write_text("mine")
    assert main(["demo", "--out", str(tmp_path)]) == 1
    assert "other files" in capsys.readouterr().err and (tmp_path / "model.keras").read_text() == "mine"
