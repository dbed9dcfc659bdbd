"""The numbers that shape a plan. Lengths are in cells (see `Settings.grid`), and a pair is a range to draw from."""

from __future__ import annotations

import dataclasses


@dataclasses.dataclass(frozen=True)
class SearchSettings:
    """The cross-entropy method. The first three are the defaults of `WorldModel.plan`."""

    horizon: int = 20
    candidates: int = 96
    iterations: int = 3
    elites: int = 8
    aimed_share: float = 0.45
    """Of a later round, the candidates that are aimed at where earlier ones met the object."""
    fitted_share: float = 0.2
    """Of the others, those that are drawn from the Gaussian fitted to the elites."""
    local_share: float = 0.45
    """Of the others, those that are drawn around a single elite. The rest are new."""
    favouritism: float = 2.0
    """That elite's rank is a uniform number to this power."""
    branching_share: float = 0.5
    """Of the new candidates, those that branch off a known one and do not set out from the start."""
    first_piece: int = 16
    """The candidates scored before the first look at the clock, when nothing is yet known of the speed."""
    time_share: float = 0.7
    """Of the time left, what the next piece may take. The rest is for a machine that slows down, and for the end."""


@dataclasses.dataclass(frozen=True)
class ProposalSettings:
    """How learned proposals are varied."""

    candidates: int = 16
    iterations: int = 2
    """The defaults of `WorldModel.plan` where all candidates are learned ones, as for a robot that grasps."""
    share: float = 0.2
    """For one that pushes, how many are learned for each that is random."""
    look_steps: int = 4
    """In imagination, the policy looks at the scene again after this many steps."""
    shift_cells: float = 1.5
    bias: float = 0.6
    """The standard deviations of the places that it is told, and of its actions in paces."""
    handicap_cells: float = 1.5
    """What a variation of one standard deviation must gain, so that the search does not chase the model's errors."""
    guess_handicap: float = 1.0
    """The same for a warm start or a withdrawal, against that."""
    temperature_cells: float = 0.5
    """A variation that costs this much more counts e times less towards the next round's centre."""
    mended_shifts: float = 3.0
    """A candidate that ends further from the goal, in those shifts, has failed, and says nothing of its aim."""
    narrowing: float = 0.7
    """Each round's variations have this share of the last round's spread."""
    withdrawals: tuple[int, ...] = (4, 8)
    """With an empty hand, a candidate for each of these withdraws for so many steps first."""
    off_centre_weight: float = 1.5
    """What a grasp must gain, for each pixel by which the object is off the middle of the hand."""


@dataclasses.dataclass(frozen=True)
class MotionSettings:
    """How candidates move. A pace is the recordings' root-mean-square change in a step."""

    slowest: float = 0.7
    cruising: float = 1.3
    fastest: float = 1.9
    """Speeds, in paces. A push is at most cruising, and the way to it at least that."""
    legs: int = 3
    leg_steps: tuple[float, float] = (4, 20)
    waypoint_spread: float = 1.5
    """Against the recordings' own spread."""
    switch_chance: float = 0.5
    """That a leg draws a new level for a discrete dimension."""
    stand_off: tuple[float, float] = (2.5, 7.0)
    """How many paces from a contact a push begins."""
    push_length: tuple[float, float] = (1, 15)
    """How many paces it goes on past the contact."""
    push_scatter: tuple[float, float] = (0.1, 1.3)
    """How far its direction strays from the likeliest, as a share of it."""
    heading_ridge: float = 0.3
    """Regularises the fit of that direction to the contacts."""
    detour_lead: float = 0.3
    """How far back the way round an object is bent, as a share of the stand-off."""
    jitter_steps: float = 2.5
    jitter_size: tuple[float, float] = (0.15, 1.5)
    jitter_onset: float = 2.0
    """The noise around an elite: the steps that it is smoothed over, its paces, and the steps in which it sets in."""
    haste_weight: float = 100
    jerk_weight: float = 5
    """In a candidate's effort, for going faster than `fastest` and for changing its velocity."""


@dataclasses.dataclass(frozen=True)
class ProbeSettings:
    """How the model is asked which objects the actions drive, and which action holds them still."""

    steps: int = 8
    """For how long each action dimension is nudged."""
    driven_share: float = 0.4
    driven_cells: float = 0.25
    """A slot is driven if it moves this share of the most responsive slot's distance, and at least this far."""
    same_colour: float = 0.1
    """The mean difference in RGB, from 0 to 1, within which a slot that moves less, or is hidden, is a piece of it."""
    rest_steps: int = 4
    rest_rounds: tuple[tuple[int, float], ...] = ((320, 1.5), (96, 0.25), (48, 0.1), (32, 0.04))
    """The actions tried in each round, and their spread against the recordings'."""
    rest_kept_share: float = 0.05
    rest_drift_cells: float = 1.0
    """A drift much smaller than this is as good as none."""


@dataclasses.dataclass(frozen=True)
class GoalSettings:
    """How a goal frame's objects are matched to the tracked ones, and what a plan costs."""

    other_colour: float = 0.2
    """The mean difference in RGB, from 0 to 1, past which two things are not the same object."""
    pose_misfit: float = 0.5
    shape_misfit: float = 0.5
    hidden_misfit: float = 0.6
    worst_misfit: float = 2.0
    """In a match, where another colour counts 1: being a frame away, differing in outline by one's own radius, being
    hidden, and the most that still counts."""
    placed_cells: float = 2.5
    """An object this near its goal is in place, and it is the next one's turn."""
    driven_weight: float = 0.05
    """The arm's pose counts for little, or the cheapest plan would be to go there and leave the objects."""
    whole_area: float = 16
    sliver_weight: float = 0.1
    """What shows in fewer square cells counts for less, down to this: it may be a sliver of something mostly hidden."""
    shape_weight: float = 0.8
    """Against a pixel of the centroid's distance, for a pixel's worth of the rest of the pose."""
    compact_share: float = 0.15
    """A compact object's shape mostly tells how much of it the hand hides, so it keeps this share of that weight."""
    sprawling: float = 1.7
    """An outline whose inertia is this many times a disc's of its area gets all of it."""
    hidden_cells: float = 2.0
    """For an object that ends hidden. Its place is then only a belief, so a plan should uncover it."""
    lateness: float = 1.5
    """A step's weight is its number to this power."""
    shove_weight: float = 0.6
    """For the mean square of the cells that the objects move in a step. A model predicts a gentle push best."""
    touch_cells: float = 1.5
    touch_bonus: float = 0.1
    """Shifting the object that is most out of place that far earns this share of its distance.

    It draws the arm to the object even when the horizon is too short for a useful push.
    """
    holding_cells: float = 2.0
    """For each step with an object in the hand, unless the goal has the robot's pose."""
    doubt_weight: float = 0.9
    doubt_cells: float = 1.0
    """A doubt of 1 costs this share of what the plan gains, and this much besides."""
    effort_cells: float = 0.05
    """For moving as much as the recordings do. It keeps plans smooth, and a finished arm still."""


@dataclasses.dataclass(frozen=True)
class TrustSettings:
    """When a plan is not `trusted`."""

    range_slack: float = 0.1
    """How far outside the recordings' range an action may lie, against their spread."""
    most_doubt: float = 0.8
    progress_cells: float = 0.1
    arrived_cells: float = 2.0
    """A plan must end this much nearer its goal than it begins, or else this near to it."""


@dataclasses.dataclass(frozen=True)
class ImitationSettings:
    """How proposals are learned. Calibrate again after changing one."""

    rest_steps: int = 4
    rest_cells: float = 1.0
    """An object is at rest while it goes no further than this in so many steps."""
    move_cells: float = 3.0
    """It has been moved if it comes to rest this far from where it set out."""
    fewest_moves: int = 10
    horizon_share: float = 0.9
    """The default horizon is long enough for this share of the recorded moves."""
    idle_swing: float = 0.5
    """An action dimension is idle if it usually swings by less than this share of its spread during a move."""
    outlier_share: float = 0.001
    """The policy is told the nearest pose within the recorded range, which leaves out this share at each end."""
    chunk: int = 6
    """The actions that are proposed at once."""
    posed_share: float = 0.4
    """Of the examples, those whose goal has the robot's pose."""
    position_misfit: float = 0.15
    """An action dimension is a position if the pose explains all but this share of its variance."""
    detour_share: float = 0.6
    """Of the examples that have a sound detour, those that begin at its far end."""
    detour_steps: int = 4
    detour_size: float = 1.8
    detour_dimension_share: float = 0.7
    """A detour's speed has up to this many times the usual spread, in this share of the dimensions."""
    detour_paces: float = 0.3
    """It is sound if the way back brings the joints this near, against their usual step."""
    detour_margin: int = 4
    """The steps between the end of the way back and a grasp or a release."""
    offset_cells: tuple[float, ...] = (2.0, 8.0)
    """The scales at which the network is told the offsets between the hand, the object and its goal."""
    input_noise: float = 0.03
    widths: tuple[int, ...] = (256, 256, 256)
    batch: int = 256
    learning_rate: float = 2e-3
    weight_decay: float = 0.05
    fewest_steps: int = 500
    """With time for fewer, the model gets no proposals."""
    most_steps: int = 20_000
    most_visits: int = 400
    """Training ends when each moment has been drawn this often."""
