"""A scene of two squares, and world models whose behaviour in it is known exactly.

The action moves the red square by whole pixels. The green square stands still, and the red one never reaches it.
"""

import dataclasses
from types import SimpleNamespace

import numpy as np

from oat_data.episode import Episode
from oat_runtime.spec import ActionStatistics, Geometry, Spec

SIZE, SIDE = (24, 32), 4
COLOURS = np.array([(40, 40, 40), (250, 30, 30), (30, 250, 30)], np.uint8)
STATISTICS = ActionStatistics((0, 0), (1, 1), (-2, -2), (2, 2), (1, 1), (4, 4), ((), ()))
# The camera is larger than the model, so that a centroid in the wrong frame shows.
SPEC = Spec(Geometry((60, 80), (6, 8, 48, 64), SIZE), STATISTICS, ("sum", "sum"))


def draw(corners):
    """Labels [...,H,W] from the squares' top left corners [...,2,2] as x, y."""
    points = np.stack(np.meshgrid(np.arange(SIZE[1]), np.arange(SIZE[0])), -1)
    offsets = points - np.asarray(corners)[..., None, None, :]
    inside = ((offsets >= 0) & (offsets < SIDE)).all(-1)
    return np.select([inside[..., 0, :, :], inside[..., 1, :, :]], [1, 2]).astype(np.uint8)


def episode(path, green=(3, 19)):
    masks = draw([(corner, green) for corner in path])
    return Episode(COLOURS[masks], np.diff(path, axis=0).astype(np.float32), masks)


def wandering(seed, length=24):
    rng = np.random.default_rng(seed)
    path = [rng.integers((0, 0), (28, 13))]
    while len(path) < length:
        path.append(np.clip(path[-1] + rng.integers(-2, 3, 2), 0, (27, 12)))
    return episode(path, green=(rng.integers(28), 19))


@dataclasses.dataclass
class Recording:
    """A data set in memory. Every split but the training one holds `held_out`."""

    held_out: list = dataclasses.field(default_factory=lambda: [wandering(seed) for seed in range(4)])
    train: list = dataclasses.field(default_factory=lambda: [wandering(seed) for seed in range(10, 14)])
    spec: Spec = SPEC

    def episodes(self, split):
        return iter(self.train if split == "train" else self.held_out)

    def lengths(self, split):
        return [len(episode.frames) for episode in self.episodes(split)]


class Oracle:
    """Finds the squares by their colours and knows the physics. Its ids are not its slot numbers."""

    spec = SPEC

    def reset(self):
        self.corners, self.time = np.full((2, 2), -99), 0

    def observe(self, frame, action=None):
        assert (action is None) == (self.time == 0)
        self.time += 1
        if action is not None:
            self.corners = self.corners + self.moves(action[None])[0]
        for index, colour in enumerate(COLOURS[1:]):
            pixels = np.argwhere((frame == colour).all(-1))
            if len(pixels):
                self.corners[index] = pixels.min(0)[::-1]
        objects = self.describe(self.corners.copy())
        objects.labels = self.relabel(draw(self.corners)) * (frame != COLOURS[0]).any(-1)
        return objects

    def imagine(self, actions):
        return self.describe(self.corners + self.moves(actions))

    def decode(self, objects):
        labels = draw(objects.corners)
        return SimpleNamespace(frames=COLOURS[labels], labels=self.relabel(labels))

    def moves(self, actions):
        return np.stack([actions.cumsum(0), np.zeros_like(actions)], 1)

    def relabel(self, labels):
        return labels

    def describe(self, corners):
        centroids = self.spec.geometry.to_camera(corners + (SIDE - 1) / 2)
        return SimpleNamespace(corners=corners, centroids=centroids, ids=np.array([7, 3]), visible=np.ones(2))


class Repeater(Oracle):
    def moves(self, actions):
        return np.zeros((len(actions), 2, 2))


class Frozen:
    """Fits any scene: it finds no object, and imagines that the last frame stays."""

    def __init__(self, spec):
        self.spec = spec

    def reset(self):
        self.frame = None

    def observe(self, frame, action=None):
        self.frame = frame
        return self.describe(frame)

    def imagine(self, actions):
        return self.describe(np.stack([self.frame] * len(actions)))

    def decode(self, objects):
        return objects

    def describe(self, frames):
        labels, centroids = np.zeros(frames.shape[:-1], np.uint8), np.zeros((*frames.shape[:-3], 1, 2))
        return SimpleNamespace(frames=frames, labels=labels, centroids=centroids, ids=np.array([-1]))


class Drifter(Oracle):
    """Ignores the actions, and moves the red square one pixel to the right at each step."""

    def moves(self, actions):
        return super().moves(np.tile([1, 0], (len(actions), 1)))


class OneSlot(Oracle):
    def relabel(self, labels):
        return np.minimum(labels, 1)


class Swapper(Oracle):
    """Perfect in every single frame, but the squares change slots at each frame that it observes."""

    def relabel(self, labels):
        return np.array([0, 2, 1])[labels] if self.time % 2 else labels


class LateSwapper(Oracle):
    """The squares change slots between the last seen frame and the first imagined one."""

    def decode(self, objects):
        picture = super().decode(objects)
        picture.labels = np.array([0, 2, 1])[picture.labels]
        return picture
