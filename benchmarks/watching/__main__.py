"""python -m benchmarks.watching COMMAND BUNDLE DATASET --out DIR, with a bundle that is calibrated on that data set."""

import dataclasses
import json
import time
from pathlib import Path

import numpy as np
from tyro.conf import Positional

import oat_data
from benchmarks.grasping.following import watch
from benchmarks.quality.figure import Figure
from benchmarks.quality.running import OnDataset, run
from benchmarks.watching.cases import OFF_AIM, SOUND, Case, grasps, splices
from benchmarks.watching.scoring import Tally, trace
from oat_runtime import WorldModel
from oat_runtime.episodes import quietly


@dataclasses.dataclass(frozen=True)
class Faults(OnDataset):
    false_alarms: float = 0.1

    def measure(self, world: WorldModel) -> list[Figure]:
        world.description.calibrated("alarms")
        world = world.with_settings(world.settings.with_false_alarms(self.false_alarms))
        dataset = oat_data.load(self.dataset)
        with quietly():
            tally = Tally(world, dataset.episodes("validation"))
            figures = self.count(world, list(dataset.episodes(self.split)), tally)
        (self.out / "episodes.json").write_text(json.dumps(tally.rows, indent=1) + "\n")
        promise = Figure("false alarms promised", world.false_alarms, count=len(dataset.lengths("validation")))
        return [*figures, promise, *tally.figures("false alarms", [SOUND])]

    def count(self, world: WorldModel, sound: list[oat_data.Episode], tally: Tally) -> list[Figure]:
        raise NotImplementedError


@dataclasses.dataclass(frozen=True, kw_only=True)
class Grasps(Faults):
    """Missed and dropped grasps in the cube scene, caught within 10 steps."""

    trials: Positional[Path]
    drops: Positional[Path]
    false_alarms: float = 0.05

    def count(self, world: WorldModel, sound: list[oat_data.Episode], tally: Tally) -> list[Figure]:
        for cases in ((Case(SOUND, episode) for episode in sound), grasps(self.trials), grasps(self.drops)):
            for case in cases:
                tally.add(case, trace(world, case.episode))
        return [
            *tally.caught(0.85, 0.99),
            tally.named({"missed": "grasp missed", "dropped": "dropped"}),
            *tally.figures(f"alarms where a grasp is {OFF_AIM}", [OFF_AIM]),
        ]


@dataclasses.dataclass(frozen=True)
class Splices(Faults):
    """Faults spliced into g1_small, caught within 25 steps."""

    def count(self, world: WorldModel, sound: list[oat_data.Episode], tally: Tally) -> list[Figure]:
        random = np.random.default_rng(0)
        for episode, other in zip(sound, [*sound[1:], sound[0]], strict=True):
            steps = trace(world, episode)
            tally.add(Case(SOUND, episode), steps)
            for case in splices(episode, other, random):
                tally.add(case, trace(world, case.episode, steps[: case.onset]))
        return tally.caught(0.85, 0.98)


@dataclasses.dataclass(frozen=True)
class Cost(OnDataset):
    """What the calibration adds to a tick's processor time. The two take turns, a step at a time."""

    ticks: int = 300

    def measure(self, world: WorldModel) -> list[Figure]:
        world.description.calibrated("alarms")
        worlds, seconds = (world, world.with_calibration({})), []
        with quietly():
            for episode in oat_data.load(self.dataset).episodes(self.split):
                for t in range(min(len(episode.frames), self.ticks - len(seconds))):
                    seconds.append([_tick(each, episode, t) for each in worlds])
        (observing, imagining), (plain, plain_imagining) = np.median(seconds, 0)
        shares = {
            "observe, with alarms": observing / plain,
            "observe and imagine 15 steps, with alarms and doubt": (observing + imagining) / (plain + plain_imagining),
        }
        return [
            Figure(f"added to {name}", float(share - 1), 0.3, 0.1, count=len(seconds), lower_is_better=True)
            for name, share in shares.items()
        ]


def _tick(world: WorldModel, episode: oat_data.Episode, t: int) -> np.ndarray:
    actions = episode.actions.take(np.arange(t, t + 15), 0, mode="clip")
    times = [time.process_time()]
    watch(world, episode, t, t + 1)
    times.append(time.process_time())
    world.imagine(actions)
    return np.diff([*times, time.process_time()])


if __name__ == "__main__":
    run({"grasps": Grasps, "splices": Splices, "cost": Cost})
