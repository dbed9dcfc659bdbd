"""One camera's part of the robot's MONet."""

from typing import Any

import keras
import numpy as np
from keras import ops

from oat_tf import losses
from oat_tf.layers.background import Background
from oat_tf.robot.cells import cell_side, planes
from oat_tf.robot.finder import Finder, Found
from oat_tf.robot.landmarks import Landmarks, moved
from oat_tf.settings import Settings
from oat_tf.tensors import Size, Tensor


class View(keras.layers.Layer):
    """A camera's background, and a finder of the objects in its frames.

    Attributes:
        threshold: the distance from which two colours differ, given this camera's noise.
    """

    def __init__(self, size: Size, settings: Settings, **kwargs: Any) -> None:
        super().__init__(**{"dtype": "float32", **kwargs})
        self.size, self.settings = size, settings
        own, channels = settings.robot, settings.channels
        self.background = Background(size, own.scene_code, 8 * channels, settings.background)
        self.finder = Finder(size, cell_side(size, own.most_cells), channels, own)
        self.landmarks = Landmarks(size, own)
        contrast = keras.initializers.Constant(own.least_contrast)
        self.threshold = self.add_weight(shape=(), initializer=contrast, trainable=False, name="threshold")
        self.distances(np.zeros((1, *size, 3), "uint8"))  # this builds the background
        self.built = True

    def steady(self, frames: Tensor) -> tuple[Tensor, Tensor]:
        """uint8 frames [B,H,W,3] as the camera would see them in its usual place, and the nudge [B,2] in pixels.

        The other methods take such frames.
        """
        nudge = self.landmarks.nudge(frames)
        pixels = ops.swapaxes(moved(planes(ops.cast(frames, "float32")), -nudge, self.size), 1, 2)
        return ops.cast(ops.reshape(pixels, (-1, *self.size, 3)), "uint8"), nudge

    def scene(self, frames: Tensor) -> Tensor:
        """The background's code [B,C] for uint8 frames [B,H,W,3]."""
        return self.background.encode(ops.cast(frames, "float32") / 255)[0]

    def find(self, frames: Tensor) -> Found:
        """The objects in uint8 frames. Only the finder's own stage trains it."""
        found = self.finder.find(ops.cast(frames, "float32") / 255, self.settings.slots - 2)
        return Found(*map(ops.stop_gradient, found))

    def distances(self, frames: np.ndarray) -> np.ndarray:
        """[N,H,W]: how far each pixel of uint8 frames [N,H,W,3] is from their background."""
        misfit = np.square(frames / np.float32(255) - np.asarray(self.background.decode(self.scene(frames))))
        return np.sqrt(misfit @ np.ones(3, "float32"))

    def background_error(self, misfit: Tensor, scene: Tensor, trusted: Tensor) -> Tensor:
        """[B], from each pixel's squared error in the background that the code `scene` draws."""
        settings = self.settings
        error = losses.robust_error(misfit, settings.background_sd, settings.background.outlier)
        cost = settings.background.patch_cost * self.background.patchiness(scene)
        return ops.sum(trusted * error, (1, 2)) + cost + settings.latent_kl_weight * ops.sum(ops.square(scene), 1) / 2
