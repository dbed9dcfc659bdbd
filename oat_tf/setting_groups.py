"""The numbers inside each part of the model, which few users change. `Settings` holds one of each group.

Colours run from 0 to 1, and places are in image coordinates. An area is in pixels, as `Settings.reference_side` says.
"""

import dataclasses


@dataclasses.dataclass(frozen=True)
class BackgroundSettings:
    encoded_cells: int = 16
    """Along the longer side of the coarse picture that is encoded."""
    decoded_cells: int = 16
    """Likewise for the change that is drawn on the plate."""
    largest_shift: float = 0.1
    """Of the plate, as a share of the longer side."""
    gain_scale: float = 0.3
    """What a unit of the network's output does to the light."""
    change_scale: float = 0.1
    """And to a cell's colour."""
    log_sd_range: float = 4.0
    """How far below zero the code's log deviation can go."""
    outlier: float = 0.1
    """The colour distance beyond which a pixel hardly pulls on the background."""
    patch_cost: float = 60.0
    """Without it, the background learns to paint an object at the place where it usually stands."""
    plate_frames: int = 256
    """The plate starts as the median of so many frames."""
    plate_misfit: float = 0.9
    """A trained plate is replaced if the median's error is under this share of its own."""


@dataclasses.dataclass(frozen=True)
class AttentionSettings:
    change_scale: float = 3.0
    """Of the difference from the background, as the U-Net's input."""
    contrast_gain: float = 12.0
    """Untrained, a pixel's foreground logit is contrast_gain·min(contrast, contrast_limit) − contrast_bias."""
    contrast_limit: float = 0.8
    contrast_bias: float = 4.0
    colour_scale: float = 2.5
    """A pixel's embedding starts as its colour and its place, times these."""
    position_scale: float = 1.5
    sharpness: float = 6.0
    """A seed's share of a pixel is sigmoid(sharpness·(1 − distance²))."""
    precision_range: float = 2.0
    """How far, in its logarithm, a seed can reweight each dimension of that distance."""
    seed_floor: float = 0.1
    """Added to the contrast when a seed is chosen, so that a faint object can have one."""
    seed_grades: float = 12.0
    """Grades for each factor e in a seed's score. Within a grade, a fixed order of the pixels decides."""
    sampling_contrast: float = 0.5
    """The loss draws a pixel in proportion to nearness to the foreground + this·contrast + sampling_floor."""
    sampling_floor: float = 0.01


@dataclasses.dataclass(frozen=True)
class AttachmentSettings:
    seam: float = 0.4
    """The overlap of one mask with the other's blur from which they touch: about one pixel of border at any size."""
    alike_logit: float = 0.3
    """From which parts of one colour join."""
    unlike_logit: float = 3.0
    """From which parts of quite different colours join."""
    unlike_distance: float = 0.75
    """The difference, summed over the channels, from which colours are quite different."""
    colour_scale: float = 8.0
    """Of the network's input."""
    logit_scale: float = 3.0
    """Of its output."""
    colour_noise: float = 0.0625
    whole_area: float = 30.0
    """A smaller part is likely to be a fringe, and teaches less."""


@dataclasses.dataclass(frozen=True)
class SpriteSettings:
    """Lengths are in the object's own standard deviations."""

    cells: int = 24
    """Along a sprite's side."""
    extent: float = 2.9
    """From the centre to the sprite's edge."""
    margin: float = 0.3
    """Beyond that edge, nothing is drawn."""
    fade: float = 3.0
    """How steeply a sprite fades towards its margin."""
    absent_logit: float = -16.0
    """Where a slot draws nothing."""
    ellipse_edge: float = 3.6
    """The squared radius of the ellipse that an untrained decoder draws."""
    ellipse_slope: float = 1.5
    ellipse_reach: float = 9.0
    """The squared radius beyond which the ellipse's logit falls no further."""
    largest_slant: float = 0.97
    speck_fade: float = 2.0
    """Logits lost for each factor e by which an object is smaller than a pixel."""
    mask_scale: float = 3.0
    """What a unit of the network's output does to the mask's logit."""
    colour_scale: float = 0.3
    """And to the colour."""
    textured_area: float = 300.0
    """From which an object's colour is quite free to vary."""
    freedom_floor: float = 0.1
    """Bounds how quickly the colour of a far smaller one saturates."""
    depth_range: float = 4.0
    """The largest logit for being in front."""


@dataclasses.dataclass(frozen=True)
class FeatureSettings:
    """The `FeatureWeights` of the fast and robot MONets.

    A tuple is for an object's centre, shape, area, colour and learned code.
    """

    pose: tuple[float, ...] = (10.0, 1.0, 1.0, 1.0, 0.1)
    identity: tuple[float, ...] = (4.0, 0.2, 0.5, 2.5, 0.02)
    background: float = 0.3
    goal_shape: float = 2.0


@dataclasses.dataclass(frozen=True)
class AlignmentSettings:
    """Costs are in the unit of AlignNet's distance."""

    new_object_cost: float = 6.0
    """A detection that is further than this from every object in memory is a new one."""
    eviction_cost: float = 3.0
    """More for a new object that takes a slot in use."""
    absence_cost: float = 0.5
    """More for continuing an object that has long been hidden."""
    absence_steps: float = 4.0
    """After which half of that is due."""
    emphasis_range: float = 0.5
    """How far, in its logarithm, a slot can reweight each feature."""


@dataclasses.dataclass(frozen=True)
class TransitionSettings:
    ordinary_step: float = 0.5
    """In a feature, divided by its weight in the loss."""
    least_weight: float = 2.0
    """A feature that weighs less has the ordinary step of one that weighs this."""
    latent_limit: float = 12.0
    """No latent is this large, and the bound keeps an endless unroll finite."""
    action_limit: float = 8.0
    """In standard deviations. This and the next two serve a robot's joints too."""
    action_change_limit: float = 5.0
    """In ordinary changes."""
    least_action_change: float = 0.05
    """The floor of an ordinary change of action, as a share of the action's own spread."""
    aim_bend: float = 0.2
    """The scale of the aim's part that is not linear in the action."""
    aim_far: float = 2.0
    """An object is told the way to the aim twice: times this, and as tanh(aim_near·way)."""
    aim_near: float = 8.0
    moving_gain: float = 2.0
    """Of the logit of the gate on Δz."""
    recall_bias: float = -2.0
    """The logit with which z starts to step towards m."""
    memorise_bias: float = 1.0
    """The logit with which m starts to step towards z."""
    memory_moves: bool = False
    """Whether m takes each predicted motion along with z. One that does not lags, and recalling it drags z back."""
    visibility_inertia: float = 3.0
    """The logit with which an object starts to stay visible, or hidden."""


@dataclasses.dataclass(frozen=True)
class TrainingSettings:
    """Each stage's share of the budget, batch size and pace belong to its class."""

    camera_shift: float = 0.04
    """The most by which frames are shifted for perception, as a share of the longer side."""
    light_change: float = 0.15
    """And by which they are relit."""
    short_window: int = 12
    """Frames in the dynamics' usual window."""
    long_windows_from: float = 0.4
    """The share of the dynamics stage after which some windows have `longest_window` frames."""
    long_window_share: float = 0.4
    varied_share: float = 0.5
    """The windows that `vary_encode_steps` varies."""
    kept_detections: float = 0.99
    """The dynamics train with as many detections as this share of the frames needs."""
    weight_decay: float = 0.1
    """For the dynamics, unless the optimizer has its own."""
    joint_unroll_steps: int = 6
    damping: float = 0.03
    """Multiplies the learning rate after the warm-up."""
    ramp_steps: int = 30
    """Over which a stage's learning rate rises."""
    decay_share: float = 0.6
    """The last part of a stage, over which it falls."""
    last_rate: float = 0.01
    """The share of it that is then left."""
    pixel_loss_steps: int = 3
    """Of each window, for `transition_loss="pixels"`."""
    calibration_seconds: float = 300.0
    """The longest that the calibration at the end may take. 0 leaves the model uncalibrated."""
