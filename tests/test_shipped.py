"""The shipped weights, and the demo that starts from them."""

import json
import re
import subprocess
import sys

import numpy as np
import pytest

import oat_tf
from oat_cli.demo import RECORDING
from oat_cli.main import main
from oat_data import worlds
from oat_runtime import WorldModel
from oat_runtime.episodes import stream
from oat_runtime.observation import Observation
from oat_tf.loading import WEIGHTS


@pytest.mark.parametrize("name", ["cubes", "pusht", "room", "tabletop"])
def test_shipped_weights_say_how_they_were_made(name):
    record = json.loads((WEIGHTS / f"{name}.json").read_text())
    assert any(command.startswith("oat train") for command in record["commands"])
    assert {"seed", "seconds"} <= set(record)
    assert (WEIGHTS / f"{name}.keras").stat().st_size < 8e6


@pytest.mark.parametrize("name", ["pusht", "room", "tabletop"])
def test_shipped_weights_beat_repeating_the_last_frame(name):
    model = oat_tf.load(f"builtin:{name}")
    # The Push-T recording is not ours to ship, so that model is tried on its sample, which is from gym-pusht.
    new = [] if name == "pusht" else worlds.simulate(name, 3, seed=77, length=19)
    frames, actions = map(np.stack, zip(*[(each.frames, each.actions) for each in new] or [model.sample], strict=True))
    guesses = np.asarray(model({"frames": frames, "actions": actions})["pixels"])[:, 4:], frames[:, 3:4] / 255
    imagined, repeated = (np.mean((guess - frames[:, 4:] / 255) ** 2) for guess in guesses)
    assert imagined < 0.5 * repeated


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    done = subprocess.run([sys.executable, "-m", "oat_cli", "demo"], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done, folder / "oat-demo"


@pytest.mark.slow
def test_the_demo_predicts_well_and_prints_no_log_noise(demo):
    done, folder = demo
    assert not re.search(r"warning|^[IWE]\d{4} ", done.stdout + done.stderr, re.IGNORECASE | re.MULTILINE)
    assert "%|" not in done.stderr, "a bar was drawn in a log"
    assert float(re.search(r"have ([\d.]+) of the error", done.stdout)[1]) < 0.5
    assert {"future.png", "future.gif", "bundle", "model.keras"} <= {path.name for path in folder.iterdir()}


def observed(folder, episode, frames):
    world = WorldModel(folder / "bundle")
    return world, stream(world, Observation({"frames": frames}, episode["joints"][: len(frames)]), episode["actions"])


@pytest.mark.slow
@pytest.mark.parametrize("path", sorted(RECORDING.iterdir()), ids=lambda path: path.stem)
def test_the_shipped_cubes_are_tracked_through_a_grasp_and_move_only_if_the_hand_takes_them(demo, path):
    episode = np.load(path)
    sights = observed(demo[1], episode, episode["frames"])[1]
    assert all(sight.ids[:3].tolist() == [0, 1, 2] for sight in sights)
    world, (_, start) = observed(demo[1], episode, episode["frames"][:2])
    taken = 1 + np.linalg.norm(sights[-1].centroids - start.centroids, axis=-1)[1:3].argmax()
    held = np.mean([sight.held[[taken, 3 - taken]] for sight in sights], 0)
    assert held[0] > 0.4 and held[1] < 0.1  # a cube just behind the closing hand may seem held for a moment

    future = world.imagine(episode["actions"][1:])
    assert np.linalg.norm(future.centroids[-1, taken] - sights[-1].centroids[taken]) < 5
    assert np.abs(future.centroids[:, 3 - taken] - start.centroids[3 - taken]).max() < 1
    np.testing.assert_allclose(future.joints[-1], episode["joints"][-1], atol=0.1)
    beside = episode["actions"][1:].copy()
    beside[:2, 1] -= 0.6 * np.sign(beside[:2, 1].sum())  # 12 cm to one side
    missed = world.imagine(beside)
    assert not missed.held[:, taken].any() and np.abs(missed.centroids[:, taken] - start.centroids[taken]).max() < 3


@pytest.mark.slow
def test_a_nudged_camera_moves_the_centroids_and_the_pictures_and_nothing_else(demo):
    episode = np.load(min(RECORDING.iterdir()))
    frames, futures, pictures = episode["frames"][:2], [], []
    for shown in (frames, np.pad(frames, ((0, 0), (2, 0), (3, 0), (0, 0)), "edge")[:, :-2, :-3]):
        world = observed(demo[1], episode, shown)[0]
        futures.append(world.imagine(episode["actions"][1:]))
        pictures.append(world.decode(futures[-1]).labels)
    np.testing.assert_allclose(futures[1].centroids[:, :3], futures[0].centroids[:, :3] + (3, 2), atol=0.5)
    assert np.mean(pictures[1][:, 2:, 3:] == pictures[0][:, :-2, :-3]) > 0.995


def test_the_demo_leaves_a_folder_of_other_files_alone(tmp_path, capsys):
    (tmp_path / "model.keras").write_text("mine")
    assert main(["demo", "--out", str(tmp_path)]) == 1
    assert "other files" in capsys.readouterr().err and (tmp_path / "model.keras").read_text() == "mine"
