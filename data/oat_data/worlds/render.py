"""Draws a MuJoCo model by casting rays, so that no OpenGL is needed."""

import copy
import dataclasses
import functools
from typing import NamedTuple

import mujoco
import numpy as np

from oat_data.worlds.camera import Camera, Size, check_size
from oat_data.worlds.look import Look

_GROUND = 0  # the first geom of every model
_AMBIENT = 0.62
_SHADOW = 0.3
_EDGE = 0.2  # neighbouring pixels whose channels differ by more than this in sum are sampled again
_SUBPIXELS = np.array([[-3, 1, 3, -1], [-1, -3, 1, 3]]) / 8  # x, y [2,4]


class View(NamedTuple):
    frame: np.ndarray  # uint8 [H,W,3]
    mask: np.ndarray  # uint8 [H,W]: the id at the centre of each pixel
    shown: np.ndarray  # bool [256]: the ids that colour any part of a pixel, which the mask may miss


@dataclasses.dataclass(frozen=True, eq=False)
class Scene:
    """What stays the same through an episode.

    In the model, the first geom is the ground. A geom's `user` value is its id in the masks, and each site is a
    sphere that casts a soft shadow on the ground.
    """

    model: mujoco.MjModel
    look: Look

    def render(self, data: mujoco.MjData, camera: Camera, size: Size) -> View:
        pixels, rays = _grid(camera, tuple(size))
        colours, mask = self._trace(data, camera, rays)
        shown = np.bincount(mask, minlength=256) > 0
        # A real camera averages over each pixel, which shows motion finer than one. Only edges need the extra rays.
        edges = np.flatnonzero(_edges(colours.reshape(3, *size)))
        if edges.size:
            subpixels = _SUBPIXELS[:, :, None] + pixels.take(edges, 1)[:, None]
            finer, ids = self._trace(data, camera, camera.rays(subpixels.reshape(2, -1), size))
            finer = finer.reshape(3, -1, edges.size)
            shown[ids] = True
            colours[:, edges] = (colours.take(edges, 1) + finer.sum(1)) / (1 + finer.shape[1])
        frame = np.stack((np.minimum(colours, 1) * 255 + 0.5).astype(np.uint8), axis=-1)
        return View(frame.reshape(*size, 3), mask.reshape(size), shown)

    def outline(self, data: mujoco.MjData, camera: Camera, size: Size, id_: int) -> np.ndarray:
        """The pixels, bool [H,W], that an object would show if it were alone."""
        model = copy.copy(self.model)
        model.geom_rgba[model.geom_user[:, 0] != id_, 3] = 0  # rays pass through what is fully transparent
        return _cast(model, data, camera, _grid(camera, tuple(size))[1])[0].reshape(size) >= 0

    def _trace(self, data: mujoco.MjData, camera: Camera, rays: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The colour [3,N] and the id, uint8 [N], seen along rays [3,N]."""
        geoms, distances, normals = _cast(self.model, data, camera, rays)
        geoms = np.maximum(geoms, _GROUND)  # a very wide or tall picture has rays that meet nothing
        shade = _AMBIENT + (1 - _AMBIENT) * np.maximum(normals @ self.look.towards_light, 0)
        ground = np.flatnonzero(geoms == _GROUND)
        points = camera.position[:2, None] + rays[:2].take(ground, 1) * distances.take(ground)
        shade[ground] *= (1 + self.look.pattern_at(points)) * (1 - _SHADOW * self._sky_covered(data, points))
        paints = self.model.geom_rgba[:, :3] * self.look.light
        paints[_GROUND] = self.look.ground * self.look.light
        return paints.T.take(geoms, 1) * shade, self.model.geom_user[:, 0].astype(np.uint8).take(geoms)

    def _sky_covered(self, data: mujoco.MjData, points: np.ndarray) -> np.ndarray:
        """The share [N] of the sky's light that the sites keep from ground points x, y [2,N].

        A sphere of radius r, at height h and distance d, keeps r²h/d³.
        """
        centres = data.site_xpos.astype(np.float32)
        x, y = points.astype(np.float32)
        squares = (x - centres[:, :1]) ** 2 + (y - centres[:, 1:2]) ** 2 + centres[:, 2:] ** 2
        weights = self.model.site_size[:, 0].astype(np.float32) ** 2 * centres[:, 2]
        return np.clip(weights @ (1 / (squares * np.sqrt(squares))), 0, 1)


@functools.lru_cache(maxsize=2)  # a fixed camera casts the same rays in every frame
def _grid(camera: Camera, size: Size) -> tuple[np.ndarray, np.ndarray]:
    """Every pixel's x, y [2,H·W], row by row, and its ray [3,H·W]."""
    check_size(size)
    pixels = np.indices(size, float)[::-1].reshape(2, -1)
    return pixels, camera.rays(pixels, size)


def _cast(
    model: mujoco.MjModel, data: mujoco.MjData, camera: Camera, rays: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The geom [N] (-1 for none), its distance [N] and its normal [N,3] along rays [3,N]."""
    count = rays.shape[1]
    geoms, distances, normals = np.empty(count, np.int32), np.empty(count), np.empty((count, 3))
    mujoco.mj_multiRay(
        model, data, camera.position, np.stack(tuple(rays), axis=-1).ravel(), None, True, -1,
        geoms, distances, normals.ravel(), count, mujoco.mjMAXVAL,
    )  # fmt: skip
    return geoms, distances, normals


def _edges(colours: np.ndarray) -> np.ndarray:
    """The pixels [H,W] of a picture [3,H,W] on either side of a jump in colour."""
    down = np.abs(colours[:, 1:] - colours[:, :-1]).sum(0) > _EDGE
    across = np.abs(colours[:, :, 1:] - colours[:, :, :-1]).sum(0) > _EDGE
    edges = np.zeros(colours.shape[1:], bool)
    edges[1:] |= down
    edges[:-1] |= down
    edges[:, 1:] |= across
    edges[:, :-1] |= across
    return edges


def numbers(*values: float) -> str:
    """Values as an attribute of MuJoCo's XML."""
    return " ".join(f"{value:.6g}" for value in values)
