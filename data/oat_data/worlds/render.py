"""Draws a MuJoCo model by casting rays, so that no OpenGL is needed."""

import copy
import dataclasses

import mujoco
import numpy as np

from oat_data.worlds.camera import Camera, Size, check_size
from oat_data.worlds.look import Look

_GROUND = 0  # the first geom of every model
_AMBIENT = 0.62
_SHADOW = 0.3
_EDGE = 0.2  # neighbouring pixels whose channels differ by more than this in sum are sampled again
_SUBPIXELS = np.array([[-3, -1], [1, -3], [3, 1], [-1, 3]]) / 8


@dataclasses.dataclass(frozen=True, eq=False)
class Scene:
    """What stays the same through an episode.

    In the model, the first geom is the ground. A geom's `user` value is its id in the masks, and each site is a
    sphere that casts a soft shadow on the ground.
    """

    model: mujoco.MjModel
    look: Look

    def render(self, data: mujoco.MjData, camera: Camera, size: Size) -> tuple[np.ndarray, np.ndarray]:
        """The frame, uint8 [H,W,3], and the id at the centre of each pixel, uint8 [H,W]."""
        pixels = _pixels(size)
        colours, geoms = self._trace(data, camera, pixels, size)
        # A real camera averages over each pixel, which shows motion finer than one. Only edges need the extra rays.
        edges = np.flatnonzero(_edges(colours.reshape(*size, 3)))
        if edges.size:
            finer, _ = self._trace(data, camera, (_SUBPIXELS[:, None] + pixels[edges]).reshape(-1, 2), size)
            colours[edges] = (colours[edges] + finer.reshape(len(_SUBPIXELS), -1, 3).sum(0)) / (1 + len(_SUBPIXELS))
        frame = (np.minimum(colours, 1) * 255 + 0.5).astype(np.uint8)
        return frame.reshape(*size, 3), self.model.geom_user[:, 0].astype(np.uint8)[geoms].reshape(size)

    def outline(self, data: mujoco.MjData, camera: Camera, size: Size, id_: int) -> np.ndarray:
        """The pixels, bool [H,W], that an object would show if it were alone."""
        model = copy.copy(self.model)
        model.geom_rgba[model.geom_user[:, 0] != id_, 3] = 0  # rays pass through what is fully transparent
        return _cast(model, data, camera, camera.rays(_pixels(size), size))[0].reshape(size) >= 0

    def _trace(
        self, data: mujoco.MjData, camera: Camera, pixels: np.ndarray, size: Size
    ) -> tuple[np.ndarray, np.ndarray]:
        """The colour [N,3] and the geom [N] seen at pixels [N,2]."""
        rays = camera.rays(pixels, size)
        geoms, distances, normals = _cast(self.model, data, camera, rays)
        geoms = np.maximum(geoms, _GROUND)  # a very wide or tall picture has rays that meet nothing
        shade = _AMBIENT + (1 - _AMBIENT) * np.maximum(normals @ self.look.towards_light, 0)
        ground = np.flatnonzero(geoms == _GROUND)
        points = camera.position + rays.take(ground, 0) * distances[ground, None]
        shade[ground] *= (1 + self.look.pattern_at(points)) * (1 - _SHADOW * self._sky_covered(data, points))
        paints = self.model.geom_rgba[:, :3] * self.look.light
        paints[_GROUND] = self.look.ground * self.look.light
        return paints.take(geoms, 0) * shade[:, None], geoms

    def _sky_covered(self, data: mujoco.MjData, points: np.ndarray) -> np.ndarray:
        """The share [N] of the sky's light that the sites keep from ground points [N,3].

        A sphere of radius r, at height h and distance d, keeps r²h/d³.
        """
        centres = data.site_xpos.astype(np.float32)
        x, y = points[:, :2].T.astype(np.float32, order="C")
        squares = (x - centres[:, :1]) ** 2 + (y - centres[:, 1:2]) ** 2 + centres[:, 2:] ** 2
        weights = self.model.site_size[:, 0].astype(np.float32) ** 2 * centres[:, 2]
        return np.clip(weights @ (1 / (squares * np.sqrt(squares))), 0, 1)


def _pixels(size: Size) -> np.ndarray:
    """Every pixel's x, y [H·W,2], row by row."""
    check_size(size)
    return np.indices(size)[::-1].reshape(2, -1).T


def _cast(
    model: mujoco.MjModel, data: mujoco.MjData, camera: Camera, rays: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The geom [N] (-1 for none), its distance [N] and its normal [N,3] along rays [N,3]."""
    count = len(rays)
    geoms, distances, normals = np.empty(count, np.int32), np.empty(count), np.empty((count, 3))
    mujoco.mj_multiRay(
        model, data, camera.position, rays.ravel(), None, True, -1,
        geoms, distances, normals.ravel(), count, mujoco.mjMAXVAL,
    )  # fmt: skip
    return geoms, distances, normals


def _edges(colours: np.ndarray) -> np.ndarray:
    """The pixels [H,W] of a picture [H,W,3] on either side of a jump in colour."""
    down = np.abs(np.diff(colours, axis=0)) @ np.ones(3) > _EDGE
    across = np.abs(np.diff(colours, axis=1)) @ np.ones(3) > _EDGE
    edges = np.zeros(colours.shape[:2], bool)
    edges[1:] |= down
    edges[:-1] |= down
    edges[:, 1:] |= across
    edges[:, :-1] |= across
    return edges


def numbers(*values: float) -> str:
    """Values as an attribute of MuJoCo's XML."""
    return " ".join(f"{value:.6g}" for value in values)
