"""Puts the background, the robot and the objects together, and scores the result against the frame."""

from typing import NamedTuple

from keras import ops

from oat_tf import losses
from oat_tf.layers.fast_monet import sample_pixels
from oat_tf.layers.geometry import CENTRE, SPREAD, UNIT_SPREAD
from oat_tf.layers.percept import drawn
from oat_tf.layers.sprites import SpriteDecoder
from oat_tf.noise import Noise
from oat_tf.robot.latents import OBJECTS
from oat_tf.robot.painter import Drawing
from oat_tf.settings import Settings
from oat_tf.tensors import Size, Tensor, grid, pixel_pitch, take_pixels


class Seen(NamedTuple):
    """What a frame showed. None of it has a gradient."""

    pixels: Tensor
    """[B,3,P]"""
    backdrop: Tensor
    """[B,3,P]"""
    differs: Tensor
    """[B,1,P]: whether a pixel differs from the backdrop."""
    masks: Tensor
    """[B,K,P]"""
    size: Size


def layered(
    backdrop: Tensor, robot: Drawing, sprites: SpriteDecoder, objects: Tensor, points: Tensor
) -> tuple[Tensor, Tensor]:
    """Masks [B,2+M,N] and colours [B,2+M,3,N] at the `points`, at which the backdrop and the robot are given."""
    log_masks, colours = sprites.draw(objects[..., 1:], drawn(objects), points)
    uncovered, masks = ops.exp(log_masks[:, :1]), ops.exp(log_masks[:, 1:])
    opaque = ops.sigmoid(robot.logits)
    hiding = opaque * ops.sigmoid(robot.in_front)
    shares = [uncovered * (1 - opaque), uncovered * opaque + (1 - uncovered) * hiding, masks * (1 - hiding)]
    return ops.concatenate(shares, 1), ops.concatenate([backdrop[:, None], robot.colours[:, None], colours], 1)


def robot_errors(seen: Seen, robot: Drawing, centre: Tensor, settings: Settings) -> dict[str, Tensor]:
    """The objects' pixels are not the robot's, so it does not learn to paint what it usually holds."""
    free, opaque = seen.masks[:, :1] + seen.masks[:, 1:2], ops.sigmoid(robot.logits)
    picture = seen.backdrop + opaque * (robot.colours - seen.backdrop)
    squared, blur = ops.sum(ops.square(picture - seen.pixels), 1, keepdims=True), settings.robot.blur_error
    cross_entropy = ops.softplus(robot.logits) - free * seen.differs * robot.logits
    mask = ops.stop_gradient(opaque[:, 0])
    true_centre = ops.matmul(mask, grid(seen.size)) / (ops.sum(mask, -1, keepdims=True) + 1e-3)
    return {
        "picture": settings.robot.picture_weight * ops.sum(free * (ops.sqrt(squared + blur**2) - blur), (1, 2)),
        "robot_mask": settings.mask_kl_weight * ops.sum(cross_entropy, (1, 2)),
        "robot_centre": ops.sum(ops.abs(centre - true_centre), 1) / pixel_pitch(seen.size),
    }


def sprite_error(
    seen: Seen, robot: Drawing, sprites: SpriteDecoder, objects: Tensor, settings: Settings, noise: Noise
) -> Tensor:
    """[B]: of the picture and of the objects' masks, from a sample of the pixels on and around the objects [B,D,F]."""
    latents, points = ops.stop_gradient(objects[..., 1:]), grid(seen.size)
    offsets = (points.T - latents[..., CENTRE, None]) / (UNIT_SPREAD * ops.exp(latents[..., SPREAD, None]))
    near = ops.max(objects[..., :1] * ops.cast(ops.max(ops.abs(offsets), 2) < settings.sprites.extent, "float32"), 1)
    index, weight = sample_pixels(near + 1e-6, settings.sampled_pixels, noise)

    def sampled(planes: Tensor) -> Tensor:
        return ops.swapaxes(take_pixels(ops.swapaxes(planes, 1, 2), index), 1, 2)

    logits, colours = (ops.stop_gradient(sampled(each)) for each in (robot.logits, robot.colours))
    robot, points = Drawing(logits, sampled(robot.in_front), colours), ops.take(points, index, axis=0)
    shares, colours = layered(sampled(seen.backdrop), robot, sprites, objects, ops.swapaxes(points, 1, 2))
    picture = losses.composite_error(sampled(seen.pixels), ops.log(shares + 1e-12), colours, settings.foreground_sd)
    found, decoded = (
        ops.concatenate([each[:, :1] + each[:, 1:2], each[:, OBJECTS]], 1) for each in (sampled(seen.masks), shares)
    )
    cross_entropy = -ops.sum(found * ops.log(decoded + 1e-4), 1)
    return ops.sum(sampled(near[:, None])[:, 0] * weight * (picture + cross_entropy), 1)
