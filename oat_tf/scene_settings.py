"""The numbers for a scene whose robot has no measured joints."""

import dataclasses


@dataclasses.dataclass(frozen=True)
class SceneSettings:
    """For the fast MONet. Distances are in image coordinates, in which the frame's longer side is 2."""

    surveyed: bool = False
    """Correct for a shifted camera, and report the centroids of whole objects, not of the parts that show."""
    pairs: int = 1000
    """Of successive frames, which the survey encodes as they are and shifted."""

    least_motion: float = 0.015
    """An object that goes further in a step is moving."""
    driven_band: tuple[float, ...] = (0.2, 0.3)
    """The share of its untouched steps in which a thing moves: it is passive up to the first, and then driven."""
    drive_features: int = 64
    """Random features of an object's size and colour, on which that share is regressed."""
    drive_feature_scale: float = 0.5
    drive_ridge: float = 1e-3
    """For each example."""
    touch_band: tuple[float, ...] = (2.2, 2.8)
    """Two objects touch within the first, and not beyond the second, times the sum of their standard deviations."""
    touch_margin: float = 0.04
    """Added to that, for the part of an object that does not show."""

    nudge_features: int = 256
    """Random features of the driven slot's geometry and the actions, on which the shift is regressed."""
    nudge_feature_scale: float = 0.25
    nudge_ridge: float = 3e-6
    nudge_rounds: int = 4
    """Of reweighting, so that a frame which was badly segmented counts for little."""
    nudge_held_out: float = 0.2
    """The share of the frames on which the regression is judged."""
    nudge_misreading: float = 0.5
    """No shift is ever read if the median error there is over this share of the median shift."""
    nudge_doubt: float = 0.9
    """A shift counts once it is larger than the readings for this share of unshifted frames."""
    nudge_memory: float = 0.95
    """The weight that earlier frames keep in the estimate, with each new one."""

    covered_band: tuple[float, ...] = (0.1, 0.25)
    """The share of its area that an object has lost: up to the first it is in full view, from the second covered."""
    half_extent: float = 2.0
    """From an object's centre to its edge, in its standard deviations."""
