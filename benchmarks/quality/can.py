"""Whether one slot follows the can in the g1_lerobot_v21 recording.

can_centres.json holds the can's centre in 50 frames of the test episodes. They are model-labelled.
"""

import json
from pathlib import Path

import numpy as np

from benchmarks.quality.figure import Figure
from oat_runtime import WorldModel
from oat_runtime.errors import OatError
from oat_tf.evaluation.windows import EpisodeStore

TOLERANCE = 3  # model pixels

# For each episode's name, rows of the camera's frame number and x, y in its pixels.
Labels = dict[str, list[list[int]]]


def labels() -> Labels:
    return json.loads(Path(__file__).with_name("can_centres.json").read_text())["episodes"]


def measure(world: WorldModel, dataset: EpisodeStore, centres: Labels) -> list[Figure]:
    """Each episode is observed from its first frame, and the one id that is near the can most often is scored."""
    episodes = {episode.name: episode for episode in dataset.episodes("test") if episode.name in centres}
    if missing := sorted(centres.keys() - episodes.keys()):
        raise OatError(f"the can's labels are for {', '.join(missing)}, which the data set's test split lacks")
    geometry, stride = world.spec.geometry, dataset.spec.stride
    hits = any_hits = still_hits = 0
    for name, rows in centres.items():
        episode, (steps, skipped) = episodes[name], np.divmod(np.array(rows)[:, 0], stride)
        if skipped.any():
            raise OatError(f"a stride of {stride} skips frames in which the can is labelled; convert with --stride 3")
        points = dataset.spec.geometry.to_model(np.array(rows)[:, 1:])
        world.reset()
        sights = [world.observe(*pair) for pair in zip(episode.frames, [None, *episode.actions], strict=True)]
        ids = np.stack([sights[step].ids for step in steps])
        centroids = geometry.to_model(np.stack([sights[step].centroids for step in steps]))
        near = (np.linalg.norm(centroids - points[:, None], axis=-1) <= TOLERANCE) & (ids >= 0)
        hits += int(np.bincount(ids[near], minlength=1).max())
        any_hits += int(near.any(1).sum())
        still_hits += int(np.sum(np.linalg.norm(points - points[0], axis=-1) <= TOLERANCE))
    count = sum(map(len, centres.values()))
    return [
        Figure("the can: one id an episode within 3 pixels", hits / count, 0.70, 0.98, still_hits / count, count),
        Figure("the can: any slot within 3 pixels", any_hits / count, count=count),
    ]
