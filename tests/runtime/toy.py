"""A model whose answers are known: a red disc goes where the action says, and pushes the other discs.

It has no training. It finds discs by colour, so the runtime and the planner can be tested against plain geometry.
"""

import dataclasses
from types import SimpleNamespace

import numpy as np
import tensorflow as tf

from oat_runtime.spec import ActionStatistics, Geometry, Spec
from tests.runtime.discs import COLOURS, GRID, MEMORY, RADIUS, SIZE, draw

# The camera has twice the model's resolution, and 16 more columns on each side.
GEOMETRY = Geometry((64, 96), (0, 16, 64, 64), (SIZE, SIZE))
JOINTS = np.array([[5, 0], [0, 5], [4, 3], [-3, 4], [2, -2], [1, 1]], np.float32)
PATH = np.array([(4 + t, 16) for t in range(10)], np.float32)
FRAMES = np.stack([draw(red=red, green=(max(12, red[0] + 5), 16), blue=(24, 6)) for red in PATH])


def statistics(low, high, std, change_std, change_limit, width, gripper=False):
    columns = [((low + high) / 2, std, low, high, change_std, change_limit, ())] * width
    return ActionStatistics(*zip(*columns + [(0.5, 0.5, 0.0, 1.0, 0.2, 1.0, (0.0, 1.0))] * gripper, strict=True))


CONTROLS = {
    "absolute": statistics(0.0, 31.0, 8.0, 1.2, 2.5, 2),
    "relative": statistics(-2.5, 2.5, 1.2, 0.8, 2.5, 2),
    # Six joints, and a gripper that has to be shut for the red disc to push.
    "joints": statistics(-1.5, 1.5, 0.6, 0.08, 0.2, 6, gripper=True),
}


class Toy:
    """A slot is visibility, x, y and colour. The state is the slots."""

    feature_weights = np.array([0, 1, 1, 0, 0, 0], np.float32)

    def __init__(self, control="absolute"):
        self.control = control
        self.sizes = {"detections": 1 + len(COLOURS), "memory": MEMORY, "features": 6, "state": 6}
        rule = "sum" if control == "relative" else "last"
        self.spec = Spec(GEOMETRY, CONTROLS[control], (rule,) * len(CONTROLS[control].mean), 2, 0.1)
        self.reach = tf.Variable(2 * RADIUS + 1)
        self.sample = (FRAMES, PATH[1:]) if control == "absolute" else None

    def encode(self, frames):
        colours = np.array(list(COLOURS.values()), np.float32)
        pixels = tf.cast(frames, tf.float32)[:, None] / 255
        masks = tf.cast(tf.reduce_sum(tf.abs(pixels - colours[:, None, None]), -1) < 0.5, tf.float32)
        area = tf.reduce_sum(masks, (2, 3))[..., None]
        centres = tf.reduce_sum(masks[..., None] * GRID, (2, 3)) / tf.maximum(area, 1)
        present = tf.minimum(area, 1)
        objects = tf.concat([present, centres, present * colours], -1)
        background = tf.zeros_like(objects[:, :1]) + np.eye(6, dtype=np.float32)[0]
        rest = 1 - tf.reduce_sum(masks, 1, keepdims=True)
        return {"detections": tf.concat([background, objects], 1), "masks": tf.concat([rest, masks], 1)}

    def align(self, state, detections):
        """A detection prefers its own colour's slot, then a free one (the last first), then any other."""
        free = 1 - tf.reduce_max(state[:, 1:, 3:], -1, keepdims=True)
        scores = 4 * _same_colour(state[:, 1:, None], detections[:, None, 1:]) + free
        scores += 0.1 * np.arange(MEMORY, dtype=np.float32)[:, None]
        scores -= tf.reduce_logsumexp(scores, 1, keepdims=True)
        return {"adjacency": tf.exp(scores), "scores": scores, "present": detections[:, 1:, 0]}

    def merge(self, state, detections, assignment):
        found, seen = assignment @ detections[:, 1:], tf.reduce_sum(assignment, -1)
        hidden = state[:, 1:] * (1 - np.eye(6, dtype=np.float32)[0])
        objects = found + (1 - seen[..., None]) * hidden
        fresh = seen * (1 - _same_colour(found, state[:, 1:]))
        return {"merged": tf.concat([detections[:, :1], objects], 1), "fresh": fresh}

    def step(self, state, action):
        red, place = state[..., 3:4], state[..., 1:3]
        other = tf.reduce_max(state[..., 4:], -1, keepdims=True)
        if self.control == "joints":
            hand, other = 16 + tf.sin(action[:, :6]) @ JOINTS, other * action[:, None, 6:]
        else:
            hand = action + (tf.reduce_sum(red * place, 1) if self.control == "relative" else 0)
        away = place - hand[:, None]
        distance = tf.sqrt(tf.reduce_sum(away**2, -1, keepdims=True) + 1e-6)
        pushed = away / distance * tf.maximum(self.reach - distance, 0)
        return tf.concat([state[..., :1], place - red * away + other * pushed, state[..., 3:]], -1)

    def describe(self, state):
        return {"slots": state, "centroids": state[:, 1:, 1:3]}

    def decode(self, slots):
        offsets = GRID - slots[:, 1:, None, None, 1:3]
        discs = tf.cast(tf.reduce_sum(offsets**2, -1) <= RADIUS**2 + 0.01, tf.float32) * slots[:, 1:, None, None, 0]
        masks = tf.concat([1 - tf.reduce_max(discs, 1, keepdims=True), discs], 1)
        masks /= tf.reduce_sum(masks, 1, keepdims=True)
        return {"pixels": tf.reduce_sum(masks[..., None] * slots[:, :, None, None, 3:], 1), "masks": masks}


class Robot(Toy):
    """The red disc is the robot: always in slot 0, and placed by its joints, which are a tenth of its x and y."""

    streams, robot_slot = ("joints",), 0

    def __init__(self):
        super().__init__()
        self.spec = dataclasses.replace(
            self.spec,
            camera_names=("front", "/wrist/image"),
            other_geometries=(Geometry((8, 8), (0, 0, 8, 8), (4, 4)),),
            joints=statistics(0.0, 3.1, 0.8, 0.12, 0.25, 2),
            joint_names=("x", "y"),
        )
        frames, actions = self.sample
        self.sample_episode = SimpleNamespace(
            frames=frames,
            cameras={"front": frames, "/wrist/image": frames[:, 12:20, 4:12]},
            actions=actions,
            joints=np.insert(actions, 0, (4, 16), axis=0) / 10,
            times=np.arange(len(frames)) / 10,
        )

    def encode(self, frames, joints):
        encoded = super().encode(frames)
        background, _, others = tf.split(encoded["detections"], [1, 1, -1], 1)
        red = tf.pad(10 * joints, [(0, 0), (1, 3)]) + np.float32([1, 0, 0, 1, 0, 0])
        return encoded | {"detections": tf.concat([background, red[:, None], others], 1)}

    def align(self, state, detections):
        aligned, mine = super().align(state, detections), np.zeros((MEMORY, len(COLOURS)), np.float32)
        mine[0, 0] = 100
        return aligned | {"scores": aligned["scores"] + mine}

    def describe(self, state):
        """It holds what it touches."""
        places = state[:, 1:, 1:3]
        near = tf.reduce_sum((places - places[:, :1]) ** 2, -1) < (self.reach + 0.5) ** 2
        held = tf.cast(near, tf.float32) * tf.reduce_max(state[:, 1:, 4:], -1)
        return super().describe(state) | {"joints": places[:, 0] / 10, "held": held}


def _same_colour(a, b):
    return tf.cast(tf.reduce_sum(tf.abs(a[..., 3:] - b[..., 3:]), -1) < 0.5, tf.float32)
