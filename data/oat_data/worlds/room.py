"""The room: a first-person agent walks and turns among objects that stand still."""

from typing import NamedTuple

import mujoco
import numpy as np

from oat_data.worlds.camera import Camera
from oat_data.worlds.look import COLOURS, random_look
from oat_data.worlds.render import Scene, numbers
from oat_data.worlds.shapes import SHAPES

STEP_SECONDS = 0.2
OBJECT_COUNTS = range(10, 46)
SIZES = (0.42, 0.51, 0.62)  # metres

_EYE_HEIGHT = 1.7
_PITCH = np.radians(33)
_FIELD_OF_VIEW = np.radians(52)
_ROAM = 0.6  # metres from the room's centre
_CLEARANCE = 0.6  # between the agent's path and any object
_GLANCE = np.radians(55)  # the furthest that the agent turns from its first heading
_FOOTPRINT = 0.6  # the radius of a shape of size one


class Furnishing(NamedTuple):
    shape: str
    colour: str
    size: float
    spot: np.ndarray  # x, y
    angle: float


def random_walk(rng: np.random.Generator, steps: int) -> tuple[np.ndarray, np.ndarray]:
    """Poses [steps+1,3] as x, y and heading, and the actions between them, float32 [steps,2].

    An action is metres forward and radians to the left. The agent looks to one side and then to the other, so that
    objects leave the view and come back.
    """
    poses = [np.array([*rng.uniform(-_ROAM / 2, _ROAM / 2, 2), rng.uniform(-np.pi, np.pi)])]
    actions, action = [], np.zeros(2)
    side, remaining = rng.choice([-1, 1]), 0
    for _ in range(steps):
        x, y, heading = poses[-1]
        if remaining == 0:
            remaining = int(rng.integers(4, 9))
            side = -side if rng.random() < 0.85 else side
            turn = (poses[0][2] + side * rng.uniform(0, _GLANCE) - heading) / remaining
            wanted = np.array([rng.uniform(-0.08, 0.14), np.clip(turn, -0.12, 0.12)])
        remaining -= 1
        if np.hypot(x, y) > _ROAM and wanted[0] * (x * np.cos(heading) + y * np.sin(heading)) > 0:
            wanted[0] *= -1
        action = (0.35 * action + 0.65 * wanted + rng.normal(0, 0.008, 2)).astype(np.float32)
        forward, heading = float(action[0]), heading + action[1]
        poses.append(np.array([x + forward * np.cos(heading), y + forward * np.sin(heading), heading]))
        actions.append(action)
    return np.stack(poses), np.stack(actions)


def eye(pose: np.ndarray) -> Camera:
    """The agent's camera at a pose [3]."""
    return Camera(np.array([*pose[:2], _EYE_HEIGHT]), pose[2], _PITCH, _FIELD_OF_VIEW)


def random_furnishings(rng: np.random.Generator, path: np.ndarray) -> tuple[list[Furnishing], float]:
    """Objects clear of each other and of the agent's path [T,2], and half the side of a square room that holds them."""
    count = rng.choice(OBJECT_COUNTS)
    half_side = 2.3 + 0.025 * count
    spots, radii = path, np.full(len(path), _CLEARANCE)
    furnishings = []
    for size in np.sort(rng.choice(SIZES, count))[::-1]:  # the large ones first, while there is space
        radius = _FOOTPRINT * size
        while True:
            candidates = rng.uniform(-1, 1, (64, 2)) * (half_side - radius)
            free = (np.linalg.norm(candidates[:, None] - spots, axis=-1) > radii + radius).all(axis=1)
            if free.any():
                break
            half_side *= 1.005
        spot = candidates[free.argmax()]
        spots, radii = np.vstack([spots, spot]), np.append(radii, radius)
        shape, colour = str(rng.choice(list(SHAPES))), str(rng.choice(list(COLOURS)))
        furnishings.append(Furnishing(shape, colour, size, spot, rng.uniform(0, 2 * np.pi)))
    return furnishings, half_side


def build(rng: np.random.Generator, furnishings: list[Furnishing], half_side: float) -> tuple[Scene, mujoco.MjData]:
    """A room with a random floor, wall colour and light. The objects' ids count from 1."""
    paint = numbers(*(rng.uniform(0.8, 0.94) + rng.uniform(-0.05, 0.05, 3)), 1)
    walls = "".join(
        f'<geom type="plane" size="0 0 1" pos="{numbers(-x * half_side, -y * half_side, 0)}" zaxis="{x} {y} 0" '
        f'rgba="{paint}"/>'
        for x, y in ((1, 0), (-1, 0), (0, 1), (0, -1))
    )
    model = mujoco.MjModel.from_xml_string(f"""<mujoco>
        <compiler angle="radian"/><size nuser_geom="1" memory="1M"/>
        <worldbody><geom type="plane" size="0 0 1"/>{walls}
            {"".join(_body(id_, item) for id_, item in enumerate(furnishings, 1))}</worldbody>
    </mujoco>""")
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    return Scene(model, random_look(rng, period=6.0)), data


def _body(id_: int, item: Furnishing) -> str:
    paint = numbers(*COLOURS[item.colour], 1)
    geoms = "".join(
        f'<geom type="{part.kind}" pos="{numbers(*np.multiply(part.centre, item.size))}" zaxis="{numbers(*part.axis)}" '
        f'size="{numbers(*np.multiply(part.size, item.size))}" rgba="{paint}" user="{id_}"/>'
        for part in SHAPES[item.shape]
    )
    shadow = f'<site pos="0 0 {0.45 * item.size}" size="{0.42 * item.size}"/>'
    return f'<body pos="{numbers(*item.spot, 0)}" euler="0 0 {item.angle}">{geoms}{shadow}</body>'
