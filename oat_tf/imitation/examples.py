"""Hindsight: wherever an object got to, the actions before were a way to get it there."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from oat_runtime.planning.policy import Body, Moment, Wish, inputs
from oat_runtime.world import WorldModel
from oat_tf.imitation import detours
from oat_tf.imitation.demonstrations import Demonstrations
from oat_tf.imitation.tracks import Track

_DETOURS_TOGETHER = 256


class Examples(NamedTuple):
    inputs: np.ndarray
    """[N,I]"""
    offsets: np.ndarray
    """[N,K,A]: the actions, less the resting one."""
    known: np.ndarray
    """[N,K,1]: False past the end of an episode."""


class Teacher:
    """Some wishes are a place at which an object came to rest. The others are any later moment, robot and all."""

    def __init__(self, world: WorldModel, tracks: Sequence[Track], shown: Demonstrations) -> None:
        self._description, self._settings, self._shown = world.description, world.settings.imitation, shown
        self._random, self._horizon = np.random.default_rng(0), shown.horizon()
        self.positional, rest = shown.resting()
        self.body = Body(*(part.astype(np.float32) for part in (rest, shown.hand(), shown.poses.mean(0))))
        self._detours = None if tracks[0].states is None else self._invent(world, tracks)

    def draw(self, count: int) -> Examples:
        shown, settings, random = self._shown, self._settings, self._random
        slot, first, start, arrival, stop = shown.moves[random.integers(len(shown.moves), size=count)].T
        now = random.integers(first, stop, count)
        posed = random.random(count) < settings.posed_share
        ahead = random.integers(np.minimum(shown.left[now], self._horizon) + 1)
        then = np.where(posed, now + ahead, np.maximum(arrival, now))
        same = shown.passive[now] & (shown.lives[now] == shown.lives[then])
        gone = same * np.linalg.norm(shown.centroids[then] - shown.centroids[now], axis=-1)
        slot = np.where(posed & (gone.max(1) > settings.move_cells * self._description.cell), gone.argmax(1), slot)
        has_slot = posed | (random.random(count) < 0.5)
        wish = Wish(
            shown.centroids[then, slot], shown.slots[then, slot], has_slot[:, None], shown.poses[then], posed[:, None]
        )

        held = shown.held[now, slot, None]
        moment = Moment(shown.poses[now], shown.centroids[now, slot], shown.slots[now, slot], held)
        end, steps = (
            np.where(posed, then, now + shown.left[now])[:, None],
            np.tile(np.arange(settings.chunk), (count, 1)),
        )
        back: np.ndarray | float = 0.0
        if self._detours is not None:
            astray = (self._detours.sound[now] & (random.random(count) < settings.detour_share))[:, None]
            far = (self._detours.poses[now], self._detours.centroids[now, slot], self._detours.slots[now, slot], held)
            moment = Moment(*(np.where(astray, *pair) for pair in zip(far, moment, strict=True)))
            back = detours.way_back(
                astray * self._detours.offsets[now], self.positional, settings.detour_steps, settings.chunk
            )
            # The way back must be over before the object is taken or put down, so the recording waits for it.
            spare = np.where(now <= start, start - now, np.abs(arrival - now)) - settings.detour_margin
            steps -= astray * np.clip(settings.detour_steps - spare, 0, settings.detour_steps)[:, None]
        moments = (now[:, None] + steps).clip(now[:, None], end)
        still = ((steps < 0) | (moments == end))[..., None]
        actions = np.where(still, self.body.rest(shown.poses[moments]), shown.actions[moments]) + back
        known = (moments < end) | posed[:, None]
        offsets = actions - self.body.rest(moment.pose)[:, None]
        return Examples(inputs(self._description, self.body, moment, wish), offsets, known[..., None])

    def _invent(self, world: WorldModel, tracks: Sequence[Track]) -> detours.Detours:
        """One for each moment."""
        found, holding = [], self.body.rest(self._shown.poses)
        states = [state for track in tracks if track.states is not None for state in track.states]
        for first in range(0, len(states), _DETOURS_TOGETHER):
            some = states[first : first + _DETOURS_TOGETHER]
            stacked = np.zeros((len(some), max(map(len, some)), some[0].shape[-1]), np.float32)
            for row, state in zip(stacked, some, strict=True):
                row[: len(state)] = state
            found.append(
                detours.invent(world, stacked, holding[first : first + len(some)], self.positional, self._random)
            )
        return detours.Detours(*map(np.concatenate, zip(*found, strict=True)))
