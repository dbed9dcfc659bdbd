"""`oat evaluate` and the benchmarks, from their command lines to their files."""

import json

import numpy as np
import pytest

import oat_data
import oat_export
from benchmarks.quality import __main__ as quality
from benchmarks.quality import running
from oat_cli.main import main
from oat_data import worlds
from oat_runtime import OatError, WorldModel
from oat_tf.evaluation import evaluate, report
from tests.evaluation import fakes
from tests.runtime import toy
from tests.runtime.discs import BUNDLE, ROBOT_BUNDLE

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def no_plots(monkeypatch):
    """Matplotlib would take most of these tests' time, and test_report.py covers the page."""
    monkeypatch.setattr(report, "_plot", lambda figures: b"")


def toy_episode(seed):
    """The red disc wanders, on whole pixels, and never reaches the other two."""
    rng = np.random.default_rng(seed)
    path = np.clip(rng.integers(6, 14, 2) + rng.integers(-2, 3, (21, 2)).cumsum(0), 3, 17)
    frames = np.stack([toy.draw(red=red, green=(26, 5 + seed), blue=(5 + seed, 26)) for red in path])
    masks = (frames.argmax(-1) + 1) * frames.any(-1)
    return oat_data.Episode(frames, path[1:].astype(np.float32), masks.astype(np.uint8), f"toy {seed}")


@pytest.fixture(scope="module")
def discs(tmp_path_factory):
    """A bundle that knows its scene exactly, and a data set of that scene."""
    folder = tmp_path_factory.mktemp("discs")
    oat_data.convert(map(toy_episode, range(4)), folder / "dataset", step_seconds=0.1)
    return [str(BUNDLE), str(folder / "dataset")]


@pytest.fixture(scope="module")
def tabletop(tmp_path_factory):
    """At Push-T's size, and with the arm and the objects in its two colours, so that every benchmark takes it."""
    episodes = list(worlds.simulate("tabletop", 3, size=(48, 48), length=20))
    for episode in episodes:
        episode.frames[episode.masks == 1], episode.frames[episode.masks > 1] = (65, 105, 225), (143, 163, 184)
    return oat_data.convert(episodes, tmp_path_factory.mktemp("tabletop") / "dataset")


def benchmark(out, *arguments):
    quality.main([*arguments, "--out", str(out)])
    stored = json.loads((out / "benchmark.json").read_text(), parse_constant=pytest.fail)
    assert list(out.rglob("unroll.png"))
    return {figure["name"]: figure for figure in stored["figures"]}


def test_a_bundle_that_knows_the_scene_works_and_scores_as_its_model_does(discs, tmp_path, capsys):
    assert main(["evaluate", *discs, "--split", "all", "--windows", "2", "--out", str(tmp_path), "--json"]) == 0
    printed, log = capsys.readouterr()
    figures = json.loads(printed)
    assert "evaluating" not in log  # no progress bar, since this is no terminal
    assert figures == json.loads((tmp_path / "figures.json").read_text())
    assert figures["warnings"] == []
    assert figures["error_share"] == 0
    assert figures["masks"]["video_ari"]["model"] == figures["masks"]["moved_iou"]["model"] == 1
    assert figures["masks"]["moved_centroid_error"]["model"] == pytest.approx(0, abs=1e-3)
    live = evaluate(oat_export.live(toy.Toy()), oat_data.load(discs[1]), split="all", windows=2)
    assert live.figures["pixels"] == figures["pixels"]
    assert "Verdict:\n  it works" in str(live)


def test_a_model_that_reads_joints_gets_them_from_the_data_set():
    world, episodes = WorldModel(ROBOT_BUNDLE), [toy_episode(seed) for seed in range(2)]
    for index, episode in enumerate(episodes):
        joints = np.array([np.argwhere(masks == 1).mean(0)[::-1] / 10 for masks in episode.masks])
        cameras = {"front": episode.frames, "/wrist/image": episode.frames[:, :4, :4]}
        episodes[index] = oat_data.Episode(cameras, episode.actions, joints=joints)
    figures = evaluate(world, fakes.Recording(episodes, episodes, world.spec), windows=2).figures
    assert figures["error_share"] == 0 and [test["share"] for test in figures["causes"].values()] == [1, 1, 1]
    with pytest.raises(OatError, match="reads 2 joints but the data set has 0"):
        evaluate(world, fakes.Recording(episodes, episodes, toy.Toy().spec))


def test_bad_paths_are_named_and_nothing_is_written(discs, tmp_path, capsys):
    (tmp_path / "notes").write_text("mine")
    assert main(["evaluate", *discs, "--out", str(tmp_path / "notes")]) == 1
    assert "notes is a file" in capsys.readouterr().err
    assert main(["evaluate", discs[0], str(tmp_path / "typo"), "--out", str(tmp_path / "report")]) == 1
    assert "typo does not exist" in capsys.readouterr().err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_the_scene_benchmark_on_a_bundle(discs, tmp_path):
    figures = benchmark(tmp_path, "scene", *discs, "--split", "all", "--windows", "2", "--targets", "tabletop")
    assert [figure["met"] for figure in figures.values() if figure["must"]] == [True] * 5 + [False]  # none is pushed


@pytest.mark.parametrize(
    ("command", "name", "value"),
    [
        ("pusht DATASET --windows 2", "error at the last step, as a share of the last frame's", 1),
        ("changed DATASET --windows 1", "darker: Encoding ARI, all objects", 0),
        ("long DATASET --windows 1 --world tabletop --horizon 30", "slots in use at step 30", 0),
        ("hidden --trials 1", "still: observing, same id afterwards", 0),
    ],
    ids=["pusht", "changed", "long", "hidden"],
)
def test_a_model_that_knows_nothing_meets_no_target(tabletop, tmp_path, monkeypatch, command, name, value):
    monkeypatch.setattr(running, "open_world", lambda model: fakes.Frozen(tabletop.spec))
    first, *rest = (str(tabletop.path) if word == "DATASET" else word for word in command.split())
    figures = benchmark(tmp_path, first, "frozen", *rest)
    assert figures[name]["value"] == value
    assert not any(figure["met"] for figure in figures.values())
