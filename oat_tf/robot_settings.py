"""The numbers that shape a model of a robot with joints."""

import dataclasses


@dataclasses.dataclass(frozen=True)
class RobotSettings:
    """Distances between colours are Euclidean, with each channel from 0 to 1. A radius is that of an object's area."""

    most_cells: int = 64
    """How many cells may span the frame in the finest convolutions."""
    scene_code: int = 16
    """Features that tell one episode's background from another's."""
    least_contrast: float = 0.04
    """A pixel differs from the background if it is further from it than this,"""
    noise_margin: float = 3.0
    """and than this many times the median pixel's distance."""
    least_area: float = 3e-4
    """The share of the frame from which a patch is an object."""
    landmarks: int = 256
    largest_nudge: float = 0.04
    """The share of the frame's longer side by which the camera may have been nudged."""
    nudge_misfit: float = 0.7
    """A nudge is believed if it leaves less than this share of the landmarks' misfit."""

    glimpses: int = 2000
    """How many frames are searched for cut-outs, and then pasted on."""
    still_share: float = 0.85
    """A patch keeps still if this share of its pixels does."""
    pose_change: float = 0.3
    """The robot has moved once its scaled joints have changed by this root mean square."""
    clear_share: float = 0.8
    """A patch stands clear if this share of the pixels around it is background."""
    twins: int = 3
    """How many other episodes are asked whether a patch is always there when the joints are the same."""
    typical_ratio: float = 0.6
    """A colour is typical of objects if it is this common in the cut-outs, for how common it is in the foreground."""
    typical_share: float = 0.6
    """A cut-out with less than this share of typical colours was a mistake."""
    alike_overlap: float = 0.4
    """Two cut-outs have like colours from this Bhattacharyya coefficient."""
    usual_areas: tuple[float, float] = (0.5, 1.8)
    """A cut-out is kept if its area is within these multiples of what is usual for those of like colours."""

    pasted: int = 6
    """The most cut-outs on each frame that the finder trains on."""
    pasted_area: float = 0.08
    """No more are pasted once they cover this share of it."""
    paste_zoom: float = 1.3
    paste_degrees: float = 20.0
    paste_light: float = 0.2
    unpasted_share: float = 0.2
    """The chance that an object's pixel in a collage is neither pasted nor known to be doubtful."""
    least_in_view: float = 0.15
    """An object of which less than this share shows is hidden."""
    vote_radii: float = 1.0
    """Pixels belong to one object if the centres that they vote for lie this near,"""
    vote_colours: float = 0.35
    """and the mean colours that they vote for this near. It is also the unit of "like colours" between two
    cameras, and between the moments that show whether an object moves."""

    bridge_radii: float = 0.7
    """A further camera is believed where it expects to be off by less than this."""
    same_radii: float = 2.0
    """Within this distance, and with like colours, two cameras see the same object."""
    mostly_in_view: float = 0.6
    """A further camera begins to take over an object of which the first sees less than this share."""

    bones: int = 16
    blobs: int = 12
    """The painter's skeleton has so many bones, and so many blobs on each."""
    bone_size: float = 0.15
    blob_size: float = 0.09
    """The standard deviations with which they start, in image coordinates."""
    painted_scene_code: int = 8
    """Features of the background's code that the painter is told."""
    painted_noise: float = 0.02
    """Added to the scaled joints while the painter trains."""

    object_code: int = 8
    """Learned features of an object's look, besides its outline and mean colour."""
    nearby_steps: int = 15
    """The background's code is trained to serve for this many steps, since an unroll keeps it."""
    blur_error: float = 0.1
    """The picture's loss is quadratic in an error below this, and linear above it."""
    picture_weight: float = 10.0
    evidence: float = 2.5
    """Logits that a pixel adds to the robot's mask if it differs from the background, and takes from it if not."""

    hands: int = 2
    """The most hands. One that the recordings do not need is switched off."""
    spare_hand_cost: float = 0.04
    """In image coordinates: how much nearer to a moving object a further hand must be, to be used."""
    first_hand_pull: float = 0.3
    """The first hand learns this much from every object, so that one arm is not shared out between two hands."""
    least_hand_use: float = 0.1
    spare_hand_gain: float = 4.0
    """A further hand must carry that share of the objects, and be this many times nearer to them than the busiest."""
    hand_ridges: tuple[float, ...] = (1e-5, 1e-3, 1e-2, 0.1, 1.0)
    clips_to_one_aside: int = 5
    """One in so many clips is set aside in turn, to choose one of those ridges and to measure the hands' error."""
    motion_steps: int = 2
    """An object is in motion if it was elsewhere this many steps before and after."""
    least_motion: float = 0.015
    """In image coordinates a step: slower than this is the finder's jitter. It is also the unit of slips and pushes."""
    joint_noise: float = 0.05
    """Added to the scaled joints for the hands, so that a small data set's episodes cannot be told apart by them."""
    reach_radii: float = 3.0
    """No hand moves an object from further away."""
    touch_radii: float = 1.5
    """Nor does another object, from beyond this multiple of their two radii."""
    miss_share: float = 0.35
    """The share of training windows in which the objects are put elsewhere, and there stay."""
    miss_radii: tuple[float, float] = (0.7, 6.0)
    """How far they are put,"""
    miss_spreads: float = 2.0
    """but at least this many times as far as a carried object usually is from the hand."""
    hit_spreads: float = 0.7
    """In the other windows the objects are shifted by about this many times that distance, and still move."""
    pose_noise: float = 0.25
    """Added to the scaled joints and actions of a window, so that grasps are not known by the pose alone."""
    window: int = 24
    """Frames in a window on which the arm and the contacts train."""
    grip_weight: float = 3.0
    """Of the cross-entropy between `held` and whether an object did move with the hand."""
    carry_band: tuple[float, float] = (0.3, 0.7)
    """Below this `held` an object does not follow the hand at all, and above it wholly."""
