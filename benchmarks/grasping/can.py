"""Real footage of a two-armed robot and a can: is the can tracked, and does it leave only when it is grasped?

The can is model-labelled, by a rule on its colours that serves scoring alone.
"""

import numpy as np
from scipy import ndimage
from skimage.morphology import convex_hull_image

from benchmarks.grasping.following import follow, object_near, watch
from benchmarks.quality.figure import Figure
from oat_data import Dataset, Episode
from oat_runtime import WorldModel

SEEN = 4
# As shares of the camera's width: 12, 20 and 35 pixels of 256.
TOLERANCE, LEAVES, NEARER = 12 / 256, 20 / 256, 35 / 256
MOST_DONORS = 8


def can_mask(frame: np.ndarray) -> np.ndarray:
    """What lies inside the outline around its yellow and orange. Empty where too little of it shows."""
    red, green, blue = np.moveaxis(frame.astype(int), -1, 0)
    coloured = ndimage.binary_opening((red > blue + 65) & (red > green - 12), np.ones((2, 2)))
    # Fingers cut the can into pieces that lie close together. A yellow strap in some episodes lies apart.
    groups = ndimage.label(ndimage.binary_dilation(coloured, iterations=4))[0]
    thick = ndimage.binary_opening(coloured, np.ones((5, 5)))
    coloured &= groups == np.bincount(groups[thick], minlength=1).argmax()
    return convex_hull_image(coloured) if coloured.mean() >= 0.008 else np.zeros_like(coloured)


def can_centre(frame: np.ndarray) -> np.ndarray:
    """x, y of the middle of that, or NaN."""
    mask = can_mask(frame)
    return np.argwhere(mask).mean(0)[::-1] if mask.any() else np.full(2, np.nan)


def measure(world: WorldModel, dataset: Dataset, split: str) -> list[Figure]:
    geometry = dataset.spec.geometry
    width = geometry.camera_size[1]
    # Only the donors' actions are used, so they may come from any split.
    donors = [(geometry.to_camera(can_centre(each.frames[0])), each.actions) for each in dataset.episodes()]
    tracked, leaves, stays = [], [], []
    for episode in dataset.episodes(split):
        centres = geometry.to_camera(np.array([can_centre(frame) for frame in episode.frames]))
        sights, future = follow(world, episode, SEEN)
        identity = object_near(world, sights[0], centres[0])
        for sight, centre in zip(sights, centres, strict=True):
            if np.isfinite(centre).all():
                offsets = sight.centroids[sight.ids == identity] - centre
                tracked.append(bool(np.any(np.linalg.norm(offsets, axis=-1) <= TOLERANCE * width)))
        slot = int(np.argmax(sights[SEEN - 1].ids == identity))
        if np.nanmax(np.linalg.norm(centres - centres[0], axis=-1)) > 2 * LEAVES * width:
            leaves.append(identity is not None and _strays(future.centroids[:, slot]) > LEAVES * width)
        # The hand that grasps comes from the right.
        short = [actions for centre, actions in donors if centre[0] - centres[0, 0] >= NEARER * width]
        for index in np.random.default_rng(0).permutation(len(short))[:MOST_DONORS]:
            stays.append(identity is not None and _strays(_path(world, episode, short[index], slot)) <= LEAVES * width)

    def share(name: str, cases: list[bool], must: float, aim: float) -> Figure:
        return Figure(name, float(np.mean(cases)) if cases else None, must, aim, count=len(cases))

    return [
        share("frames in which the can has its first id, within 12 pixels", tracked, 0.92, 0.99),
        share("episodes in which the imagined can leaves with the recorded actions", leaves, 0.9, 1.0),
        share("it stays under a reach recorded for a can 35 pixels or more nearer the hand", stays, 0.85, 1.0),
    ]


def _path(world: WorldModel, episode: Episode, actions: np.ndarray, slot: int) -> np.ndarray:
    watch(world, episode, 0, SEEN)
    return world.imagine(actions[SEEN - 1 :]).centroids[:, slot]


def _strays(path: np.ndarray) -> float:
    return float(np.linalg.norm(path - path[0], axis=-1).max())
