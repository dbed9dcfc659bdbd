"""The world model as a robot uses it."""

from __future__ import annotations

import copy
import os
from pathlib import Path
from typing import Any, Sequence

import numpy as np

from oat_runtime import bundle, spec
from oat_runtime.actions import ActionChecker
from oat_runtime.backends import Backend, OnnxBackend, TensorFlowBackend
from oat_runtime.errors import OatError
from oat_runtime.imagination import decode, imagine
from oat_runtime.results import Future, Objects, Picture, Slots, State
from oat_runtime.tracking import Tracker


class WorldModel:
    """Tracks the objects in a stream of frames, imagines what actions would do to them, and plans.

    Frames are uint8 [H,W,3], of the size that the camera had at conversion or of the model's own. Actions are in the
    robot's own units. One thread may call `observe`, `reset` and `restore`; any thread may call the rest meanwhile.

    Args:
        path: the folder that `oat export` wrote.
        backend: "onnx", or "saved_model" where TensorFlow is installed.
        providers: ONNX Runtime's execution providers; the CPU by default. One that does not start is an error.
        threads: the most cores that ONNX Runtime may use; by default all, up to four.
        bgr: the frames passed in, and those that `overlay` returns, have OpenCV's colour order.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        backend: str = bundle.ONNX,
        providers: Sequence[Any] | str | None = None,
        threads: int | None = None,
        bgr: bool = False,
    ) -> None:
        if backend not in (bundle.ONNX, bundle.SAVED_MODEL):
            raise OatError(f"there is no backend {backend!r}; choose {bundle.ONNX} or {bundle.SAVED_MODEL}")
        if backend == bundle.SAVED_MODEL and (providers or threads):
            raise OatError("providers and threads are settings of the onnx backend; set TensorFlow's in tf.config")
        description = bundle.open_bundle(Path(path), backend)
        graphs = Path(path) / backend
        runner = OnnxBackend(graphs, providers, threads) if backend == bundle.ONNX else TensorFlowBackend.load(graphs)
        self._attach(description, runner, bgr)
        # Two ticks now, so that the robot's first is as quick as any other and a provider that fails does so here.
        blank = np.zeros((*self.spec.size, 3), np.uint8)
        self._tracker.advance(self._tracker.start(blank), blank, np.array(self.spec.actions.mean, np.float32))

    @classmethod
    def from_backend(cls, description: bundle.Description, backend: Backend, *, bgr: bool = False) -> WorldModel:
        """A world model on graphs that are not in a bundle."""
        world = cls.__new__(cls)
        world._attach(description, backend, bgr)
        return world

    def _attach(self, description: bundle.Description, backend: Backend, bgr: bool) -> None:
        self.description, self.backend, self.bgr = description, backend, bgr
        self.spec = description.spec
        self.stride, self.step_seconds = self.spec.stride, self.spec.step_seconds
        self._tracker = Tracker(description, backend)
        self._check_actions = ActionChecker(self.spec)
        # Replaced whole and never changed, so a second thread sees one tick or the next and needs no lock.
        self._state: State | None = None

    @property
    def state(self) -> State | None:
        """A snapshot for `restore`. None before the first frame."""
        return self._state

    def restore(self, state: State | None) -> None:
        """Go back to a snapshot of this model's stream."""
        if state is not None and not isinstance(state, State):
            raise OatError(f"restore takes what `world.state` gave, not {type(state).__name__}")
        if state is not None and state.model != self.description.fingerprint:
            raise OatError("this state comes from a model with other weights; reset and observe again")
        self._state = state

    def reset(self) -> None:
        """Forget the scene. Ids start again from 0."""
        self._state = None

    def copy(self) -> WorldModel:
        """A second stream that starts from this one's state and shares its graphs."""
        return copy.copy(self)

    def observe(self, frame: np.ndarray | None, action: Any = None) -> Objects:
        """Take one model step: `action` [A], then the `frame` that it led to.

        `action` is None on the first call after `reset`, and only then. With `frame` None the objects coast on their
        prediction. A call that raises leaves the state as it was.
        """
        state = self._state
        if state is None:
            if frame is None or action is not None:
                raise OatError("the first call after reset takes a frame and no action: observe(frame)")
            state = self._tracker.start(self._prepare(frame))
        elif action is None:
            raise OatError("observe needs the action that led to this frame; call reset() first to start a new episode")
        else:
            prepared = None if frame is None else self._prepare(frame)
            state = self._tracker.advance(state, prepared, self._check_actions(action, "A"))
        self._state = state
        return state.objects

    def imagine(self, actions: Any) -> Future:
        """What follows `actions`, [T,A] or [N,T,A], of which the first is taken now. Changes no state."""
        state = self._started("imagine")
        return imagine(self.description, self.backend, state, self._check_actions(actions, "TA", "NTA"))

    def decode(self, slots: Slots) -> Picture:
        """Draw `Objects` or a `Future`, in RGB, from the slots and the weights alone."""
        return decode(self.description, self.backend, slots)

    def segment(self, frame: np.ndarray) -> np.ndarray:
        """The attention's uint8 labels [H,W] for one frame: 0 for the background, else the detection's index."""
        return self.backend.run("encode", frames=self._prepare(frame)[None])["masks"][0].argmax(0).astype(np.uint8)

    def combine_actions(self, actions: Any) -> np.ndarray:
        """The actions [stride,A] or [T,stride,A] taken at the camera's rate, as one for each model step."""
        values = self._check_actions.well_formed(actions, "SA", "TSA")
        if values.shape[-2] != self.stride:
            raise OatError(f"one model step combines {self.stride} actions (the stride), not {values.shape[-2]}")
        return spec.combine_actions(values, self.spec.combine)

    def split_action(self, action: Any) -> np.ndarray:
        """A model step's action [A] or [T,A] as the [stride,A] or [T,stride,A] to take at the camera's rate."""
        return spec.split_action(self._check_actions.well_formed(action, "A", "TA"), self.spec.combine, self.stride)

    def _prepare(self, frame: np.ndarray) -> np.ndarray:
        prepared = self.spec.geometry.prepare_frame(frame)
        # Resizing treats the channels alike, so they are swapped afterwards, on far fewer pixels.
        return np.ascontiguousarray(prepared[..., ::-1] if self.bgr else prepared)

    def _started(self, method: str) -> State:
        state = self._state
        if state is None:
            raise OatError(f"{method} needs a scene: call observe(frame) first")
        return state
