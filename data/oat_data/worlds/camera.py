"""A pinhole camera: from pixels to rays, and from points to pixels."""

import dataclasses
import functools

import numpy as np

from oat_runtime.errors import OatError

Size = tuple[int, int]  # height, width
_SIDES = range(8, 1025)


def check_size(size: Size) -> None:
    if len(size) != 2 or any(side not in _SIDES for side in size):
        raise OatError(f"the size is a height and a width from {_SIDES[0]} to {_SIDES[-1]} pixels, not {size}")


@dataclasses.dataclass(frozen=True, eq=False)
class Camera:
    """Pixels are x, y, with the centre of the top left pixel at 0, 0. The world's z axis points up.

    Attributes:
        position: [3], metres.
        heading: radians from the x axis, anticlockwise seen from above.
        pitch: radians below the horizon.
        field_of_view: radians across the shorter side of the picture.
    """

    position: np.ndarray
    heading: float
    pitch: float
    field_of_view: float

    @functools.cached_property
    def axes(self) -> np.ndarray:
        """[3,3]: the picture's right, the picture's down and the line of sight, a row each."""
        x, y = np.cos(self.heading), np.sin(self.heading)
        level, drop = np.cos(self.pitch), np.sin(self.pitch)
        return np.array([[y, -x, 0.0], [-x * drop, -y * drop, -level], [x * level, y * level, -drop]])

    def focal_length(self, size: Size) -> float:
        return min(size) / 2 / float(np.tan(self.field_of_view / 2))

    def rays(self, pixels: np.ndarray, size: Size) -> np.ndarray:
        """Unit directions [3,N] through pixels [2,N]. NumPy is several times faster with the long axis last."""
        directions = (self.axes[:2].T / self.focal_length(size)) @ (pixels - _centre(size)[:, None])
        directions += self.axes[2, :, None]
        directions /= np.sqrt(np.einsum("in,in->n", directions, directions))
        return directions

    def project(self, points: np.ndarray, size: Size) -> np.ndarray:
        """The pixels [...,2] of points [...,3] in front of the camera."""
        seen = (points - self.position) @ self.axes.T
        return seen[..., :2] / seen[..., 2:] * self.focal_length(size) + _centre(size)


def _centre(size: Size) -> np.ndarray:
    return (np.array(size[::-1]) - 1) / 2
