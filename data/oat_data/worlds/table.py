"""Lays out one tabletop: three objects, the arm and the look."""

import mujoco
import numpy as np

from oat_data.worlds import arm
from oat_data.worlds.look import COLOURS, random_look
from oat_data.worlds.render import Scene, numbers

OBJECT_IDS = (2, 3, 4)
OBJECT_HEIGHT = 0.05
TIMESTEP = 0.005
# Where the fingertip may go, and where objects start and are pushed to: x, y in metres from the table's centre.
TIP_LOW, TIP_HIGH = np.array([-0.24, -0.26]), np.array([0.24, 0.26])
ZONE = np.array([0.17, 0.18])

_PALETTE = tuple(COLOURS.values())[:8]
_SHAPES = ("cube", "bar", "cylinder", "triangle", "hexagon")
_CLEARANCE = 0.125


def random_table(rng: np.random.Generator) -> tuple[Scene, np.ndarray]:
    """A scene, and where the fingertip starts [2]."""
    while True:
        spots = rng.uniform(-1, 1, (len(OBJECT_IDS) + 1, 2)) * ZONE
        gaps = np.linalg.norm(spots[:, None] - spots, axis=-1)
        if gaps[np.triu_indices(len(spots), 1)].min() > _CLEARANCE:
            break
    meshes, bodies = zip(*(_object(rng, id_, spot) for id_, spot in zip(OBJECT_IDS, spots, strict=False)), strict=True)
    model = mujoco.MjModel.from_xml_string(f"""<mujoco>
        <compiler angle="radian"/><size nuser_geom="1" memory="1M"/>
        <option timestep="{TIMESTEP}" integrator="implicitfast"/>
        <default><geom friction="0.6"/>{arm.DEFAULTS}</default>
        <asset>{"".join(meshes)}</asset>
        <worldbody><geom type="plane" size="0 0 1"/>{arm.BODIES}{"".join(bodies)}</worldbody>
        <actuator>{arm.SERVOS}</actuator>
    </mujoco>""")
    return Scene(model, random_look(rng, period=0.9)), spots[-1]


def _object(rng: np.random.Generator, id_: int, spot: np.ndarray) -> tuple[str, str]:
    """The XML of an object's mesh, if it needs one, and of its body."""
    shape = rng.choice(_SHAPES)
    radius, half = rng.uniform(0.04, 0.048), OBJECT_HEIGHT / 2
    mesh = ""
    if shape == "cylinder":
        geom = f'type="cylinder" size="{numbers(radius, half)}"'
    elif shape in ("cube", "bar"):
        length, width = (0.85, 0.85) if shape == "cube" else (1.15, 0.6)
        geom = f'type="box" size="{numbers(length * radius, width * radius, half)}"'
    else:
        sides, reach = (3, 1.25 * radius) if shape == "triangle" else (6, 1.05 * radius)
        angles = np.linspace(0, 2 * np.pi, sides, endpoint=False)
        corners = " ".join(numbers(reach * np.cos(a), reach * np.sin(a), z) for a in angles for z in (-half, half))
        mesh, geom = f'<mesh name="prism{id_}" vertex="{corners}"/>', f'type="mesh" mesh="prism{id_}"'
    # Colours are drawn independently, so in a third of the episodes two objects share one.
    colour = _PALETTE[rng.integers(len(_PALETTE))]
    body = f"""<body name="object{id_}" pos="{numbers(*spot, half)}" euler="0 0 {rng.uniform(0, 2 * np.pi)}">
        <freejoint/><geom {geom} user="{id_}" rgba="{numbers(*colour, 1)}" density="600"/>
        <site size="{radius}"/></body>"""
    return mesh, body
