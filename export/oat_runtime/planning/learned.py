"""Proposals from the recordings: the learned policy acts inside the model, and the model corrects its aim."""

from __future__ import annotations

import numpy as np

from oat_runtime.backends import Arrays
from oat_runtime.planning.goals import Goal
from oat_runtime.planning.policy import Moment, Policy, Wish
from oat_runtime.planning.search import Candidates
from oat_runtime.planning.task import Task

_OBJECT, _GOAL = slice(0, 2), slice(2, 4)


class LearnedProposals:
    """A candidate is the policy, told that the object and its goal lie a little aside, with a bias on its actions.

    Those shifts are its `variation`, in standard deviations. The first candidate has none, and later rounds draw around
    the variations that did best, with the goal shifted against the way that each missed it.
    """

    def __init__(self, task: Task, goal: Goal, policy: Policy, guesses: np.ndarray) -> None:
        self._task, self._goal, self._policy, self._untried = task, goal, policy, guesses
        imagination = task.imagination
        self._settings, self._cell = imagination.description.settings.proposals, imagination.description.cell
        self.share = self._settings.share
        self._driven, self._row = int(np.argmax(goal.driven)), goal.next_row()
        self._centre = np.zeros(4 + len(task.start))
        self._spread, self._centre_tried = 1.0, False
        self._variations: list[np.ndarray] = []
        self._costs: list[np.ndarray] = []

    def chunk(self) -> np.ndarray:
        """The policy's next actions [K,A], with no variation and no help from the model."""
        actions = self._act(self._present(1), np.zeros((1, len(self._centre))))
        return self._task.space.constrain(actions, self._task.start)[0]

    def draw(self, count: int) -> Candidates:
        task, settings = self._task, self._settings
        guesses, self._untried = self._untried[: count - 1], self._untried[count - 1 :]
        variations = self._centre + self._spread * task.random.standard_normal((count, len(self._centre)))
        if not self._centre_tried:
            variations[len(guesses)], self._centre_tried = self._centre, True
        actions, now = np.zeros((count, 0, len(task.start)), np.float32), self._present(count)
        pieces: list[Arrays] = []
        for begin in range(0, task.horizon, settings.look_steps):
            steps = min(settings.look_steps, task.horizon - begin)
            wanted = self._act(now, variations)[:, :steps]
            wanted[: len(guesses)] = guesses[:, begin : begin + steps]
            actions = task.space.constrain(np.concatenate([actions, wanted], 1), task.start)
            pieces.append(task.imagination.unroll(actions[:, begin:], pieces[-1]["final"] if pieces else None))
            now = self._after(pieces[-1])
        unrolled = {name: np.concatenate([piece[name] for piece in pieces], 1) for name in pieces[0] if name != "final"}
        missed_by = (now.centroid - self._goal.places[self._row]) / (settings.shift_cells * self._cell)
        mended = variations.copy()
        mended[:, _GOAL] -= missed_by * (np.abs(missed_by).max(1, keepdims=True) < settings.mended_shifts)
        self._variations.append(mended[len(guesses) :])
        handicap = np.mean(variations**2, 1)
        handicap[: len(guesses)] = settings.guess_handicap
        return Candidates(actions, unrolled, settings.handicap_cells * self._cell * handicap)

    def learn(self, drawn: Candidates, costs: np.ndarray) -> None:
        self._costs.append((costs + drawn.handicap)[-len(self._variations[-1]) :])

    def next_round(self, elites: np.ndarray) -> None:
        """The mean of what works is safer than the best one, which may lie at the edge."""
        costs = np.concatenate([np.zeros(0), *self._costs])
        if np.isfinite(costs).any():
            weights = np.exp((costs.min() - costs) / (self._settings.temperature_cells * self._cell))
            self._centre = weights @ np.concatenate(self._variations) / weights.sum()
            self._spread, self._centre_tried = self._spread * self._settings.narrowing, False

    def _act(self, now: Moment, variations: np.ndarray) -> np.ndarray:
        """[N,K,A]"""
        settings, policy, goal, row = self._settings, self._policy, self._goal, self._row
        shifts = (settings.shift_cells * self._cell * variations).astype(np.float32)
        wish = Wish(
            centroid=goal.places[row] + shifts[:, _GOAL],
            slot=goal.slots[row],
            has_slot=np.array([goal.shaped[row]]),
            pose=goal.pose if goal.places_robot else now.pose,
            has_pose=np.array([goal.places_robot]),
        )
        actions = policy(now._replace(centroid=now.centroid + shifts[:, _OBJECT]), wish)
        actions += settings.bias * self._task.space.pace * variations[:, None, _GOAL.stop :].astype(np.float32)
        still = np.where(policy.positional, self._task.start, policy.body.rest(now.pose)[:, None])
        return np.where(policy.needed, actions, still)

    def _present(self, count: int) -> Moment:
        imagination, state = self._task.imagination, self._task.imagination.state
        if state.objects.joints is None or state.joints is None:
            pose = imagination.centroids[self._driven]
        else:
            pose = state.joints
        moment = (pose, imagination.centroids[self._row], imagination.slots[self._row])
        return Moment(*(np.tile(part, (count, 1)) for part in moment))

    def _after(self, unrolled: Arrays) -> Moment:
        poses = unrolled["joints"] if "joints" in unrolled else unrolled["centroids"][:, :, self._driven]
        centroid, slot = unrolled["centroids"][:, -1, self._row], unrolled["slots"][:, -1, 1 + self._row]
        return Moment(poses[:, -1], centroid, slot)
