"""Push-T (Chi et al. 2023). The recording has no masks, but at 48×48 its colours give them."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import numpy as np

from benchmarks.quality.figure import Figure, error_share
from oat_data.episode import Episode
from oat_runtime.errors import OatError
from oat_tf.evaluation.metrics import ratio
from oat_tf.evaluation.scoring import plain
from oat_tf.evaluation.windows import EpisodeStore

PUSHER, BLOCK = 1, 2
NEVER_SEEN = {name: {"model": None, "repeat": None, "count": 0} for name in ("iou", "moved_iou")}


def colour_masks(frames: np.ndarray) -> np.ndarray:
    """uint8 [...,48,48,3] to object ids [...,48,48]."""
    r, g, b = np.moveaxis(frames.astype(np.int16), -1, 0)
    pusher = (b - r > 90) & (b > g + 50)
    block = (r < 175) & (b > r + 15) & (b > g + 5) & (b - r < 60)
    return np.select([pusher, block], [PUSHER, BLOCK]).astype(np.uint8)


class WithColourMasks:
    def __init__(self, dataset: EpisodeStore) -> None:
        if dataset.spec.size != (48, 48):
            raise OatError("Push-T's colour masks are defined at 48x48; convert it with --size 48x48")
        self.spec, self.lengths, self._dataset = dataset.spec, dataset.lengths, dataset

    def episodes(self, split: str) -> Iterator[Episode]:
        for episode in self._dataset.episodes(split):
            yield dataclasses.replace(episode, masks=colour_masks(episode.frames))


def figures(scores: dict[str, Any], shipped: bool) -> list[Figure]:
    """The targets are those of the shipped weights, or of a model trained for 15 minutes."""
    masks, count = scores["masks"], scores["windows"]
    block, pusher = (masks["by_object"].get(str(true_id), NEVER_SEEN)["iou"] for true_id in (BLOCK, PUSHER))
    last = {name: source["error_by_step"][-1] for name, source in scores["pixels"].items()}
    share = plain(ratio(last["prediction"], last["last_frame"]))
    shuffled = plain(ratio(last.get("shuffled_actions", np.nan), last["prediction"]))
    return [
        Figure.of_masks("foreground ARI, last step", masks["last_step_ari"], 0.75),
        Figure.of_masks("block IoU, last step", block, 0.78 if shipped else 0.70, 0.90),
        Figure.of_masks("pusher IoU, last step", pusher, 0.65 if shipped else 0.50, 0.85),
        Figure("error at the last step, as a share of the last frame's", share, 0.25, None, None, count, True),
        Figure("error at the last step with shuffled actions, as a multiple", shuffled, 2.0, count=count),
        error_share(scores, 0.25 if shipped else None, 0.05),
        Figure.of_masks("Encoding ARI", masks["encoding_ari"]),
        Figure.of_masks("Unroll ARI", masks["unroll_ari"]),
        Figure.of_masks("Unroll ARI with the seen frames", masks["video_ari"]),
    ]


def aimless_figures(scores: dict[str, Any]) -> list[Figure]:
    masks = scores["masks"]
    block, pusher = (masks["by_object"].get(str(true_id), NEVER_SEEN) for true_id in (BLOCK, PUSHER))
    return [
        Figure.of_masks("block IoU, last step", block["iou"], 0.72, 0.88),
        Figure.of_masks("block IoU where it moved, last step", block["moved_iou"]),
        Figure.of_masks("pusher IoU, last step", pusher["iou"]),
        Figure.of_masks("Unroll ARI", masks["unroll_ari"]),
        error_share(scores),
    ]
