"""Doubt and the radius against a simulator's truth, on the trials of the cube scene and their random branches."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from benchmarks.doubt.scores import auroc, coverage, finds, pixel_error, radius_cases, remember
from benchmarks.grasping.cubes import as_episode
from benchmarks.grasping.following import object_near
from benchmarks.quality.figure import Figure
from oat_runtime import Future, State, WorldModel

OFF_PIXELS = 5  # an unroll that ends further than this from the truth is wrong
_TRACKED_PIXELS, _NAMED_PIXELS = (
    5,
    3,
)  # how near to a cube a slot must be to have its error scored, and to take its name


def measure(world: WorldModel, trials: Path, branches: dict[str, np.ndarray]) -> list[Figure]:
    """From each branch's moment there are two unrolls: on the recorded actions, and on the random ones."""
    scores: dict[str, list[float]] = defaultdict(list)
    wrong, is_random, sound, true_inside, found = [], [], [], defaultdict(list), []
    paths = sorted(trials.glob("*.npz"))
    for path in paths:
        trial = dict(np.load(path))
        states, centres = remember(world, as_episode(trial)), trial["corners"].mean(2)
        found += _found_again(world, states[0], centres[0])
        if not trial["miss"]:
            sound.append(radius_cases(world, states, trial["actions"]))
        for index in np.flatnonzero(branches["seed"] == int(path.stem)):
            moment = branches["moment"][index]
            end = moment + len(branches["actions"][index])
            world.restore(states[moment])
            cases = {
                False: (trial["actions"][moment:end], trial["joints"][end], centres[end]),
                True: (branches["actions"][index], branches["joints"][index], branches["corners"][index].mean(1)),
            }
            picture = pixel_error(world, trial["frames"][moment])
            for random, (actions, joints, ends) in cases.items():
                future = world.imagine(actions)
                errors, radii = _errors(world, future, trial["frames"][moment], joints, centres[moment], ends)
                wrong.append(errors.max() > OFF_PIXELS)
                is_random.append(random)
                kind = "random actions" if random else "a miss" if trial["miss"] else "a grasp"
                true_inside[kind] += list(errors <= radii)
                scores["doubt"].append(future.doubt[-1])
                scores["one-step surprise"].append(states[moment].objects.surprise.max())
                scores["pixel error"].append(picture)
                scores["the actions' size"].append(np.linalg.norm(actions / world.spec.actions.scale))

    figures = [Figure("unrolls that end over 5 pixels off", float(np.mean(wrong)), count=len(wrong))]
    for name, values in scores.items():
        targets = (0.8, 0.95) if name == "doubt" else (None, None)
        figures.append(Figure(f"AUROC of {name}", auroc(values, wrong), *targets, count=len(wrong)))
        for kind, part in (("random", np.array(is_random)), ("recorded", ~np.array(is_random))):
            value = auroc(np.array(values)[part], np.array(wrong)[part])
            figures.append(Figure(f"AUROC of {name}, {kind} actions alone", value, count=int(part.sum())))
    figures += coverage(sound)
    for kind, inside in true_inside.items():
        name = f"the simulator's centres inside the last radius, on {kind}"
        figures.append(Figure(name, float(np.mean(inside)), count=len(inside)))
    return [*figures, Figure("cubes in view that are found by name", float(np.mean(found)), count=len(found))]


def _errors(
    world: WorldModel, future: Future, frame: np.ndarray, joints: np.ndarray, starts: np.ndarray, ends: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The last errors and radii of the robot and of each tracked cube. The robot's truth is where its joints put it."""
    sight, robot, posed = world.state.objects, world.description.robot_slot, world.copy()
    posed.reset()
    truths = {robot: posed.observe(frame, joints=joints).centroids[robot]}
    tracked = np.flatnonzero((sight.ids >= 0) & (np.arange(len(sight.ids)) != robot))
    for start, end in zip(starts, ends, strict=True):
        distances = np.linalg.norm(sight.centroids[tracked] - start, axis=-1)
        if distances.min(initial=np.inf) <= _TRACKED_PIXELS:
            truths[tracked[distances.argmin()]] = end
    slots = list(truths)
    return np.linalg.norm(future.centroids[-1, slots] - list(truths.values()), axis=-1), future.radius[-1, slots]


def _found_again(world: WorldModel, state: State, centres: np.ndarray) -> list[bool]:
    """Each cube is named in the first trial that tracks it, and sought in the others."""
    world.restore(state)
    outcomes = []
    for cube, centre in enumerate(centres):
        identity, name = object_near(world, state.objects, centre), f"cube {cube}"
        if identity is None:
            continue
        if np.linalg.norm(state.objects.centroids[state.objects.ids == identity] - centre) > _NAMED_PIXELS:
            continue
        if name in world.names:
            outcomes.append(finds(world, name, identity))
        else:
            world.name(identity, name)
    return outcomes
