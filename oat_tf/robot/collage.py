"""Pastes cut-outs on real frames and partly covers them, which gives pictures whose objects are known whole."""

from typing import NamedTuple

import numpy as np
from PIL import Image

from oat_tf.layers.geometry import UNIT_AREA, UNIT_SPREAD
from oat_tf.robot.cutouts import Cutout, Examples
from oat_tf.robot_settings import RobotSettings
from oat_tf.tensors import Size, axes, pixel_pitch

OUTLINE = 6
"""An outline is an object's centre, spread, slant and area, in the units of `geometry`."""
WHOLE = OUTLINE + 3
"""An outline, and then the object's mean colour from -1 to 1."""
DOUBTFUL = 255


class Collage(NamedTuple):
    frames: np.ndarray
    """uint8 [...,H,W,3]"""
    owners: np.ndarray
    """uint8 [...,H,W]: which pasted object shows in each pixel, counted from 1, or DOUBTFUL."""
    wholes: np.ndarray
    """[...,1+pasted,WHOLE]: of each object, covered or not. Row 0 means nothing."""


class Collagist:
    def __init__(self, examples: Examples, settings: RobotSettings) -> None:
        self.cutouts, self.frames, self.doubtful, self.robot = examples
        self.size: Size = self.frames.shape[1:3]
        self.settings = settings
        # Mistaken cut-outs are nearly always slivers, so the large ones are drawn more often.
        self._areas = np.cumsum([0, *(np.count_nonzero(cutout.pixels[..., 3]) for cutout in self.cutouts)])

    def draw(self, count: int, random: np.random.Generator) -> Collage:
        collages = [self._collage(index, random) for index in random.integers(len(self.frames), size=count)]
        return Collage(*map(np.stack, zip(*collages, strict=True)))

    def _collage(self, index: int, random: np.random.Generator) -> Collage:
        settings, source = self.settings, Image.fromarray(self.frames[index])
        picture, owners = source.copy(), Image.fromarray(DOUBTFUL * self.doubtful[index].astype("uint8")).copy()
        wholes = np.zeros((1 + settings.pasted, WHOLE), "float32")
        busy = np.argwhere(self.robot[index])[:, ::-1]
        last, room = None, settings.pasted_area * source.width * source.height
        for owner in range(1, len(wholes) if self.cutouts else 0):
            cutout = self.cutouts[np.searchsorted(self._areas, random.integers(self._areas[-1]), "right") - 1]
            sprite = self._varied(cutout, random)
            corner = self._corner(cutout, np.array(sprite.size), last, busy, random)
            shape = sprite.getchannel("A").point(lambda opacity: 255 * (opacity > 127))
            whole = Image.new("L", source.size)
            whole.paste(shape, corner)
            mask = np.asarray(whole) > 0
            if room < 0 or np.count_nonzero(mask) < 2:
                continue
            room -= np.count_nonzero(mask)
            picture.paste(sprite, corner, sprite)
            owners.paste(owner, corner, shape)
            wholes[owner] = [*outline(mask), *np.asarray(picture)[mask].mean(0) / 127.5 - 1]
            last = np.add(corner, np.array(sprite.size) / 2)
            for _ in range(random.integers(3) if len(busy) else 0):
                cover, extent = self._cover(index, sprite.size, busy, random)
                at = tuple((last + (random.uniform(-0.6, 0.6, 2) * sprite.size) - extent / 2).astype(int).tolist())
                picture.paste(cover, at, cover)
                owners.paste(0, at, cover.getchannel("A"))
        return Collage(np.asarray(picture), np.asarray(owners), wholes)

    def _varied(self, cutout: Cutout, random: np.random.Generator) -> Image.Image:
        """Its edges are sharp in some and soft in others, so that they do not give a pasted object away."""
        settings, pixels = self.settings, cutout.pixels.copy()
        light = 1 + settings.paste_light * random.uniform(-1, 1) * random.random()
        pixels[..., :3] = np.minimum(pixels[..., :3] * light + 0.5, 255)
        sprite = Image.fromarray(pixels[:, ::-1] if random.random() < 0.3 else pixels)
        if random.random() < 0.3:
            return sprite
        soft = random.random() < 0.5
        method = Image.Resampling.BILINEAR if soft else Image.Resampling.NEAREST
        zoom = settings.paste_zoom ** random.uniform(-1, 1)
        sprite = sprite.resize((max(round(zoom * sprite.width), 1), max(round(zoom * sprite.height), 1)), method)
        return sprite.rotate(settings.paste_degrees * random.uniform(-1, 1), method, expand=True)

    def _corner(
        self, cutout: Cutout, extent: np.ndarray, last: np.ndarray | None, busy: np.ndarray, random: np.random.Generator
    ) -> tuple[int, int]:
        """x, y for a sprite: against the last one, on the robot, or anywhere."""
        frame, choice = np.array(self.size[::-1]), random.random()
        if choice < 0.25 and last is not None:
            angle = random.uniform(0, 2 * np.pi)
            centre = last + extent * random.uniform(0.45, 0.9) * np.array([np.cos(angle), np.sin(angle)])
        elif choice < 0.6 and len(busy):
            centre = busy[random.integers(len(busy))]
        else:
            centre = random.random(2) * frame
        corner, start = centre - extent / 2, np.array(cutout.corner[::-1])
        # What the frame's edge has cut stays at that edge, or the cut would pass for the object's own outline.
        corner = np.where(start == 0, np.minimum(corner, 0), corner)
        corner = np.where(start + cutout.pixels.shape[1::-1] == frame, np.maximum(corner, frame - extent), corner)
        return int(corner[0]), int(corner[1])

    def _cover(
        self, index: int, size: tuple[int, int], busy: np.ndarray, random: np.random.Generator
    ) -> tuple[Image.Image, np.ndarray]:
        """A strip of the robot, like a finger, for an object of this width and height."""
        side = np.sqrt(size[0] * size[1])
        extent = np.ceil(side * random.permutation([random.uniform(0.2, 0.6), random.uniform(0.6, 1.4)])).astype(int)
        left, top = np.maximum(busy[random.integers(len(busy))] - extent // 2, 0)
        region = index, slice(top, top + extent[1]), slice(left, left + extent[0])
        strip = Image.fromarray(np.dstack([self.frames[region], 255 * self.robot[region].astype("uint8")]))
        strip = strip.rotate(random.uniform(-45, 45) * random.integers(2), expand=True)
        return strip, np.array(strip.size)


def outline(mask: np.ndarray) -> np.ndarray:
    """[OUTLINE] of a mask [H,W]."""
    size: Size = mask.shape
    rows, columns = np.nonzero(mask)
    points = np.stack([axis[index] for axis, index in zip(axes(size), (columns, rows), strict=True)], -1)
    offsets = points - points.mean(0)
    spread = np.sqrt(np.mean(offsets**2, 0) + pixel_pitch(size) ** 2 / 4)
    slant = np.mean(np.prod(offsets / spread, -1))
    return np.array([*points.mean(0), *np.log(spread / UNIT_SPREAD), slant, np.log(len(points) / UNIT_AREA) / 2])
