"""Streams episodes past our alarms and two rivals, and counts what each catches in time."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from benchmarks.grasping.following import watch
from benchmarks.quality.figure import Figure
from benchmarks.watching.cases import Case
from oat_data import Episode
from oat_runtime import State, WorldModel
from oat_runtime.watching.limits import Limits

RIVALS = ("one-step surprise", "one-step pixel error")


@dataclasses.dataclass(frozen=True)
class Step:
    state: State
    rivals: tuple[float, float]


def trace(world: WorldModel, episode: Episode, known: Sequence[Step] = ()) -> list[Step]:
    """`known` are the first steps, from an episode that began alike."""
    steps = list(known)
    world.restore(steps[-1].state if steps else None)
    for t in range(len(steps), len(episode.frames)):
        expected = world.decode(world.imagine(episode.actions[t - 1 : t])).frames[0] if t else episode.frames[0]
        (objects,) = watch(world, episode, t, t + 1)
        error = np.mean(np.square(expected / 255 - episode.frames[t] / 255))
        steps.append(Step(world.state, (float(objects.surprise.max()), float(error))))
    return steps


class Tally:
    """Each rival gets the conformal threshold of the same validation episodes, at the same share of false alarms."""

    def __init__(self, world: WorldModel, validation: Iterable[Episode]) -> None:
        peaks = np.array([np.max([step.rivals for step in trace(world, episode)], 0) for episode in validation])
        ranks = Limits((), range(1, len(peaks) + 1), len(peaks))
        self._bars = np.sort(peaks, 0)[int(ranks.threshold(world.false_alarms)) - 1]
        self.rows: list[dict] = []

    def add(self, case: Case, steps: Sequence[Step]) -> None:
        """Only what is raised from the fault's first frame on counts as catching it."""
        alarms = [step.state.objects.alarm for step in steps[case.onset :]]
        delay = next((t for t, alarm in enumerate(alarms) if alarm), None)
        rivals = (np.array([step.rivals for step in steps[case.onset :]]) > self._bars).any(0).tolist()
        cause = None if delay is None else alarms[delay].cause
        raised = dict(zip(("ours", *RIVALS), (delay is not None, *rivals), strict=True))
        self.rows.append({"kind": case.kind, "onset": case.onset, "delay": delay, "cause": cause, **raised})

    def figures(self, name: str, kinds: Sequence[str], must: float | None = None, aim: float | None = None):
        """The share of these kinds of episode in which each raises an alarm."""
        rows = [row for row in self.rows if row["kind"] in kinds]
        for who in ("ours", *RIVALS):
            share = float(np.mean([row[who] for row in rows])) if rows else None
            yield Figure(f"{name}: {who}", share, *((must, aim) if who == "ours" else ()), count=len(rows))

    def named(self, causes: Mapping[str, str]) -> Figure:
        """`causes` has the right cause for each kind of episode."""
        right = [row["cause"] == causes[row["kind"]] for row in self.rows if row["kind"] in causes]
        return Figure("faults whose first alarm names them", float(np.mean(right)) if right else None, count=len(right))

    def caught(self, must: float, aim: float) -> list[Figure]:
        kinds = list(dict.fromkeys(row["kind"] for row in self.rows if row["onset"] is not None))
        delays = [row["delay"] for row in self.rows if row["kind"] in kinds and row["ours"]]
        return [
            *self.figures("faults caught", kinds, must, aim),
            Figure("median steps to the alarm", float(np.median(delays)) if delays else None, count=len(delays)),
            *(figure for kind in kinds for figure in self.figures(kind, [kind])),
        ]
