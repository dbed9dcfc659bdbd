"""Keeps imagining from each of the last steps, and notes how the present differs.

A single step would not do: the tracker takes up each small error as it comes, so a slow fault never surprises it.
"""

from __future__ import annotations

import dataclasses
from typing import Any

import numpy as np

from oat_runtime.backends import Arrays, Backend
from oat_runtime.bundle import Description
from oat_runtime.results import FREE, State
from oat_runtime.watching.settings import WatchSettings
from oat_runtime.watching.views import View, is_background


@dataclasses.dataclass(frozen=True, eq=False)
class Moment:
    """What is kept of a step. The arrays are by memory slot unless it says otherwise, and lengths are in cells.

    Attributes:
        ids: FREE for the robot too.
        area: what the frame showed of each object; 0 if nothing.
        sightings: how many frames have shown it so far.
        bare: whether it is unseen although only background lies where it should be.
        lag: the furthest that it is from where it was imagined to be carried or pushed.
        drift: the furthest that it is from where it was imagined to rest.
        joints, joint_error: [J] or None: as measured, and less what was imagined.
        turn: how unlike the background's edges are to those of the last frame; 0 if they are alike.
        repeats: how often this very frame has come back although something should have moved.
    """

    ids: np.ndarray
    places: np.ndarray
    held: np.ndarray
    area: np.ndarray
    sightings: np.ndarray
    bare: np.ndarray
    lag: np.ndarray
    drift: np.ndarray
    joints: Any = None
    joint_error: Any = None
    turn: float = 0.0
    repeats: int = 0


@dataclasses.dataclass(frozen=True, eq=False)
class Past:
    """`moments` has the newest first. `memory[k]` is the present as imagined from `moments[k]`."""

    moments: tuple[Moment, ...]
    memory: np.ndarray
    view: View | None


class Hindsight:
    def __init__(self, description: Description, backend: Backend, settings: WatchSettings) -> None:
        self._description, self._backend, self._settings = description, backend, settings
        self._is_robot = np.arange(description.sizes["memory"]) == description.robot_slot

    def after(self, past: Past | None, state: State, frame: np.ndarray | None) -> Past:
        """Takes in the `state` of the next step, and its `frame` at the model's size if that was believed."""
        objects, cell = state.objects, self._description.cell
        pixels, nothing = self._description.spec.geometry.to_model(objects.centroids), np.zeros(len(objects.ids))
        ids = np.where(self._is_robot, FREE, objects.ids)
        now = Moment(ids, pixels / cell, objects.held, nothing, nothing, nothing > 0, nothing, nothing)
        view, labels = None, objects.labels
        if frame is not None and labels is not None:
            area = np.bincount(labels.ravel(), minlength=1 + len(ids))[1:] * (ids != FREE) / cell**2
            bare = is_background(labels, pixels) & ~objects.visible & (ids != FREE)
            now = dataclasses.replace(now, area=area, bare=bare, joints=state.joints)
            view = View.of(frame, labels, round(cell), self._settings.faint_edge)
        if past is None or state.action is None or not past.memory.any():
            return Past((now,), state.memory, view)
        earlier = past.moments[: self._settings.steps]
        sightings = (now.area > 0) + earlier[0].sightings * (earlier[0].ids == ids)
        now = dataclasses.replace(now, sightings=sightings)
        memory, imagined = self._imagine(past.memory[: len(earlier)], state.action)
        if view:
            now = self._compared(now, earlier, imagined)
        if view and past.view:
            repeats = self._repeats(now, earlier[0], imagined) if view.checksum == past.view.checksum else 0
            now = dataclasses.replace(now, turn=view.turn_from(past.view), repeats=repeats)
        return Past((now, *earlier), np.concatenate([state.memory, memory]), view)

    def _imagine(self, memory: np.ndarray, action: np.ndarray) -> tuple[np.ndarray, Arrays]:
        """One step on from each of the memories [K,1+M,S], in one batch."""
        needed = np.asarray(memory.any((0, 2))) | (not self._description.skips_free_slots)
        needed[:2] = True  # the background, and a row that may be the robot's
        actions = np.broadcast_to(action, (len(memory), 1, len(action))).copy()
        unrolled = self._backend.run("unroll", state=memory[:, needed], actions=actions)
        after, rows = np.zeros_like(memory), needed[1:]
        places, held = np.zeros((len(memory), len(rows), 2)), np.zeros((len(memory), len(rows)))
        after[:, needed], places[:, rows] = unrolled["final"], unrolled["centroids"][:, 0] / self._description.cell
        if "held" in unrolled:
            held[:, rows] = unrolled["held"][:, 0]
        joints = {"joints": unrolled["joints"][:, 0]} if "joints" in unrolled else {}
        return after, {"places": places, "held": held > self._description.settings.stream.held_above, **joints}

    def _compared(self, now: Moment, earlier: tuple[Moment, ...], imagined: Arrays) -> Moment:
        ids, starts, areas, held = (column(earlier, name) for name in ("ids", "places", "area", "held"))
        # Two objects that touch may swap ids, so any object that is where one was imagined will do.
        gaps = np.linalg.norm(imagined["places"][:, :, None] - now.places[now.area > 0], axis=-1)
        errors = np.where((ids == now.ids) & (now.area > 0), gaps.min(-1, initial=np.inf), 0)
        # What was imagined for a fragment says little of the whole object that its id has since passed to.
        errors *= np.minimum(areas / (self._settings.full_size * now.area + 1e-9), 1)
        moves = np.linalg.norm(imagined["places"] - starts, axis=-1) > self._settings.moved_cells
        # A grasp that came off although it was imagined to fail is no fault.
        free = ~(held.any(0) | now.held | imagined["held"])
        kinds = np.array([imagined["held"] | (free & moves), free & ~moves])
        # The second worst, because all that is imagined from one bad detection is off.
        lag, drift = np.sort(errors * kinds, 1)[:, -2:][:, 0]
        tells = "joints" in imagined and now.joints is not None
        error = now.joints - imagined["joints"][: self._settings.joint_steps][-1] if tells else None
        return dataclasses.replace(now, lag=lag, drift=drift, joint_error=error)

    def _repeats(self, now: Moment, last: Moment, imagined: Arrays) -> int:
        """A simulator repeats its frame while nothing moves."""
        moves = np.abs(imagined["places"][0] - last.places)[last.area > 0].max(initial=0) > self._settings.least_shift
        statistics = self._description.spec.joints
        if statistics and now.joints is not None and last.joints is not None:
            moves |= (np.abs(now.joints - last.joints) > self._settings.least_motion * statistics.scale).any()
        return last.repeats + int(moves)


def column(moments: tuple[Moment, ...], name: str) -> np.ndarray:
    return np.array([getattr(moment, name) for moment in moments])
