"""The world model as a robot uses it."""

from __future__ import annotations

import copy
import os
import time
from pathlib import Path
from typing import Any, Iterable, Mapping, Sequence

import numpy as np

from oat_runtime import bundle, drawing, spec
from oat_runtime.actions import ActionChecker
from oat_runtime.backends import Backend, OnnxBackend, TensorFlowBackend
from oat_runtime.errors import OatError
from oat_runtime.imagination import Imagination, decode
from oat_runtime.planning import planner
from oat_runtime.planning.probes import driven_rows, resting_action
from oat_runtime.planning.space import ActionSpace
from oat_runtime.results import Future, Objects, Picture, Plan, Slots, State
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
        # A tick now, so that the robot's first is as quick as any other and a provider that fails does so here.
        blank = np.zeros((*self.spec.size, 3), np.uint8)
        self._tracker.predict(self._tracker.start(blank), np.array(self.spec.actions.mean, np.float32))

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
            state = self._tracker.predict(state, self._check_actions(action, "A"))
            if frame is not None:
                state = self._tracker.correct(state, self._prepare(frame))
        self._state = state
        return state.objects

    def imagine(self, actions: Any) -> Future:
        """What follows `actions`, [T,A] or [N,T,A], of which the first is taken now. Changes no state."""
        return self._imagination("imagine").imagine(self._check_actions(actions, "TA", "NTA"))

    def plan(
        self,
        goal_frame: np.ndarray | None = None,
        horizon: int = planner.HORIZON,
        *,
        targets: Mapping[int, Any] | None = None,
        cost: planner.Cost | None = None,
        ignore: Iterable[int] = (),
        low: Any = None,
        high: Any = None,
        max_change: Any = None,
        last_action: Any = None,
        warm_start: Any = None,
        time_budget: float | None = None,
        candidates: int = planner.CANDIDATES,
        iterations: int = planner.ITERATIONS,
        seed: int | np.random.Generator | None = None,
    ) -> Plan:
        """Search for `horizon` actions that bring the objects to a goal. Changes no state.

        Args:
            goal_frame: a frame of the scene as it should be.
            targets: camera pixels x, y by object id. For these objects they replace the goal frame.
            cost: takes a `Future` [N,T,...] and its actions [N,T,A], and gives costs [N], which are added.
            ignore: ids whose place in the goal frame does not matter.
            low, high, max_change: bounds on the actions and on their change in a step; by default the recordings'.
            last_action: the action that the plan follows on from; by default the last one observed.
            warm_start: a first guess [T',A], usually what is left of the last plan: `plan.actions[1:]`.
            time_budget: seconds after which the best plan so far is returned.
            candidates, iterations: sequences scored in each round, and rounds.
            seed: makes a plan that has no time budget repeatable.
        """
        if time_budget is not None and not 0 < time_budget < np.inf:
            raise OatError(f"time_budget must be a positive number of seconds, not {time_budget}")
        deadline = None if time_budget is None else time.perf_counter() + time_budget
        imagination = self._imagination("plan")
        request = planner.Request(
            picture=None if goal_frame is None else self._tracker.start(self._prepare(goal_frame)),
            targets={} if targets is None else targets,
            cost=cost,
            ignore=ignore,
            space=ActionSpace(self.spec.actions, low, high, max_change),
            horizon=horizon,
            candidates=candidates,
            iterations=iterations,
            deadline=deadline,
            seed=seed,
            warm_start=warm_start,
            last_action=last_action,
        )
        return planner.make_plan(imagination, request)

    def driven_ids(self) -> list[int]:
        """The ids of the objects that the actions move directly: the arm's parts, and what it holds."""
        imagination, space = self._imagination("driven_ids"), ActionSpace(self.spec.actions)
        action = imagination.state.action
        driven = driven_rows(imagination, space, resting_action(imagination, space) if action is None else action)
        return imagination.state.objects.ids[imagination.rows[driven]].tolist()

    def overlay(self, frame: np.ndarray, future: Future | None = None) -> np.ndarray:
        """A copy of `frame` with each object's id and its path in `future`; by default, if the last action is held."""
        imagination = self._imagination("overlay")
        state = imagination.state
        self.spec.geometry.prepare_frame(frame)  # for its checks
        if future is not None and not isinstance(future, Future):
            raise OatError(f"overlay draws a Future, from imagine or plan.future, not {type(future).__name__}")
        if future is None and state.action is not None:
            future = imagination.imagine(np.tile(state.action, (10, 1)))
        order = slice(None, None, -1 if self.bgr else 1)
        drawn = drawing.overlay(np.asarray(frame)[..., order], self.spec.geometry, state.objects, future)
        return np.ascontiguousarray(drawn[..., order])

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

    def _imagination(self, method: str) -> Imagination:
        state = self._state
        if state is None:
            raise OatError(f"{method} needs a scene: call observe(frame) first")
        return Imagination(self.description, self.backend, state)
