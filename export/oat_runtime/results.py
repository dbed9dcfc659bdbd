"""What a `WorldModel` returns. Axes: M memory slots, F features, T steps, N candidates, A actions, J joints."""

from __future__ import annotations

import dataclasses
from typing import Any, Mapping, Sequence

import numpy as np

from oat_runtime.bundle import Description
from oat_runtime.camera_faults import CameraHistory
from oat_runtime.errors import OatError

FREE = -1


@dataclasses.dataclass(frozen=True)
class Alarm:
    """What went wrong in a step, and the id of the object if it concerns one."""

    cause: str
    id: int | None = None

    def __str__(self) -> str:
        return self.cause if self.id is None else f"{self.cause} (object {self.id})"


@dataclasses.dataclass(frozen=True, eq=False)
class Slots:
    """The fields that the present and the future share. A free slot has id -1, and its other fields mean nothing.

    Attributes:
        slots: float32 [...,M,F].
        background: float32 [...,F].
        centroids: float32 [...,M,2], as x, y in uncropped camera pixels.
        visible: bool [...,M]. A hidden object keeps its slot and its id.
        ids: int64 [...,M], never reused before `reset`.
    """

    slots: np.ndarray
    background: np.ndarray
    centroids: np.ndarray
    visible: np.ndarray
    ids: np.ndarray


@dataclasses.dataclass(frozen=True, eq=False)
class Objects(Slots):
    """The scene now. The arrays are read-only, because the stream's state shares them.

    Attributes:
        surprise: float32 [M], how far each object is from where it was predicted to be, in camera pixels. It is 0 for
            an object that is new, or that this frame did not show.
        labels: uint8 [H,W] at the model's size: 0 for the background, else the slot's index plus one. None after a
            dropped frame, and all background for one that was not believed.
        held: bool [M], whether the robot has it. All False if the model does not tell.
        joints: float32 [J], the robot's, in its own units. None if the model does not tell.
        alarm: None, or what has gone wrong. docs/watching.md lists the causes.
        suspicion: the strongest sign of trouble, as a share of its threshold. None if the model is not calibrated.
    """

    surprise: np.ndarray
    labels: np.ndarray | None
    held: Any = None
    joints: np.ndarray | None = None
    alarm: Alarm | None = None
    suspicion: float | None = None

    def nearest(self, pixel: Sequence[float] | np.ndarray) -> int:
        """The id of the visible object whose centroid is nearest to a camera pixel x, y."""
        if not self.visible.any():
            raise OatError("no object is visible")
        distances = np.linalg.norm(self.centroids - np.reshape(pixel, 2), axis=-1)
        return int(self.ids[np.where(self.visible, distances, np.inf).argmin()])


@dataclasses.dataclass(frozen=True, eq=False)
class Future(Slots):
    """Imagined steps: every field has [T] or [N,T] in front. Step i follows `actions[i]`.

    Attributes:
        held: bool [...,M], as in `Objects`.
        joints: float32 [...,J], or None.
        doubt: float32 [...], from 0 to 1, and never falling. It is high once the actions, poses or contacts have left
            what the recordings cover. None, like `radius`, if the model was never calibrated.
        radius: float32 [...,M], in camera pixels. It holds the true centroid nine times in ten.
    """

    held: Any = None
    joints: np.ndarray | None = None
    doubt: np.ndarray | None = None
    radius: np.ndarray | None = None


@dataclasses.dataclass(frozen=True, eq=False)
class Picture:
    """Decoded slots at the model's size: uint8 `frames` [...,H,W,3], and uint8 `labels` [...,H,W] as in `Objects`."""

    frames: np.ndarray
    labels: np.ndarray


@dataclasses.dataclass(frozen=True, eq=False)
class Plan:
    """The best actions that the search found.

    Attributes:
        actions: float32 [T,A], of which the first is to be taken now.
        cost: the value that was minimised.
        future: what the model expects of these actions.
        distances: float32 [T], how far the objects are then from the goal frame and the targets, in model pixels.
        tried: how many candidates were scored.
        objection: why the plan is not `trusted`, or None.
    """

    actions: np.ndarray
    cost: float
    future: Future
    distances: np.ndarray
    tried: int
    objection: str | None = None

    @property
    def trusted(self) -> bool:
        """False if it leaves the recordings' range, has high doubt, or gets no nearer a goal that is still distant."""
        return self.objection is None

    @property
    def doubt(self) -> float | None:
        """That of its last step, which is the highest."""
        return None if self.future.doubt is None else float(self.future.doubt[-1])


@dataclasses.dataclass(frozen=True, eq=False)
class Ranking:
    """How well each of N chunks serves a goal. All but `order` are in the chunks' own order.

    Attributes:
        order: int64 [N], the chunks' indices, best first.
        costs: float32 [N], about how far each leaves the objects from the goal, in model pixels. Doubt adds to it.
        doubt: float32 [N], that of each one's last step. None if the model was never calibrated.
        future: what the model expects of them.
    """

    order: np.ndarray
    costs: np.ndarray
    doubt: np.ndarray | None
    future: Future


@dataclasses.dataclass(frozen=True, eq=False)
class State:
    """All that a stream remembers. It never changes, so holding on to one is taking a copy.

    Attributes:
        memory: float32 [1,1+M,S], opaque.
        objects: what `observe` last returned.
        colours: float32 [M,3], each object's mean RGB, from 0 to 1, when it was last seen.
        action: float32 [A], the last action. None on the first frame.
        next_id: the id that the next new object gets.
        model: the fingerprint of the model that made it.
        joints: float32 [J], as last measured, or as predicted since. None if the model knows none.
        time: the last step's, in seconds, if it was given.
        camera: what the next frame is checked against.
        past: what the alarms remember, opaque.
    """

    memory: np.ndarray
    objects: Objects
    colours: np.ndarray
    action: np.ndarray | None
    next_id: int
    model: str
    joints: np.ndarray | None = None
    time: float | None = None
    camera: CameraHistory = dataclasses.field(default_factory=CameraHistory)
    past: Any = None

    def __post_init__(self) -> None:
        for array in (*vars(self).values(), *vars(self.objects).values()):
            if isinstance(array, np.ndarray):
                array.setflags(write=False)


def public_fields(description: Description, described: Mapping[str, np.ndarray], ids: np.ndarray) -> dict[str, Any]:
    """What a graph says of all the memory slots, with any axes in front, as the fields of `Objects` and `Future`."""
    slots, settings, used = described["slots"], description.settings.stream, ids != FREE
    visibility = slots[..., 1:, 0]
    return {
        "slots": slots[..., 1:, :],
        "background": slots[..., 0, :],
        "centroids": description.spec.geometry.to_camera(described["centroids"]),
        "visible": (visibility > settings.visible_above) & used,
        "ids": np.broadcast_to(ids, visibility.shape),
        "held": (described.get("held", np.zeros_like(visibility)) > settings.held_above) & used,
        "joints": described.get("joints"),
    }
