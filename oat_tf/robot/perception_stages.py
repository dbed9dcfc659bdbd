"""How the robot's MONet is trained: the background, then the finder, and then everything that draws."""

import math
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from keras import ops

from oat_runtime.observation import Observation
from oat_tf.layers.background_stage import start_background
from oat_tf.noise import Noise
from oat_tf.robot.collage import Collage, Collagist
from oat_tf.robot.cutouts import Glimpses, find_examples
from oat_tf.robot.view import View
from oat_tf.tensors import Tensor, flatten_pixels
from oat_tf.training.pools import Pool
from oat_tf.training.protocol import Trainable
from oat_tf.training.sources import ClipSource, take
from oat_tf.training.stage import TrainingStage


class SceneStage(TrainingStage):
    """The code comes from any other moment of the episode, so the background cannot learn what moves within one."""

    title, steps_share, time_share, batch_size = "background", 0.03, 0.02, 16
    validated, most_visits = False, 4

    def __init__(self, model: Trainable) -> None:
        super().__init__(model, [view.background for view in model.monet.views], ("background",))

    def begin(self, pool: Pool) -> None:
        moments = pool.moments(self.model.settings.background.plate_frames, np.random.default_rng(self.model.seed))
        for view, frames in _views(self.model, moments):
            view.landmarks.choose(frames)
            frames = np.asarray(view.steady(frames)[0])
            view.landmarks.choose(frames)  # again, since the median of steadied frames is sharper
            start_background(view.background, frames)

    def draw(self, pool: Pool, count: int, random: np.random.Generator, fraction: float) -> Any:
        return tuple(take(pool.items, places) for places in _pairs(pool, count, len(pool), random))

    def loss_terms(self, batch: Any, noise: Noise, training: bool) -> dict[str, Tensor]:
        moments, others = batch
        errors = []
        for (view, frames), other in zip(_views(self.model, moments), others.cameras.values(), strict=True):
            frames, scene = view.steady(frames)[0], view.scene(view.steady(other)[0])
            squares = flatten_pixels(ops.square(ops.cast(frames, "float32") / 255 - view.background.decode(scene)))
            errors.append(view.background_error(ops.matmul(squares, np.ones((3, 1), "float32")), scene, 1.0))
        return {"background": sum(errors)}

    def end(self, pool: Pool) -> None:
        settings = self.model.settings.robot
        for view, frames in _views(self.model, pool.moments(64, np.random.default_rng(self.model.seed))):
            noise = float(np.median(view.distances(np.asarray(view.steady(frames)[0]))))
            view.threshold.assign(max(settings.least_contrast, settings.noise_margin * noise))


class FinderStage(TrainingStage):
    """On collages of the objects that were seen standing clear."""

    title, steps_share, time_share, batch_size = "finder", 0.15, 0.25, 8
    validated, most_visits = False, 16

    def __init__(self, model: Trainable) -> None:
        super().__init__(model, [view.finder for view in model.monet.views], ("presence", "outline"))

    def read(self, source: ClipSource) -> Pool:
        pool = super().read(source)
        self.collagists = [
            self._collagist(pool, name, view)
            for name, view in zip(pool.items.cameras, self.model.monet.views, strict=True)
        ]
        return pool

    def _collagist(self, pool: Pool, camera: str, view: View) -> Collagist:
        settings, threshold = view.settings.robot, float(view.threshold.numpy())
        each = max(math.ceil(settings.glimpses / len(pool.lengths)), 2)
        episodes = []
        for end, length in list(zip(np.cumsum(pool.lengths), pool.lengths, strict=True))[: settings.glimpses // 2]:
            seen = take(pool.items, np.unique(np.linspace(end - length, end - 1, each).round().astype(int)))
            frames = np.asarray(view.steady(seen.cameras[camera])[0])
            contrast = (view.distances(frames) / threshold).astype("float16")
            episodes.append(Glimpses(frames, contrast, np.asarray(self.model.monet.joints.scaled(seen.joints))))
        examples = find_examples(episodes, threshold, settings)
        if not examples.cutouts:
            warnings.warn(
                f"no object was found in the camera {camera!r}. That needs a camera that stands still, and an object "
                "that lies clear of the robot, is moved later, and does not always start at one place; or train with "
                "--monet fast",
                stacklevel=2,
            )
        return Collagist(examples, settings)

    def draw(self, pool: Pool, count: int, random: np.random.Generator, fraction: float) -> list[Collage]:
        return [collagist.draw(count, random) for collagist in self.collagists]

    def loss_terms(self, batch: list[Collage], noise: Noise, training: bool) -> dict[str, Tensor]:
        errors = [view.finder.errors(collage) for view, collage in zip(self.model.monet.views, batch, strict=True)]
        return {name: sum(each[name] for each in errors) for name in self.terms}


class DrawingStage(TrainingStage):
    """The robot, the objects' sprites and the background again, now that the objects' pixels are known."""

    title, steps_share, time_share, batch_size = "perception", 0.17, 0.4, 8
    most_visits = 25

    def __init__(self, model: Trainable) -> None:
        monet = model.monet
        super().__init__(model, [monet.views[0].background, monet.painter, monet.look, monet.sprites], monet.terms)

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


def _views(model: Trainable, observations: Observation) -> Iterator[tuple[View, Any]]:
    """Each camera's view, with its frames."""
    return zip(model.monet.views, observations.cameras.values(), strict=True)
