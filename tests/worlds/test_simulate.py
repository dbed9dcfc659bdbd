import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import oat_data
from oat_cli.main import main
from oat_data.worlds import Tabletop, record, simulate
from oat_runtime.errors import OatError

WORLDS = pytest.mark.parametrize("name", ["tabletop", "room"])


@pytest.mark.parametrize(
    ("name", "options", "length", "width"),
    [("tabletop", {}, 50, 2), ("tabletop", {"control": "joints", "length": 9}, 9, 6), ("room", {}, 21, 2)],
)
def test_an_episode_has_the_documented_form(name, options, length, width):
    (episode,) = simulate(name, 1, seed=3, size=(24, 32), **options)
    assert (episode.frames.shape, episode.frames.dtype) == ((length, 24, 32, 3), np.uint8)
    assert (episode.masks.shape, episode.masks.dtype) == ((length, 24, 32), np.uint8)
    assert (episode.actions.shape, episode.actions.dtype) == ((length - 1, width), np.float32)
    assert episode.name == f"{name}-seed3-000000"


@WORLDS
def test_an_episode_depends_on_its_seed_and_index_but_not_on_the_count(name):
    two, three = (list(simulate(name, count, seed=0, length=5)) for count in (2, 3))
    (other,) = simulate(name, 1, seed=1, length=5)
    for field in ("frames", "actions", "masks"):
        np.testing.assert_array_equal(getattr(two[1], field), getattr(three[1], field))
    assert len({episode.frames[0].tobytes() for episode in [*three, other]}) == 4


@WORLDS
def test_episodes_can_be_counted_indexed_and_sliced(name):
    episodes = simulate(name, 1000, length=3, size=(16, 16))
    assert (len(episodes), len(episodes[10:20])) == (1000, 10)
    assert episodes[-1].name == f"{name}-seed0-000999"
    np.testing.assert_array_equal(next(iter(episodes[7:])).frames, episodes[7].frames)


@WORLDS
def test_a_seed_still_gives_the_episodes_that_the_shipped_weights_learned(name):
    episode = simulate(name, 1, length=8)[0]
    with np.load(Path(__file__).with_name("first_episodes.npz")) as stored:
        np.testing.assert_allclose(episode.actions, stored[f"{name}_actions"], atol=1e-4)
        assert np.abs(episode.frames[-1].astype(int) - stored[f"{name}_frame"]).mean() < 0.2
        assert np.mean(episode.masks[-1] == stored[f"{name}_mask"]) > 0.995


def test_each_recorded_action_leads_to_the_next_frame():
    (episode,) = simulate("tabletop", 1, length=20)
    world = Tabletop()
    record.operate(world, seed=0, index=0)
    np.testing.assert_array_equal([world.step(action) for action in episode.actions], episode.frames[1:])


def test_a_careless_operator_takes_its_share_of_the_same_scenes():
    plain, mixed = (simulate("tabletop", 4, size=(16, 16), length=40, careless=share) for share in (0, 0.5))
    pairs = list(zip(plain, mixed, strict=True))
    assert [np.array_equal(one.actions, other.actions) for one, other in pairs] == [True, False, True, False]
    assert all(one.name == other.name and np.array_equal(one.frames[0], other.frames[0]) for one, other in pairs)


def test_a_changed_camera_and_light_keep_the_motion_and_the_name():
    (plain,) = simulate("tabletop", 1, length=20)
    (changed,) = simulate("tabletop", 1, length=20, camera_shift=0.02, light_change=0.2)
    np.testing.assert_array_equal(plain.actions, changed.actions)
    assert plain.name == changed.name
    assert not np.array_equal(plain.masks, changed.masks)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"name": "kitchen"}, "choose from tabletop, room"),
        ({"episodes": 0}, "1 to 10000000 episodes"),
        ({"seed": -1}, "seed"),
        ({"size": (64, 5000)}, "from 8 to 1024"),
        ({"length": 1}, "from 2 to 87381 frames"),
        ({"length": 400, "size": (1024, 1024)}, "from 2 to 341 frames"),
        ({"control": "torque"}, "tip or joints"),
        ({"camera_shift": 2}, "2% is 0.02"),
        ({"light_change": 20}, "20% is 0.2"),
        ({"careless": 50}, "from 0 to 1"),
        ({"name": "room", "light_change": 0.2}, "belong to the tabletop"),
    ],
)
def test_a_bad_request_is_refused_before_any_episode_is_asked_for(options, cause):
    with pytest.raises(OatError, match=cause):
        simulate(**{"name": "tabletop", "episodes": 1, **options})


def test_simulating_does_not_import_tensorflow():
    code = "import sys, oat_data.worlds as w; w.simulate('room', 1)[0]; sys.exit('tensorflow' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@WORLDS
def test_the_command_writes_the_simulated_episodes(name, tmp_path):
    out = tmp_path / "set"
    assert main(["simulate", name, "--episodes", "3", "--seed", "4", "--size", "24x80", "--out", str(out)]) == 0
    dataset = oat_data.load(out)
    assert dataset.spec.step_seconds == record.STEP_SECONDS[name]
    for stored, made in zip(dataset.episodes("all"), simulate(name, 3, 4, (24, 80)), strict=True):
        for field in ("frames", "actions", "masks"):
            np.testing.assert_array_equal(getattr(stored, field), getattr(made, field))


def test_the_command_explains_a_bad_size(tmp_path, capsys):
    assert main(["simulate", "room", "--size", "big", "--out", str(tmp_path / "set")]) == 1
    assert "64x64" in capsys.readouterr().err
    assert not (tmp_path / "set").exists()
