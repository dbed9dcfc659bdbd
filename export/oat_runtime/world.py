"""The world model as a robot uses it."""

from __future__ import annotations

import copy
import dataclasses
import os
import warnings
from pathlib import Path
from typing import Any, Iterable, Mapping, Sequence, Union

import numpy as np

from oat_runtime import bundle, drawing, naming, spec
from oat_runtime.actions import ActionChecker
from oat_runtime.backends import Backend, OnnxBackend, TensorFlowBackend
from oat_runtime.camera_faults import Look
from oat_runtime.doubt.doubter import Doubter
from oat_runtime.errors import OatError, StreamWarning
from oat_runtime.imagination import Imagination, decode
from oat_runtime.observation import Observation
from oat_runtime.planning import planner, ranking
from oat_runtime.planning.costs import Cost
from oat_runtime.planning.goals import targets_now
from oat_runtime.planning.policy import Policy
from oat_runtime.planning.probes import driven_ids
from oat_runtime.planning.sampling import Propose
from oat_runtime.planning.space import ActionSpace
from oat_runtime.results import Future, Objects, Picture, Plan, Ranking, Slots, State
from oat_runtime.sensing import Frame, check_cameras, check_time, first_frame, sense
from oat_runtime.settings import Settings
from oat_runtime.tracking import Tracker
from oat_runtime.watching.watcher import Watcher, asking

Targets = Union[Mapping[Any, Any], Sequence[Mapping[Any, Any]]]


class WorldModel:
    """Tracks the objects in a stream of frames, imagines what actions would do to them, and plans.

    A frame is uint8 [H,W,3], of the size that the camera had at conversion or of the model's own, or `{name: frame}`
    for several cameras. Actions and joints are in the robot's own units. One thread may call `observe`, `reset` and
    `restore`; any thread may call the rest meanwhile.

    Args:
        path: the folder that `oat export` wrote.
        backend: "onnx", or "saved_model" where TensorFlow is installed.
        providers: ONNX Runtime's execution providers; the CPU by default. One that does not start is an error.
        threads: the most cores that ONNX Runtime may use; by default all, up to four.
        bgr: the frames passed in, and those that `overlay` returns, have OpenCV's colour order.
        false_alarms: the share of sound episodes that may raise an alarm; by default the bundle's, which is 0.1.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        backend: str = bundle.ONNX,
        providers: Sequence[Any] | str | None = None,
        threads: int | None = None,
        bgr: bool = False,
        false_alarms: float | None = None,
    ) -> None:
        if backend not in (bundle.ONNX, bundle.SAVED_MODEL):
            raise OatError(f"there is no backend {backend!r}; choose {bundle.ONNX} or {bundle.SAVED_MODEL}")
        if backend == bundle.SAVED_MODEL and (providers or threads):
            raise OatError("providers and threads are settings of the onnx backend; set TensorFlow's in tf.config")
        description = bundle.open_bundle(Path(path), backend)
        description = description if false_alarms is None else asking(description, false_alarms)
        graphs = Path(path) / backend
        runner = OnnxBackend(graphs, providers, threads) if backend == bundle.ONNX else TensorFlowBackend.load(graphs)
        self._attach(description, runner, bgr)
        if self._watcher:
            self._watcher.warn_if_unsure()
        # A tick now, so that the robot's first is as quick as any other and a provider that fails does so here.
        blank = np.zeros((*self.spec.size, 3), np.uint8)
        observation = sense(description, blank, self.spec.joints and self.spec.joints.mean, bgr)
        state = self._tracker.correct(self._tracker.empty, observation)
        self._tracker.predict(state, np.array(self.spec.actions.mean, np.float32))

    @classmethod
    def from_backend(cls, description: bundle.Description, backend: Backend, *, bgr: bool = False) -> WorldModel:
        """A world model on graphs that are not in a bundle."""
        world = cls.__new__(cls)
        world._attach(description, backend, bgr)
        return world

    def _attach(self, description: bundle.Description, backend: Backend, bgr: bool) -> None:
        self.description, self.backend, self.bgr = description, backend, bgr
        self.spec, self.settings = description.spec, description.settings
        self.stride, self.step_seconds = self.spec.stride, self.spec.step_seconds
        self._tracker, self._doubter = Tracker(description, backend), Doubter.of(description)
        self._watcher, self._policy = Watcher.of(description, backend), Policy.of(description)
        self.names: naming.Names = {}
        self._check_actions = ActionChecker(self.spec, self.settings.stream)
        # Replaced whole and never changed, so a second thread sees one tick or the next and needs no lock.
        self._state: State | None = None
        self._last_goal: tuple[list[bytes], State] | None = None

    @property
    def false_alarms(self) -> float | None:
        """The share of sound episodes that may raise an alarm. None if only the checks on each frame are made."""
        return None if self._watcher is None else self._watcher.false_alarms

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
        """Forget the scene. Ids start again from 0, and `names` stay."""
        self._state = self._last_goal = None

    def copy(self) -> WorldModel:
        """A second stream that starts from this one's state and shares its graphs."""
        return copy.copy(self)

    def with_settings(self, settings: Settings) -> WorldModel:
        """A `copy` that tracks and plans with other settings than the bundle's."""
        return self._with(settings=settings)

    def with_calibration(self, calibration: Mapping[str, Any]) -> WorldModel:
        """A `copy` with another calibration than the bundle's."""
        return self._with(calibration=dict(calibration))

    def _with(self, **changes: Any) -> WorldModel:
        world = self.from_backend(dataclasses.replace(self.description, **changes), self.backend, bgr=self.bgr)
        world.restore(self._state)
        world.names = self.names
        return world

    def observe(
        self, frame: Frame | None, action: Any = None, *, joints: Any = None, time: float | None = None
    ) -> Objects:
        """Take one model step: `action` [A], then the `frame` that it led to. A call that raises changes nothing.

        Args:
            frame: if it is None, the objects coast on their prediction. So they do, with an `alarm`, if it is blank,
                covered or corrupt.
            action: None on the first call after `reset`, and only then.
            joints: [J], measured with the frame. A model that does not read them ignores them.
            time: when the frame was taken, in seconds. There is a warning unless it is a step after the last.
        """
        check_cameras(self.description, frame)
        state, frame = self._state, None if first_frame(self.spec, frame) is None else frame
        if state is None and (frame is None or action is not None):
            raise OatError("the first call after reset takes a frame and no action: observe(frame)")
        if state is not None and action is None:
            raise OatError("observe needs the action that led to this frame; call reset() first to start a new episode")
        state = state or self._tracker.empty
        action = None if action is None else self._check_actions(action, "A")
        time = check_time(self.description, time, state.time)
        observation = None if frame is None else sense(self.description, frame, joints, self.bgr)
        state = dataclasses.replace(self._tracker.tick(state, action, observation), time=time)
        state = self._watcher.watch(state, observation) if self._watcher else dataclasses.replace(state, past=None)
        if state.objects.alarm:
            warnings.warn(f"{state.objects.alarm.cause}: see objects.alarm", StreamWarning, stacklevel=2)
        self._state = state
        return state.objects

    def imagine(self, actions: Any) -> Future:
        """What follows `actions`, [T,A] or [N,T,A], of which the first is taken now. Changes no state."""
        return self._imagination("imagine").imagine(self._check_actions(actions, "TA", "NTA"))

    def plan(
        self,
        goal_frame: Frame | None = None,
        horizon: int | None = None,
        *,
        goal_joints: Any = None,
        targets: Targets | None = None,
        cost: Cost | None = None,
        ignore: Iterable[int | str] = (),
        low: Any = None,
        high: Any = None,
        max_change: Any = None,
        last_action: Any = None,
        warm_start: Any = None,
        time_budget: float | None = None,
        candidates: int | None = None,
        iterations: int | None = None,
        seed: int | np.random.Generator | None = None,
        robot_pose: bool | None = None,
        proposals: str | Propose | None = None,
    ) -> Plan:
        """Search for `horizon` actions that bring the objects to a goal. Changes no state.

        Args:
            goal_frame: a frame of the scene as it should be.
            horizon, candidates, iterations: steps, sequences in a round, and rounds; by default the bundle's.
            goal_joints: the joints in that frame, for a model that reads them. Without them the robot has no goal.
            targets: camera pixels x, y by object id or name. For these objects they replace the goal frame. A list
                of such mappings is done in order.
            cost: takes a `Future` [N,T,...] and its actions [N,T,A], and gives costs [N], which are added.
            ignore: ids or names whose place in the goal frame does not matter.
            low, high, max_change: bounds on the actions and on their change in a step; by default the recordings'.
            last_action: the action that the plan follows on from; by default the last one observed.
            warm_start: a first guess [T',A], usually what is left of the last plan: `plan.actions[1:]`.
            time_budget: seconds after which the best plan so far is returned.
            seed: makes a plan that has no time budget repeatable.
            robot_pose: the robot must end as the goal frame shows it. By default it must if `goal_joints` are given.
            proposals: "learned", "random", or a function from a count N, the horizon and a NumPy generator to
                sequences [N,T,A]. By default the bundle's learned ones, with random ones beside them unless the model
                keeps a slot for the robot; and random ones alone if it has learned none, or `cost` is the only goal.
        """
        deadline = planner.deadline_after(time_budget)
        imagination = self._imagination("plan")
        request = planner.Request(
            **self._goal_arguments(imagination.state, goal_frame, goal_joints, targets, ignore),
            cost=cost,
            space=ActionSpace(self.spec.actions, low, high, max_change, self.settings.motion),
            horizon=horizon,
            candidates=candidates,
            iterations=iterations,
            deadline=deadline,
            seed=seed,
            warm_start=warm_start,
            last_action=last_action,
            robot_pose=self._wants_pose(robot_pose, goal_joints),
            proposals=proposals,
        )
        return planner.make_plan(imagination, self._policy, request)

    def propose(
        self,
        goal_frame: Frame | None = None,
        *,
        goal_joints: Any = None,
        targets: Targets | None = None,
        ignore: Iterable[int | str] = (),
        robot_pose: bool | None = None,
        last_action: Any = None,
    ) -> np.ndarray:
        """The next few actions [K,A] that the recordings suggest for a goal, unchecked. The arguments are `plan`'s."""
        imagination = self._imagination("propose")
        request = planner.Request(
            **self._goal_arguments(imagination.state, goal_frame, goal_joints, targets, ignore),
            space=ActionSpace(self.spec.actions),
            robot_pose=self._wants_pose(robot_pose, goal_joints),
            last_action=last_action,
        )
        return planner.propose(imagination, self._policy, request)

    def rank(
        self,
        chunks: Any,
        goal_frame: Frame | None = None,
        *,
        goal_joints: Any = None,
        targets: Targets | None = None,
        cost: Cost | None = None,
        ignore: Iterable[int | str] = (),
    ) -> Ranking:
        """Score a policy's candidate `chunks` [N,T,A] against a goal. Changes no state.

        The goal is as in `plan` with `robot_pose=False`: even with `goal_joints`, the robot's pose counts for little.
        """
        imagination, chunks = self._imagination("rank"), self._check_actions(chunks, "NTA")
        goal = self._goal_arguments(imagination.state, goal_frame, goal_joints, targets, ignore)
        return ranking.rank(imagination, chunks, cost=cost, **goal)

    def name(self, identity: int, name: str) -> None:
        """Remember the visible object with this id in `names`, which is plain data that may be saved and set."""
        self.names = naming.with_name(self.description, self._imagination("name").state, self.names, identity, name)

    def find(self, name: str) -> int | None:
        """The id that a named object has now, or None if nothing like it is tracked."""
        return naming.find(self.description, self._imagination("find").state, self.names, name)

    def driven_ids(self) -> list[int]:
        """The ids of the objects that the actions move directly: the robot or its parts, and what it holds."""
        return driven_ids(self._imagination("driven_ids"))

    def overlay(self, frame: Frame, future: Future | None = None) -> np.ndarray:
        """A copy of the first camera's frame with each id and its path in `future`.

        Without a `future`, the paths are those that repeating the last action would give.
        """
        imagination = self._imagination("overlay")
        state, frame = imagination.state, first_frame(self.spec, frame)
        self.spec.geometry.prepare_frame(frame)  # for its checks
        if future is not None and not isinstance(future, Future):
            raise OatError(f"overlay draws a Future, from imagine or plan.future, not {type(future).__name__}")
        if future is None and state.action is not None:
            future = imagination.imagine(np.tile(state.action, (self.settings.stream.overlay_steps, 1)))
        order = slice(None, None, -1 if self.bgr else 1)
        drawn = drawing.overlay(np.asarray(frame)[..., order], self.spec.geometry, state.objects, future)
        return np.ascontiguousarray(drawn[..., order])

    def decode(self, slots: Slots) -> Picture:
        """Draw `Objects` or a `Future`, in RGB, from the slots and the weights alone."""
        return decode(self.description, self.backend, slots)

    def segment(self, frame: Frame, *, joints: Any = None) -> np.ndarray:
        """The attention's uint8 labels [H,W] for one frame: 0 for the background, else the detection's index."""
        encoded = self._tracker.encode(sense(self.description, frame, joints, self.bgr))
        return encoded["masks"][0].argmax(0).astype(np.uint8)

    def combine_actions(self, actions: Any) -> np.ndarray:
        """The actions [stride,A] or [T,stride,A] taken at the camera's rate, as one for each model step."""
        values = self._check_actions.well_formed(actions, "SA", "TSA")
        if values.shape[-2] != self.stride:
            raise OatError(f"one model step combines {self.stride} actions (the stride), not {values.shape[-2]}")
        return spec.combine_actions(values, self.spec.combine)

    def split_action(self, action: Any) -> np.ndarray:
        """A model step's action [A] or [T,A] as the [stride,A] or [T,stride,A] to take at the camera's rate."""
        return spec.split_action(self._check_actions.well_formed(action, "A", "TA"), self.spec.combine, self.stride)

    def _goal_arguments(
        self, state: State, frame: Frame | None, joints: Any, targets: Any, ignore: Any
    ) -> dict[str, Any]:
        """The goal that `plan`, `propose` and `rank` share, with its frame perceived and ids for its names."""
        if frame is None and joints is not None:
            raise OatError("goal_joints are the joints in a goal frame, so they need one")
        # Objects are found from the frame alone, so any joints will do where the robot has no goal.
        shown = self.spec.joints.mean if joints is None and self.spec.joints else joints
        named = naming.resolved(self.description, state, self.names, targets, ignore)
        picture = None if frame is None else self._perceive_goal(sense(self.description, frame, shown, self.bgr))
        return {
            "picture": picture,
            "knows_robot": joints is not None or "joints" not in self.description.streams,
            "targets": targets_now(self.description, state, named["targets"]),
            "ignore": named["ignore"],
        }

    def _wants_pose(self, asked: bool | None, goal_joints: Any) -> bool:
        return goal_joints is not None and "joints" in self.description.streams if asked is None else asked

    def _perceive_goal(self, observation: Observation) -> State:
        """A control loop plans for one goal many times, so the last is kept."""
        streams = (*observation.cameras.values(), observation.joints)
        key, last = [stream.tobytes() for stream in streams if stream is not None], self._last_goal
        if last and last[0] == key:
            return last[1]
        camera = self.settings.camera
        if camera.checked and Look.of(observation.frames, camera).contrast < camera.blank_contrast:
            raise OatError("the goal frame is blank, so it shows none of the tracked objects; take it again")
        goal = self._tracker.correct(self._tracker.empty, observation)
        self._last_goal = key, goal
        return goal

    def _imagination(self, method: str) -> Imagination:
        state = self._state
        if state is None:
            raise OatError(f"{method} needs a scene: call observe(frame) first")
        return Imagination(self.description, self.backend, state, self._doubter)
