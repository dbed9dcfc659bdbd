"""What the tracks show: which objects were moved and when, and how the robot's actions, pose and hand go together."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from oat_runtime.bundle import Description
from oat_runtime.planning.policy import geometry, quadratic
from oat_tf.imitation.tracks import Track

_RIDGE = 1e-3


class Move(NamedTuple):
    """The object in `slot` sets out at `start` and comes to rest at `arrival`. From `first` to `stop` it is the job."""

    slot: int
    first: int
    start: int
    arrival: int
    stop: int


class Demonstrations:
    """All the tracks, laid end to end: S moments.

    Attributes:
        poses: [S,P], as in `policy.Moment`.
        slots, centroids, lives, held: as in a `Track`.
        passive: bool [S,M], the objects other than the robot.
        actions: [S,A], the one taken at each moment. An episode's last moment repeats the one before.
        left: [S], how many actions the episode still has.
        moves: int [·,5], as `Move`s.
    """

    def __init__(self, description: Description, tracks: Sequence[Track]) -> None:
        self._description, self._settings = description, description.settings.imitation
        driven = [_driven(description, track) for track in tracks]
        self.poses = np.concatenate([_poses(track, its) for track, its in zip(tracks, driven, strict=True)])
        self.actions = np.concatenate([np.concatenate([track.actions, track.actions[-1:]]) for track in tracks])
        self.left = np.concatenate([np.arange(len(track.slots))[::-1] for track in tracks])
        self.slots, self.centroids, self.lives, self.held = (
            np.concatenate([getattr(track, name) for track in tracks])
            for name in ("slots", "centroids", "lives", "held")
        )
        self.passive = ~np.concatenate(driven) & (self.lives > 0)
        starts = np.cumsum([0, *(len(track.slots) for track in tracks)])
        moves = [
            (move.slot, *np.add(move[1:], start))
            for track, its, start in zip(tracks, driven, starts, strict=False)
            for move in self._moves(track, its)
        ]
        self.moves = np.array(moves, int).reshape(-1, len(Move._fields))

    def horizon(self) -> int:
        """The steps within which most moves are made, and the object is let go."""
        _, first, _, arrival, _ = self.moves.T
        return int(np.quantile(arrival - first, self._settings.horizon_share)) + self._settings.rest_steps

    def pose_range(self) -> np.ndarray:
        """[2,P]: the least and the greatest during moves, outliers aside."""
        poses = np.concatenate([self.poses[first : stop + 1] for _, first, _, _, stop in self.moves])
        return np.quantile(poses, (self._settings.outlier_share, 1 - self._settings.outlier_share), axis=0)

    def needed(self) -> np.ndarray:
        """bool [A]: the action dimensions that swing during a move."""
        swings = np.median([np.ptp(self.actions[first : stop + 1], axis=0) for _, first, _, _, stop in self.moves], 0)
        return swings > self._settings.idle_swing * self._description.spec.actions.scale

    def resting(self) -> tuple[np.ndarray, np.ndarray]:
        """Which dimensions [A] are positions, and the action that holds a pose, as a linear map [P+1,A].

        A position is fitted beside the pose's motion, which takes out its lead. The others rest at zero.
        """
        moments = np.flatnonzero(self.left > 0)
        poses, actions = self.poses[moments], self.actions[moments]
        slopes = _regress(np.hstack([poses, self.poses[moments + 1] - poses]), actions)[: poses.shape[1]]
        unexplained = actions - poses @ slopes
        positional = unexplained.var(0) <= self._settings.position_misfit * actions.var(0) + 1e-12
        zero = np.clip(0, actions.min(0), actions.max(0))
        return positional, np.vstack([slopes * positional, np.where(positional, unexplained.mean(0), zero)])

    def hand(self) -> np.ndarray:
        """Where a held object is, as a linear map of `quadratic(pose)`. Without any, the same of the moving ones."""
        moments, slots = np.nonzero(self.held & self.passive)
        if not len(moments):
            spans = [np.arange(start, arrival + 1) for _, _, start, arrival, _ in self.moves]
            moments, slots = np.concatenate(spans), np.repeat(self.moves[:, 0], [*map(len, spans)])
        terms = quadratic(self.poses - self.poses.mean(0))
        places = geometry(self._description, self.centroids[moments, slots], self.slots[moments, slots])
        slopes = _regress(terms[moments], places, terms.std(0))
        return np.vstack([slopes, np.mean(places - terms[moments] @ slopes, 0)])

    def _moves(self, track: Track, driven: np.ndarray) -> Iterator[Move]:
        """An object is the job once the move before has ended, and until the next object sets out."""
        settings, cell, count, journeys = self._settings, self._description.cell, len(track.slots), []
        later = np.minimum(np.arange(count) + settings.rest_steps, count - 1)
        for slot in range(track.slots.shape[1]):
            path, lives = track.centroids[:, slot], track.lives[:, slot]
            alive = (lives > 0) & (lives == lives[later]) & ~driven[:, slot]
            moving = alive & (np.linalg.norm(path[later] - path, axis=-1) > settings.rest_cells * cell)
            for (span,) in ndimage.find_objects(ndimage.label(moving)[0]):
                arrival = min(span.stop, count - 1)
                if np.linalg.norm(path[arrival] - path[span.start]) > settings.move_cells * cell:
                    journeys.append((min(int(later[span.start]) - 1, arrival), arrival, slot))
        for start, arrival, slot in journeys:
            ended = [end for _, end, _ in journeys if end < start]
            known = int(np.argmax(track.lives[:, slot] == track.lives[start, slot]))
            stop = min([begin for begin, _, _ in journeys if begin > arrival], default=count - 1)
            if (first := max([known, *ended])) < stop:
                yield Move(slot, first, start, arrival, stop)


def _driven(description: Description, track: Track) -> np.ndarray:
    """bool [T,M]: the robot's slot, or without one the slot that is on the move most often."""
    slot = description.robot_slot
    if slot is None:
        steps = np.linalg.norm(np.diff(track.centroids, axis=0), axis=-1) * (np.diff(track.lives, axis=0) == 0)
        slot = int(np.median(steps, axis=0).argmax())
    return np.broadcast_to(np.arange(track.lives.shape[1]) == slot, track.lives.shape)


def _poses(track: Track, driven: np.ndarray) -> np.ndarray:
    return track.centroids[driven] if track.joints is None else track.joints


def _regress(inputs: np.ndarray, outputs: np.ndarray, spread: np.ndarray | None = None) -> np.ndarray:
    """The slopes of a ridge regression, in which each input counts against its `spread`."""
    spread = (inputs.std(0) if spread is None else spread) + 1e-6
    scaled = (inputs - inputs.mean(0)).astype(float) / spread
    gram = scaled.T @ scaled + _RIDGE * len(inputs) * np.eye(len(spread))
    return np.linalg.solve(gram, scaled.T @ (outputs - outputs.mean(0))) / spread[:, None]
