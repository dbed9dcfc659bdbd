"""Proposals from the recordings: the learned policy acts inside the model, and the model corrects its aim."""

from __future__ import annotations

import numpy as np

from oat_runtime.backends import Arrays
from oat_runtime.planning.goals import Goal
from oat_runtime.planning.policy import Moment, Policy, Wish
from oat_runtime.planning.search import Candidates
from oat_runtime.planning.task import Task

# The columns of a variation that shift the object and its goal. The rest are the bias on each action dimension.
_OBJECT, _GOAL = slice(0, 2), slice(2, 4)


class LearnedProposals:
    """A candidate is the policy, told that the object and its goal lie a little aside, with a bias on its actions.

    Those shifts are its `variation`, in standard deviations. The first candidate has none, and later rounds draw around
    the variations that did best, with the object and the goal shifted against the way that each missed them.

    The policy knows only successes, so it may dither beside a grasp that missed. While the hand is empty, some
    candidates therefore begin by telling it that the job is done, at which it opens and withdraws.
    """

    def __init__(self, task: Task, goal: Goal, policy: Policy, guesses: np.ndarray) -> None:
        self._task, self._goal, self._policy, self._untried = task, goal, policy, guesses
        imagination = task.imagination
        self._settings, self._cell = imagination.description.settings.proposals, imagination.description.cell
        self.share = self._settings.share
        self._driven, self._row = int(np.argmax(goal.driven)), goal.next_row()
        self._centre = np.zeros(4 + len(task.start))
        self._spread, self._centre_tried = 1.0, False
        empty_handed = imagination.description.robot_slot is not None and not imagination.state.objects.held.any()
        self._withdrawals = (0, *(self._settings.withdrawals if empty_handed else ()))
        self._variations: list[np.ndarray] = []
        self._costs: list[np.ndarray] = []

    def chunk(self) -> np.ndarray:
        """The policy's next actions [K,A], with no variation and no help from the model."""
        actions = self._act(self._present(1), np.zeros((1, len(self._centre))), np.zeros(1, bool))
        return self._task.space.constrain(actions, self._task.start)[0]

    def draw(self, count: int) -> Candidates:
        task, settings = self._task, self._settings
        guesses, self._untried = self._untried[: count - 1], self._untried[count - 1 :]
        variations = self._centre + self._spread * task.random.standard_normal((count, len(self._centre)))
        withdrawals = np.zeros(count)
        if not self._centre_tried:
            tried = self._withdrawals[: count - len(guesses)]
            central = slice(len(guesses), len(guesses) + len(tried))
            variations[central], withdrawals[central], self._centre_tried = self._centre, tried, True
        actions, present = np.zeros((count, 0, len(task.start)), np.float32), self._present(count)
        now = present
        pieces: list[Arrays] = []
        for begin in range(0, task.horizon, settings.look_steps):
            steps = min(settings.look_steps, task.horizon - begin)
            wanted = self._act(now, variations, begin < withdrawals)[:, :steps]
            wanted[: len(guesses)] = guesses[:, begin : begin + steps]
            actions = task.space.constrain(np.concatenate([actions, wanted], 1), task.start)
            pieces.append(task.imagination.unroll(actions[:, begin:], pieces[-1]["final"] if pieces else None))
            now = self._after(pieces[-1])
        unrolled = {name: np.concatenate([piece[name] for piece in pieces], 1) for name in pieces[0] if name != "final"}
        missed_by = (now.centroid - self._goal.places[self._row]) / (settings.shift_cells * self._cell)
        mended = variations.copy()
        mended[:, _GOAL] -= missed_by * (np.abs(missed_by).max(1, keepdims=True) < settings.mended_shifts)
        off_centre = self._off_centre(present, unrolled)
        mended[:, _OBJECT] += off_centre / (settings.shift_cells * self._cell)
        self._variations.append(mended[len(guesses) :])
        handicap = np.mean(variations**2, 1) + settings.guess_handicap * (withdrawals > 0)
        handicap[: len(guesses)] = settings.guess_handicap
        risk = settings.off_centre_weight * np.linalg.norm(off_centre, axis=-1)
        return Candidates(actions, unrolled, settings.handicap_cells * self._cell * handicap + risk)

    def learn(self, drawn: Candidates, costs: np.ndarray) -> None:
        self._costs.append((costs + drawn.handicap)[-len(self._variations[-1]) :])

    def next_round(self, elites: np.ndarray) -> None:
        """The mean of what works is safer than the best one, which may lie at the edge."""
        costs = np.concatenate([np.zeros(0), *self._costs])
        if np.isfinite(costs).any():
            weights = np.exp((costs.min() - costs) / (self._settings.temperature_cells * self._cell))
            self._centre = weights @ np.concatenate(self._variations) / weights.sum()
            self._spread, self._centre_tried = self._spread * self._settings.narrowing, False

    def _off_centre(self, present: Moment, unrolled: Arrays) -> np.ndarray:
        """[N,2]: from the middle of the hand to the object, as it is first taken. Zeros where it is not.

        The model imagines a grasp up to the very edge of what works, and on the robot the edge lies elsewhere.
        """
        if "joints" not in unrolled:
            return np.zeros_like(present.centroid)
        held = self._held(unrolled)
        taken = held & ~np.concatenate([present.held, held[:, :-1]], 1)
        moment = np.arange(len(held)), taken.argmax(1)
        poses = np.concatenate([present.pose[:, None], unrolled["joints"]], 1)[moment]
        centroids = np.concatenate([present.centroid[:, None], unrolled["centroids"][:, :, self._row]], 1)[moment]
        return (centroids - self._policy.body.hand(poses)[:, :2]) * taken.any(1, keepdims=True)

    def _act(self, now: Moment, variations: np.ndarray, withdraws: np.ndarray) -> np.ndarray:
        """[N,K,A]. Those that `withdraws` [N] marks are told that the object is where it should be."""
        settings, policy, goal, row = self._settings, self._policy, self._goal, self._row
        shifts = (settings.shift_cells * self._cell * variations).astype(np.float32)
        done = withdraws[:, None]
        wish = Wish(
            centroid=np.where(done, now.centroid, goal.places[row]) + shifts[:, _GOAL],
            slot=np.where(done, now.slot, goal.slots[row]),
            has_slot=np.array([goal.shaped[row]]),
            pose=goal.pose if goal.places_robot else now.pose,
            has_pose=goal.places_robot & ~done,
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
        held = state.objects.held[imagination.rows[self._row]]
        moment = (pose, imagination.centroids[self._row], imagination.slots[self._row], held)
        return Moment(*(np.tile(part, (count, 1)) for part in moment))

    def _after(self, unrolled: Arrays) -> Moment:
        poses = unrolled["joints"] if "joints" in unrolled else unrolled["centroids"][:, :, self._driven]
        centroid, slot = unrolled["centroids"][:, -1, self._row], unrolled["slots"][:, -1, 1 + self._row]
        return Moment(poses[:, -1], centroid, slot, self._held(unrolled)[:, -1:])

    def _held(self, unrolled: Arrays) -> np.ndarray:
        """bool [N,T], of the object."""
        held = unrolled["held"] if "held" in unrolled else np.zeros_like(unrolled["centroids"][..., 0])
        return held[..., self._row] > self._task.imagination.description.settings.stream.held_above
