"""Rollouts as a picture and as a film."""

from collections.abc import Sequence

from PIL import Image

from oat_runtime import pictures
from oat_tf.evaluation.rollout import Rollout


def sheet(rollouts: Sequence[Rollout], columns: int = 8) -> Image.Image:
    return pictures.sheet(_strips(rollouts), columns)


def film(rollouts: Sequence[Rollout], step_seconds: float | None = None) -> bytes:
    return pictures.film(_strips(rollouts), step_seconds)


def _strips(rollouts: Sequence[Rollout]) -> list[pictures.Strip]:
    return [pictures.Strip(each.window.frames, each.frames, each.labels, each.seen) for each in rollouts]
