"""How the robot's MONet is trained: the background, then the finder, and then everything that draws."""

import math
import warnings
from typing import Any

import numpy as np
from keras import ops

from oat_tf.layers.background_stage import BackgroundStage
from oat_tf.noise import Noise
from oat_tf.robot.collage import Collage, Collagist
from oat_tf.robot.cutouts import Glimpses, find_examples
from oat_tf.tensors import Tensor, flatten_pixels
from oat_tf.training.pools import Pool
from oat_tf.training.protocol import Trainable
from oat_tf.training.sources import ClipSource, take
from oat_tf.training.stage import TrainingStage


class SceneStage(BackgroundStage):
    """The code comes from any other moment of the episode, so the background cannot learn what moves within one."""

    steps_share, time_share, batch_size, most_visits = 0.03, 0.02, 16, 4

    def __init__(self, model: Trainable) -> None:
        TrainingStage.__init__(self, model, model.monet.background, ("background",))

    def draw(self, pool: Pool, count: int, random: np.random.Generator, fraction: float) -> Any:
        return tuple(pool.items.frames[places] for places in _pairs(pool, count, len(pool), random))

    def loss_terms(self, batch: Any, noise: Noise, training: bool) -> dict[str, Tensor]:
        frames, others = (ops.cast(each, "float32") / 255 for each in batch)
        scene = self.trained.encode(others)[0]
        misfit = ops.matmul(flatten_pixels(ops.square(frames - self.trained.decode(scene))), np.ones((3, 1), "float32"))
        return {"background": self.model.monet.background_error(misfit, scene, 1.0)}

    def end(self, pool: Pool) -> None:
        monet, random = self.model.monet, np.random.default_rng(self.model.seed)
        noise = np.median(_distances(monet, pool.moments(64, random).frames))
        settings = monet.settings.robot
        monet.threshold.assign(max(settings.least_contrast, settings.noise_margin * float(noise)))


class FinderStage(TrainingStage):
    """On collages of the objects that were seen standing clear."""

    title, steps_share, time_share, batch_size = "finder", 0.15, 0.22, 8
    validated, most_visits = False, 16

    def __init__(self, model: Trainable) -> None:
        super().__init__(model, model.monet.finder, ("presence", "outline"))

    def read(self, source: ClipSource) -> Pool:
        pool, monet = super().read(source), self.model.monet
        settings, threshold = monet.settings.robot, float(monet.threshold.numpy())
        each = max(math.ceil(settings.glimpses / len(pool.lengths)), 2)
        episodes = []
        for end, length in list(zip(np.cumsum(pool.lengths), pool.lengths, strict=True))[: settings.glimpses // 2]:
            seen = take(pool.items, np.unique(np.linspace(end - length, end - 1, each).round().astype(int)))
            contrast = (_distances(monet, seen.frames) / threshold).astype("float16")
            episodes.append(Glimpses(seen.frames, contrast, np.asarray(monet.joints.scaled(seen.joints))))
        examples = find_examples(episodes, threshold, settings)
        if not examples.cutouts:
            warnings.warn(
                "no object was found: one must lie clear of the robot while that moves, be elsewhere later in the "
                "episode, and not start at one place in every episode; or train with --monet fast",
                stacklevel=2,
            )
        self.collagist = Collagist(examples, settings)
        return pool

    def draw(self, pool: Pool, count: int, random: np.random.Generator, fraction: float) -> Collage:
        return self.collagist.draw(count, random)

    def loss_terms(self, batch: Collage, noise: Noise, training: bool) -> dict[str, Tensor]:
        return self.trained.errors(batch)


class DrawingStage(TrainingStage):
    """The robot, the objects' sprites and the background again, now that the objects' pixels are known."""

    title, steps_share, time_share, batch_size = "perception", 0.17, 0.42, 8
    most_visits = 25

    def __init__(self, model: Trainable) -> None:
        monet = model.monet
        super().__init__(model, [monet.background, monet.painter, monet.look, monet.sprites], monet.terms)

    def draw(self, pool: Pool, count: int, random: np.random.Generator, fraction: float) -> Any:
        places, nearby = _pairs(pool, count, self.model.settings.robot.nearby_steps, random)
        return take(pool.items, places), pool.items.frames[nearby]

    def loss_terms(self, batch: Any, noise: Noise, training: bool) -> dict[str, Tensor]:
        observation, nearby = batch
        return self.model.monet.observe(observation, noise, nearby).terms


STAGES = [SceneStage, FinderStage, DrawingStage]


def _pairs(pool: Pool, count: int, most_steps: int, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The places of `count` moments, and of another in the same clip for each."""
    places, ends = random.integers(len(pool), size=count), np.cumsum(pool.lengths)
    clips = np.searchsorted(ends, places, "right")
    starts = ends[clips] - np.array(pool.lengths)[clips]
    return places, random.integers(
        np.maximum(places - most_steps, starts), np.minimum(places + most_steps + 1, ends[clips])
    )


def _distances(monet: Any, frames: np.ndarray) -> np.ndarray:
    """[N,H,W]: how far each pixel of uint8 frames [N,H,W,3] is from their background."""
    frames = frames / np.float32(255)
    misfit = np.square(frames - np.asarray(monet.background.decode(monet.background.encode(frames)[0])))
    return np.sqrt(misfit @ np.ones(3, "float32"))
