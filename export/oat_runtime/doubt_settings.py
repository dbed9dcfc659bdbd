"""The numbers that shape doubt, ranking and names. Lengths are in cells (see `Settings.grid`)."""

from __future__ import annotations

import dataclasses


@dataclasses.dataclass(frozen=True)
class DoubtSettings:
    """Calibration measures against these, so calibrate again after changing one."""

    clusters: int = 12
    most_numbers: int = 20_000
    steps_per_dimension: int = 5
    """The density has fewer clusters if it would take more numbers, or if each would have fewer recorded steps."""
    pooled_steps: float = 20
    """A cluster's covariance is drawn towards the clusters' common one with the weight of this many steps."""
    least_spread: float = 0.1
    """No cluster is thinner in any direction, against the recordings' spread.

    It is also the least novelty that a sound step is taken to have, which matters where nothing varies.
    """
    least_pace: float = 0.05
    """A dimension's usual change in a step counts as at least this share of its spread."""
    undecided_weight: float = 4.0
    """A step counts this many times more on top, if the model cannot say whether an object is held."""
    window: int = 15
    """The steps over which doubt adds up."""
    sound_share: float = 0.9
    """Of sound unrolls as long as that, the share whose doubt stays under one half."""
    coverage: float = 0.9
    """Of the true centroids, the share that the radius holds."""
    horizon: int = 30
    hop: int = 3
    """The validation episodes are unrolled for this many steps, from every so many."""


@dataclasses.dataclass(frozen=True)
class RankSettings:
    """What a chunk costs, besides how far it leaves the objects from the goal."""

    in_place_cells: float = 2.0
    """There is nothing to gain from taking up an object that is this near its goal."""
    holding_cells: float = 0.5
    """For ending with an object in the hand, so that letting go of it at its goal is best."""
    doubt_weight: float = 0.9
    """The share of a chunk's gain that is not believed at a doubt of 1."""
    doubt_cells: float = 1.0
    """For a doubt of 1. It decides among chunks that gain nothing."""


@dataclasses.dataclass(frozen=True)
class NameSettings:
    """How a named object is found. Colours differ by their mean difference in RGB, from 0 to 1."""

    other_colour: float = 0.12
    """Past this it is another object."""
    margin: float = 0.04
    """It must be this much nearer to the name's colour than any other object is."""
