"""The figures that need no labels: how good the pictures are, and how steadily the slots hold what they see."""

from collections import defaultdict
from typing import Any

import numpy as np

from oat_tf.evaluation import metrics
from oat_tf.evaluation.metrics import average, ratio
from oat_tf.evaluation.motion import MOVING_CHANGE
from oat_tf.evaluation.rollout import Rollout

BLUR_SIGMAS = (1, 2, 4)
BASELINES = ("last_frame", "blurred_last_frame", "mean_frame")
SMALLEST_OBJECT = 2  # pixels


class PixelScores:
    """Errors against the horizon for the prediction and all that it is compared with. Keeps only sums."""

    def __init__(self, mean_frame: np.ndarray) -> None:
        self._mean_frame = mean_frame
        self._sums: dict[str, dict[str, Any]] = defaultdict(lambda: defaultdict(float))
        self._moving: Any = 0.0
        self._windows = 0

    def add(self, rollout: Rollout) -> None:
        frames = _unit(rollout.window.frames)
        last, truth = frames[rollout.seen - 1], frames[rollout.seen :]
        moving = np.abs(truth - last).max(-1) > MOVING_CHANGE
        rated = {
            "prediction": _unit(rollout.predicted),
            "reconstruction": _unit(rollout.reconstructed[rollout.seen :]),
            "last_frame": last,
        }
        others = {"mean_frame": self._mean_frame} | {f"blur {s}": metrics.blur(last, s) for s in BLUR_SIGMAS}
        if rollout.shuffled is not None:
            others["shuffled_actions"] = _unit(rollout.shuffled)
        for name, pictures in (rated | others).items():
            squared = np.square(pictures - truth) @ np.full(3, 1 / 3, np.float32)
            error, sums = squared.mean((1, 2), dtype=float), self._sums[name]
            sums["error"] += error
            sums["moving_error"] += (squared * moving).mean((1, 2), dtype=float)
            if name in rated:
                sums["psnr"] += metrics.psnr(error).mean()
                sums["ssim"] += float(metrics.ssim(truth, pictures).mean())
        self._moving += moving.mean((1, 2))
        self._windows += 1

    def figures(self) -> dict[str, Any]:
        sources = {name: self._summary(sums) for name, sums in self._sums.items()}
        blurs = [sources.pop(f"blur {sigma}") for sigma in BLUR_SIGMAS]
        sources["blurred_last_frame"] = min(blurs, key=lambda summary: summary["error"])
        best = min(BASELINES, key=lambda name: sources[name]["error"])
        error = sources["prediction"]["error"]
        return {
            "error_share": ratio(error, sources[best]["error"]),
            "best_baseline": best,
            "shuffled_rise": ratio(sources.get("shuffled_actions", {}).get("error", np.nan), error) - 1,
            "moving_share": self._moving.mean() / self._windows,
            "pixels": sources,
        }

    def _summary(self, sums: dict[str, Any]) -> dict[str, Any]:
        return {
            "error": sums["error"].mean() / self._windows,
            "moving_error": ratio(sums["moving_error"].sum(), self._moving.sum()),
            "psnr": sums.get("psnr", np.nan) / self._windows,
            "ssim": sums.get("ssim", np.nan) / self._windows,
            "error_by_step": sums["error"] / self._windows,
            "moving_error_by_step": ratio(sums["moving_error"], self._moving),
        }


class SlotScores:
    """How many slots own pixels, and how often a region that stays where it is passes to another identity."""

    def __init__(self) -> None:
        self._in_use: list[tuple[float, float]] = []
        self._switches = self._followed = 0

    def add(self, rollout: Rollout) -> None:
        self._in_use.append((regions(rollout.observed), regions(rollout.imagined[-1:])))
        # An IoU above a half pairs a region with at most one in the next frame.
        table = metrics.overlaps(rollout.observed[:-1], rollout.observed[1:])
        _, before, after = np.nonzero(metrics.iou(table)[:, 1:, 1:] > 0.5)
        self._switches += int(np.sum(before != after))
        self._followed += len(before)

    def figures(self) -> dict[str, Any]:
        observed, imagined = average(self._in_use)
        switches = ratio(self._switches, self._followed)
        return {"slots": {"in_use": observed, "in_use_at_last_step": imagined, "switch_rate": switches}}


def regions(labels: np.ndarray) -> float:
    """How many labels other than the background's a frame of [T,H,W] shows, on average."""
    return float(np.mean([np.sum(np.bincount(frame.ravel())[1:] >= SMALLEST_OBJECT) for frame in labels]))


def _unit(frames: np.ndarray) -> np.ndarray:
    return frames / np.float32(255)
