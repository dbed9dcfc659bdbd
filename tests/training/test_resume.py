"""Kills, damaged checkpoints, full disks and budgets, on the toy model."""

import contextlib
import errno
import signal
from types import SimpleNamespace

import keras
import numpy as np
import pytest

import oat_tf
from oat_runtime.errors import OatError
from oat_tf.batches import Feed
from oat_tf.training import checkpoints, loop, pools
from oat_tf.training.budget import Progress, Share, Warmup
from oat_tf.training.checkpoints import Checkpoints
from oat_tf.training.journal import Journal
from oat_tf.training.sources import SplitClips
from tests.training import toy


class Killed(Exception):
    """Ends training with no chance to save."""


def kill():
    raise Killed


class At(loop.Observer):
    def __init__(self, step=None, act=None):
        self.step, self.act, self.seen = step, act, []

    def stepped(self, stage, progress, fraction):
        self.seen.append(progress.total_steps)
        if progress.total_steps == self.step:
            self.act()


def train(dataset, folder, observer=None, seconds=0, seed=0, budget=None):
    """Tracing pays only for the hundred steps of a budget in minutes."""
    with contextlib.nullcontext() if budget else toy.eagerly():
        return run_stages(dataset, folder, observer, seconds, seed, budget)


def run_stages(dataset, folder, observer, seconds, seed, budget):
    model, saver = toy.Toy(dataset.spec, seed), Checkpoints(folder, seconds)
    loop.Trainer(
        Journal(model, saver),
        SplitClips(dataset, "train", seed),
        budget or Warmup(steps=20),
        keras.optimizers.Adam(),
        observer=observer,
        verbose=False,
    ).run(toy.STAGES)
    return toy.flat(model)


@pytest.fixture(scope="module")
def unbroken(dataset, tmp_path_factory):
    return train(dataset, tmp_path_factory.mktemp("unbroken"))


def test_one_seed_gives_one_result(dataset, tmp_path, unbroken):
    assert np.array_equal(train(dataset, tmp_path / "same"), unbroken)
    assert not np.array_equal(train(dataset, tmp_path / "other", seed=1), unbroken)


def test_kills_inside_and_between_stages_change_nothing(dataset, tmp_path, unbroken):
    for step in (3, 6, 13):
        with pytest.raises(Killed):
            train(dataset, tmp_path, At(step, kill))
    last = At()
    assert np.array_equal(train(dataset, tmp_path, last), unbroken)
    assert last.seen == list(range(13, 21))


@pytest.mark.parametrize(("number", "error"), [(signal.SIGTERM, SystemExit), (signal.SIGINT, KeyboardInterrupt)])
def test_a_signal_saves_first(dataset, tmp_path, unbroken, number, error):
    handler = signal.getsignal(number)
    with pytest.raises(error):
        train(dataset, tmp_path, At(9, lambda: signal.raise_signal(number)), seconds=1e6)
    assert signal.getsignal(number) == handler
    last = At()
    assert np.array_equal(train(dataset, tmp_path, last), unbroken)
    assert last.seen[0] == 11


def test_a_signal_during_the_last_step_is_not_lost(dataset, tmp_path):
    with pytest.raises(SystemExit):
        train(dataset, tmp_path, At(20, lambda: signal.raise_signal(signal.SIGTERM)))


@pytest.mark.parametrize("damage", [lambda data: data[: len(data) // 2], lambda data: data[:300] + b"??" + data[302:]])
def test_a_damaged_checkpoint_costs_one_interval(dataset, tmp_path, unbroken, damage):
    with pytest.raises(Killed):
        train(dataset, tmp_path, At(13, kill))
    latest, last = max(tmp_path.glob("*.npz")), At()
    latest.write_bytes(damage(latest.read_bytes()))
    with pytest.warns(UserWarning, match="is damaged"):
        assert np.array_equal(train(dataset, tmp_path, last), unbroken)
    assert last.seen[0] == 12


def test_a_full_disk_stops_nothing_and_spoils_no_checkpoint(dataset, tmp_path, unbroken, monkeypatch):
    def full(path, **_):
        path.write_bytes(b"PK")
        raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.warns(UserWarning, match="no room on the disk"):
        assert np.array_equal(train(dataset, tmp_path, At(9, lambda: monkeypatch.setattr(np, "savez", full))), unbroken)
    monkeypatch.undo()
    assert len(list(tmp_path.iterdir())) == 2
    last = At()
    assert np.array_equal(train(dataset, tmp_path, last), unbroken)
    assert last.seen[0] == 9


def test_a_later_format_is_refused(dataset, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(checkpoints, "FORMAT", checkpoints.FORMAT + 1)
        train(dataset, tmp_path)
    with pytest.raises(OatError, match="upgrade OAT"):
        train(dataset, tmp_path)


def test_data_larger_than_the_pool_is_read_in_turns_and_resumes(dataset, tmp_path, monkeypatch):
    sizes, read = [], toy.First.read

    def counted(self, source):
        pool = read(self, source)
        sizes.append(len(pool))
        return pool

    monkeypatch.setattr(toy.First, "read", counted)
    monkeypatch.setattr(Share, "frames", lambda *_: 6)
    whole = train(dataset, tmp_path / "whole")
    assert len(sizes) > len(toy.STAGES) and max(sizes) == 6
    with pytest.raises(Killed):
        train(dataset, tmp_path / "cut", At(12, kill))
    assert np.array_equal(train(dataset, tmp_path / "cut"), whole)


def test_the_cache_of_detections_is_bounded(dataset, monkeypatch):
    monkeypatch.setattr(pools, "MOST_ENCODED", 12)
    source = SplitClips(dataset, "train", 0)
    first, second = (
        pools.detection_pool(source, Feed(dataset.spec), lambda seen: seen.frames.mean(1)) for _ in range(2)
    )
    assert len(first.items) == 12 and not first.whole
    assert not np.array_equal(first.items, second.items)


def test_no_window_crosses_the_end_of_an_episode(dataset):
    pool = pools.frame_pool(SplitClips(dataset, "train", 0), Feed(dataset.spec))
    real = {
        (episode.frames[start : start + 4].tobytes(), episode.actions[start : start + 3].tobytes())
        for episode in dataset.episodes("train")
        for start in range(3)
    }
    observations, between = pool.draw(500, 4, np.random.default_rng(0))
    drawn = zip(observations.frames, between, strict=True)
    assert {(frames.tobytes(), actions.tobytes()) for frames, actions in drawn} == real


def test_minutes_count_start_up_but_not_that_of_a_resumed_run(dataset, tmp_path, monkeypatch):
    """On a clock of our own, where a step takes a second and starting a stage takes ten."""
    now, draw, read = [0.0], toy.First.draw, toy.First.read

    def costing(seconds, function):
        def slow(*arguments):
            now[0] += seconds
            return function(*arguments)

        return slow

    monkeypatch.setattr(loop, "time", SimpleNamespace(monotonic=lambda: now[0]))
    monkeypatch.setattr(toy.First, "draw", costing(1, draw))
    monkeypatch.setattr(toy.First, "read", costing(10, read))
    whole, resumed = At(), At()
    train(dataset, tmp_path / "whole", whole, seconds=1e6, budget=Warmup(minutes=2))
    assert now[0] == 120 and whole.seen[-1] == 100
    with pytest.raises(Killed):
        train(dataset, tmp_path / "cut", At(50, kill), budget=Warmup(minutes=2))
    train(dataset, tmp_path / "cut", resumed, seconds=1e6, budget=Warmup(minutes=2))
    assert resumed.seen[-1] == 101


@pytest.mark.parametrize(("least", "steps"), [(0, 30), (20, 30), (45, 45), (500, 60)])
def test_a_stage_that_needs_more_steps_takes_up_to_twice_its_minutes(least, steps):
    """A step takes a second."""
    share = Share(Warmup(minutes=2), 0, 0.25, least_steps=least)
    fractions = [share.fraction(Progress(step=step, seconds=step)) for step in range(100)]
    assert fractions == sorted(fractions) and fractions.index(1) == steps


def test_only_a_long_stage_is_compiled():
    assert Share(Warmup(steps=6000), 0.3, 1).repays_compiling and Share(Warmup(minutes=5), 0.3, 1).repays_compiling
    assert not Share(Warmup(steps=600), 0.3, 1).repays_compiling
    assert not Share(Warmup(minutes=2), 0.3, 1).repays_compiling


def fit(dataset, folder, *callbacks, steps=8):
    model = toy.compiled(dataset.spec)
    model.fit(
        dataset.windows("train", 3, 3),
        Warmup(steps=steps),
        validation_data=dataset.windows("validation", 3),
        epochs=3,
        callbacks=[*callbacks, oat_tf.Checkpoint(folder, seconds=0)],
    )
    return model


def test_fit_resumes_in_the_warm_up_and_inside_an_epoch(dataset, tmp_path, monkeypatch):
    whole = fit(dataset, tmp_path / "whole")
    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(loop.Observer, "stepped", lambda _, stage, progress, __: progress.total_steps == 5 and kill())
        fit(dataset, tmp_path / "cut")
    steps = iter(range(100))
    stop = keras.callbacks.LambdaCallback(on_train_batch_begin=lambda batch, logs: next(steps) == 6 and kill())
    with pytest.raises(Killed):
        fit(dataset, tmp_path / "cut", stop)
    resumed = fit(dataset, tmp_path / "cut")
    assert resumed.history.epoch == [1, 2]
    assert int(resumed.optimizer.iterations) == int(whole.optimizer.iterations) == 15
    assert np.array_equal(toy.flat(resumed), toy.flat(whole))
    with pytest.raises(OatError, match="was started with warmup"):
        fit(dataset, tmp_path / "cut", steps=9)
