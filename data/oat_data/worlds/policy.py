"""The scripted operator of the tabletop's arm.

A move is a generator of the fingertip's wanted displacements [2], one a step. It reads the world as it goes.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from oat_data.worlds import arm, table
from oat_data.worlds.tabletop import Tabletop

Move = Iterator[np.ndarray]

_TRAVEL = 0.03  # metres a step
_ORBIT = 0.088  # from an object's centre, clear of its corners
_TOUCH = 0.052  # from its centre, about where the finger meets it
_AWAY = np.array([0.0, 1.0])  # from the camera: an object on this side of the finger is behind the hand
_TREMOR = np.array([0.01, 0.004, 0.004, 0.04, 0.06, 0.25])  # radians


def play(world: Tabletop, rng: np.random.Generator) -> Move:
    """For ever: mostly pushes, and now and then hides an object, wanders or waits."""
    while True:
        index, choice = _pick(world, rng), rng.random()
        if choice < 0.62:
            offset = rng.uniform(-table.ZONE, table.ZONE) - world.objects[index]
            direction = offset / np.linalg.norm(offset)
            yield from approach(world, index, direction)
            yield from push(world, index, direction, float(np.linalg.norm(offset)), rng.uniform(0.012, 0.026))
        elif choice < 0.8:
            yield from hide(world, index)
            yield from wait(rng.geometric(1 / 7))
            if rng.random() < 0.5:
                room = table.ZONE[1] - world.objects[index, 1]
                yield from push_hidden(world, index, min(rng.uniform(0.05, 0.16), room), rng.uniform(0.005, 0.016))
                yield from wait(rng.geometric(1 / 5))
            yield from withdraw(world, rng)
        elif choice < 0.95:
            yield from go(world, rng.uniform(table.TIP_LOW, table.TIP_HIGH), rng.uniform(0.015, 0.036))
        else:
            yield from wait(int(rng.integers(2, 6)))


def fumble(world: Tabletop, rng: np.random.Generator) -> Move:
    """For ever: strokes that are aimed badly and never corrected, so that objects slip off, are grazed or are missed.

    `play` steers after its object. A model that sees nothing else learns that an object follows the hand.
    """
    while True:
        index = _pick(world, rng)
        if rng.random() < 0.6:
            offset = rng.uniform(-table.ZONE, table.ZONE) - world.objects[index]
            yield from approach(world, index, offset / np.linalg.norm(offset))
        x, y = world.objects[index] + rng.normal(0, 0.025, 2) - world.tip
        heading, speed = np.arctan2(y, x), rng.uniform(0.01, 0.03)
        yield from _stroke(rng, heading, speed, int((np.hypot(x, y) + rng.uniform(-0.04, 0.1)) / speed))
        if rng.random() < 0.6:
            yield from _stroke(rng, rng.uniform(0, 2 * np.pi), rng.uniform(0.008, 0.03), int(rng.integers(2, 6)))
        if rng.random() < 0.15:
            yield from wait(int(rng.integers(1, 4)))


def _stroke(rng: np.random.Generator, heading: float, speed: float, steps: int) -> Move:
    for angle in heading + rng.normal(0, 0.1) * np.arange(max(steps, 1)):
        yield speed * np.array([np.cos(angle), np.sin(angle)])


def _pick(world: Tabletop, rng: np.random.Generator) -> int:
    """Near objects are chosen more often, so that less of an episode is travel."""
    nearness = np.linalg.norm(world.objects - world.tip, axis=1) ** -2
    return int(rng.choice(len(nearness), p=nearness / nearness.sum()))


def wait(steps: int) -> Move:
    for _ in range(steps):
        yield np.zeros(2)


def go(world: Tabletop, goal: np.ndarray, speed: float = _TRAVEL) -> Move:
    """Straight to a point, through whatever is in the way."""
    goal = np.clip(goal, table.TIP_LOW, table.TIP_HIGH)
    for _ in range(12):
        if np.linalg.norm(goal - world.tip) < 0.012:
            return
        yield _limit(0.7 * (goal - world.tip), speed)


def approach(world: Tabletop, index: int, direction: np.ndarray) -> Move:
    """Round an object, to the side from which it can be pushed in a direction [2]."""
    for _ in range(18):
        centre = world.objects[index]
        offset = world.tip - centre
        bearing, distance = np.arctan2(offset[1], offset[0]), np.linalg.norm(offset)
        turn = (np.arctan2(-direction[1], -direction[0]) - bearing + np.pi) % (2 * np.pi) - np.pi
        if abs(turn) < 0.4 and distance < _ORBIT + 0.03:
            return
        tangent = max(np.arccos(min(_ORBIT / distance, 1)), 0.5)
        bearing += np.clip(turn, -tangent, tangent)
        yield _limit(centre + _ORBIT * np.array([np.cos(bearing), np.sin(bearing)]) - world.tip, _TRAVEL)


def push(world: Tabletop, index: int, direction: np.ndarray, distance: float, speed: float) -> Move:
    """Pushes an object along a direction [2], steering to stay behind it, until it has gone far enough or slips off."""
    start, side = world.objects[index], np.array([-direction[1], direction[0]])
    for _ in range(int(max(distance, 0) / speed) + 10):
        offset = world.objects[index] - world.tip
        if (world.objects[index] - start) @ direction >= distance or offset @ direction < 0.015:
            return
        yield _limit(speed * direction + 0.6 * (offset @ side) * side, _TRAVEL)


def hide(world: Tabletop, index: int) -> Move:
    """Brings the hand between the camera and an object."""
    yield from approach(world, index, _AWAY)
    for _ in range(4):
        yield _limit(0.5 * (world.objects[index] - _TOUCH * _AWAY - world.tip), _TRAVEL)


def push_hidden(world: Tabletop, index: int, distance: float, speed: float) -> Move:
    """After `hide`, pushes the object away from the camera, which keeps it behind the hand."""
    return push(world, index, _AWAY, distance, speed)


def withdraw(world: Tabletop, rng: np.random.Generator) -> Move:
    """After `hide`, moves back and to one side, which uncovers the object."""
    yield from go(world, world.tip - 0.035 * _AWAY)
    yield from go(world, world.tip + np.array([rng.choice([-1, 1]) * rng.uniform(0.1, 0.16), -rng.uniform(0, 0.06)]))


def actions(world: Tabletop, moves: Iterable[np.ndarray], rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Turns moves into the world's actions, float32 [A], with the inertia and unsteadiness of a hand on a joystick."""
    target, velocity, tremor = world.tip, np.zeros(2), np.zeros(6)
    for wanted in moves:
        velocity = 0.3 * velocity + 0.7 * wanted + rng.normal(0, 0.1 * np.linalg.norm(wanted) + 1e-4, 2)
        target = np.clip(target + velocity, table.TIP_LOW, table.TIP_HIGH)
        # Without motion of their own, six joints would only trace a surface of two dimensions.
        tremor = 0.95 * tremor + 0.3 * rng.normal(0, _TREMOR)
        action = target if world.control == "tip" else arm.joints_for(target) + tremor
        yield np.clip(action, world.action_low, world.action_high).astype(np.float32)


def _limit(vector: np.ndarray, length: float) -> np.ndarray:
    return vector * length / max(float(np.linalg.norm(vector)), length)
