"""The MONet for a robot with joints: a background, the robot as its joints draw it, and the objects."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from oat_runtime.errors import OatError
from oat_runtime.observation import Observation
from oat_runtime.spec import Spec
from oat_tf.layers import geometry
from oat_tf.layers.cores import Core
from oat_tf.layers.dense import Dense
from oat_tf.layers.monet import FeatureWeights, MONet, Percept
from oat_tf.layers.sprites import SpriteDecoder
from oat_tf.noise import Noise
from oat_tf.robot import camera_stage, dynamics_stages, perception_stages, pictures
from oat_tf.robot.bridge import Bridge
from oat_tf.robot.cells import cell_side, planes
from oat_tf.robot.dynamics import RobotDynamics
from oat_tf.robot.finder import Found
from oat_tf.robot.landmarks import moved
from oat_tf.robot.latents import OBJECTS, SCENE, from_outline, joints_of, robot_latent, widened
from oat_tf.robot.painter import Drawing, Painter
from oat_tf.robot.scaling import Scaling
from oat_tf.robot.view import View
from oat_tf.settings import ABLATIONS, Settings
from oat_tf.tensors import Size, Tensor, full_precision, grid, pixel_pitch
from oat_tf.training.stage import TrainingStage


@keras.saving.register_keras_serializable("oat")
class RobotMONet(MONet):
    """Detection 1 is always the robot, and its latent is its joints. Latents and masks are the first camera's."""

    title = "robot"
    terms = ("background", "picture", "robot_mask", "robot_centre", "sprites")
    validation_windows = 12

    def __init__(self, size: Size, settings: Settings | dict[str, Any], **kwargs: Any) -> None:
        super().__init__(size, settings, **kwargs)
        _check(self.spec, self.settings)
        own, channels = self.settings.robot, self.settings.channels
        self.width = geometry.GEOMETRY + max(self.spec.joint_count, own.object_code, own.scene_code)
        self.streams = ("joints", "cameras") if len(self.spec.cameras) > 1 else ("joints",)
        self.joints = Scaling(self.spec.joints, self.settings.transition)
        self.views = [View(camera.size, self.settings) for camera in self.spec.cameras.values()]
        self.bridges = [Bridge(self.size, self.width, 16 * channels, own) for _ in self.views[1:]]
        self.painter = Painter(self.size, cell_side(self.size, own.most_cells), channels, own)
        self.look = Dense(own.object_code, "tanh")
        self.sprites = SpriteDecoder(16 * channels, dataclasses.replace(self.settings.sprites, textured_area=1.0))

    def warmup_stages(self) -> list[type[TrainingStage]]:
        bridging = [camera_stage.BridgeStage] if self.bridges else []
        return [*perception_stages.STAGES, *bridging, *dynamics_stages.STAGES]

    def joint_stage(self) -> None:
        """Its parts pass no gradient to each other, so there is nothing that a joint stage could add."""

    def make_dynamics(self, core: Core, spec: Spec, settings: Settings) -> RobotDynamics:
        return RobotDynamics(settings, core, spec, self.feature_weights, self.painter.locate, self.painter.posture)

    def unfit_weights(self, trained: "RobotMONet") -> Sequence[keras.Variable]:
        return () if self.joints.resembles(trained.joints) else self.joints.weights

    @property
    def feature_weights(self) -> FeatureWeights:
        def weights(centre: float, shape: float, area: float, colour: float) -> np.ndarray:
            values = np.zeros(self.width, "float32")
            values[geometry.SPREAD], values[geometry.SLANT], values[geometry.AREA] = shape, shape, area
            values[geometry.CENTRE], values[geometry.COLOUR] = centre, colour
            return values

        features = self.settings.features
        centre, shape, area = features.pose[:3]
        return FeatureWeights(
            pose=weights(centre, shape, area, 0),
            background=np.zeros(self.width, "float32"),
            identity=weights(*features.identity[:4]),
            goal=weights(1 / pixel_pitch(self.size), features.goal_shape, 0, 0),
        )

    def locate(self, latents: Tensor) -> Tensor:
        return latents[..., geometry.CENTRE]

    def centroids(self, latents: Tensor) -> Tensor:
        return self.locate(latents[:, 1:]) + latents[:, :1, geometry.CENTRE]

    def observe(self, observation: Observation, noise: Noise | None = None, nearby: Tensor = None) -> Percept:
        """In training, the background's code may come from `nearby` frames, so that it holds only what lasts."""
        settings, view, joints = self.settings.robot, self.views[0], self.joints.scaled(observation.joints)
        frames, *others = observation.cameras.values()
        frames, nudge = view.steady(frames)
        scene, found = view.scene(frames if nearby is None else view.steady(nearby)[0]), view.find(frames)
        completed = objects = self.objects(found)
        for bridge, other_view, other in zip(self.bridges, self.views[1:], others, strict=True):
            sightings = other_view.find(other_view.steady(other)[0]).sightings
            lit = ops.cast(ops.max(ops.cast(other, "float32"), (1, 2, 3)) > 0, "float32")[:, None, None]
            completed = bridge.complete(completed, found.in_view, lit * sightings, joints)
        centre = self.painter.locate(joints)
        background = widened(ops.concatenate([nudge * pixel_pitch(self.size), scene], -1), self.width)
        always = ops.concatenate([background[:, None], robot_latent(centre, joints, self.width)], 1)
        detections = ops.concatenate([ops.pad(always, ((0, 0), (0, 0), (1, 0)), constant_values=1), completed], 1)

        if noise is not None:
            joints += settings.painted_noise * noise.normal(ops.shape(joints)[0], joints.shape[1])
        pixels, backdrop = planes(ops.cast(frames, "float32") / 255), planes(view.background.decode(scene))
        robot = None if noise is None else self.painter.paint(joints, scene)
        covers = self.painter.cover(joints, scene) if robot is None else robot.logits
        misfit = ops.sum(ops.square(pixels - backdrop), 1, keepdims=True)
        differs = ops.stop_gradient(ops.clip(2 * ops.sqrt(misfit) / view.threshold - 1.5, 0, 1))
        free = 1 - ops.sum(found.masks, 1, keepdims=True)
        is_robot = ops.stop_gradient(ops.sigmoid(covers + settings.evidence * (2 * differs - 1)))
        masks = ops.concatenate([free * (1 - is_robot), free * is_robot, found.masks], 1)
        if noise is None or robot is None:
            return Percept(detections, self._nudged(masks, nudge), {})
        seen = pictures.Seen(pixels, ops.stop_gradient(backdrop), differs, masks, self.size)
        terms = {
            "background": view.background_error(misfit, scene, masks[:, :1]),
            **pictures.robot_errors(seen, robot, centre, self.settings),
            "sprites": pictures.sprite_error(seen, robot, self.sprites, objects, self.settings, noise),
        }
        return Percept(detections, self._nudged(masks, nudge), terms)

    def _nudged(self, values: Tensor, nudge: Tensor) -> Tensor:
        """Planes [B,C,P] as the nudged camera sees them."""
        return moved(values, nudge, self.size)

    def objects(self, found: Found) -> Tensor:
        """The detections [B,D,F] of what the first camera found."""
        shape, look = from_outline(found.outlines, geometry.COLOUR.start), full_precision(self.look(found.looks))
        latents = widened(ops.concatenate([shape, found.colours, look], -1), self.width)
        return ops.concatenate([found.present, found.present * latents], -1)

    def decode(self, slots: Tensor) -> tuple[Tensor, Tensor]:
        latents = slots[..., 1:]
        scene, joints = (
            latents[:, 0, SCENE : SCENE + self.settings.robot.scene_code],
            joints_of(latents, self.spec.joint_count),
        )
        backdrop, robot = planes(self.views[0].background.decode(scene)), self.painter.paint(joints, scene)
        nudge = latents[:, 0, geometry.CENTRE]
        backdrop, *robot_planes = (self._nudged(each, nudge / pixel_pitch(self.size)) for each in (backdrop, *robot))
        # A scene may have no object, and the sprites need a row. So they get an empty one more, which is then left out.
        objects = ops.concatenate([0 * slots[:, :1], slots[:, OBJECTS]], 1)
        layers = pictures.layered(
            backdrop, Drawing(*robot_planes), self.sprites, objects, grid(self.size).T - nudge[..., None]
        )
        masks, colours = (ops.concatenate([each[:, :2], each[:, 3:]], 1) for each in layers)
        return ops.log(masks + 1e-12), colours


def _check(spec: Spec | None, settings: Settings) -> None:
    if spec is None or not spec.joint_count:
        raise OatError('the "robot" MONet needs the joints; convert the recording with --joints')
    if settings.slots < 3:
        raise OatError(f"slots is {settings.slots}, but the background, the robot and an object need 3")
    for name in ABLATIONS:
        if getattr(settings, name) != getattr(Settings, name):
            raise OatError(f'{name} is a switch of the "fast" and "paper" MONets; choose one of them with --monet')
