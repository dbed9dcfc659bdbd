"""The tabletop's six-jointed arm: its model and its inverse kinematics."""

import numpy as np

from oat_data.worlds.render import numbers

ARM_ID = 1
FINGER_RADIUS = 0.016
# Base, shoulder, elbow, wrist pitch, wrist tilt and the hand's roll, in radians.
JOINT_LOW = np.array([-1.2, 0.1, -2.9, -0.6, -0.5, -1.8])
JOINT_HIGH = np.array([1.2, 2.2, -0.1, 1.5, 0.5, 1.8])

_SHOULDER = np.array([-0.38, 0.0, 0.08])
_LINK = 0.345  # the upper arm and the forearm are equally long
_HAND = 0.18  # from the wrist to the centre of the fingertip
_TIP_HEIGHT = 0.024
_SHELL = "0.36 0.42 0.52 1"
_JOINT = "0.22 0.25 0.32 1"


def joints_for(tip: np.ndarray) -> np.ndarray:
    """The angles [6] that hold the finger upright at x, y [2], with the elbow up and the hand square to the table."""
    x, y = tip - _SHOULDER[:2]
    reach, rise = np.hypot(x, y), _TIP_HEIGHT + _HAND - _SHOULDER[2]
    bend = np.arccos(np.hypot(reach, rise) / (2 * _LINK))
    base, slope = np.arctan2(y, x), np.arctan2(rise, reach)
    return np.array([base, slope + bend, -2 * bend, bend - slope, 0.0, -base])


def _link(index: int, offset: float, axis: str, geoms: str) -> str:
    """Opens a body; the caller closes it."""
    limits = numbers(JOINT_LOW[index], JOINT_HIGH[index])
    return f"""<body pos="{offset} 0 0" gravcomp="1">
        <joint name="joint{index}" axis="{axis}" range="{limits}" armature="0.05"/>{geoms}"""


def _hub(radius: float, half_width: float) -> str:
    return f'<geom type="cylinder" size="{radius} {half_width}" zaxis="0 1 0" rgba="{_JOINT}"/>'


def _tube(radius: float) -> str:
    return f'<geom type="capsule" size="{radius}" fromto="0 0 0 {_LINK} 0 0"/>'


# Only the hand and the finger can reach anything, so only they collide.
DEFAULTS = f"""<default class="arm">
    <geom user="{ARM_ID}" rgba="{_SHELL}" density="400" contype="0" conaffinity="0"/></default>"""
BODIES = f"""<body pos="{numbers(*_SHOULDER)}" childclass="arm">
    {_link(0, 0, "0 0 1", f'<geom type="cylinder" size="0.045 0.04" pos="0 0 -0.04" rgba="{_JOINT}"/>')}
    {_link(1, 0, "0 -1 0", _hub(0.038, 0.04) + _tube(0.026))}
    {_link(2, _LINK, "0 -1 0", _hub(0.032, 0.034) + _tube(0.022))}
    {_link(3, _LINK, "0 -1 0", _hub(0.028, 0.03))}
    {_link(4, 0, "1 0 0", '<geom type="cylinder" size="0.026" fromto="0 0 0 0 0 -0.06"/>')}
    {_link(5, 0, "0 0 1", "")}
        <geom type="box" size="0.068 0.032 0.042" pos="0 0 -0.102" contype="1"/>
        <geom name="finger" type="capsule" size="{FINGER_RADIUS}" fromto="0 0 -0.13 0 0 -{_HAND}" rgba="{_JOINT}"
              contype="1" priority="1" friction="0.4"/>
        <site pos="0 0 -0.11" size="0.06"/>
        <site name="tip" pos="0 0 -{_HAND}" size="{FINGER_RADIUS}"/>
    {"</body>" * 7}"""
SERVOS = "".join(f'<position joint="joint{index}" kp="1500" kv="40" forcerange="-60 60"/>' for index in range(6))
