"""The numbers behind the alarms. A calibration holds only for those that it was made with, so it stores them."""

from __future__ import annotations

import dataclasses


@dataclasses.dataclass(frozen=True)
class WatchSettings:
    """Lengths are in cells, as in `Settings`."""

    steps: int = 10
    """The present is compared with what was imagined for it in each of this many steps before.

    An object that has been seen in fewer frames than this counts for less.
    """
    joint_steps: int = 6
    """The joints are compared with what was imagined this many steps before."""
    moved_cells: float = 1.5
    """An object that goes less far has stayed."""
    carried_cells: float = 3.0
    """One that has gone this far in the hand has been carried, so losing it is a drop."""
    full_size: float = 0.5
    """Objects with less than this share of the usual area count for less. Most of those are fragments.

    So does what was imagined for an object while it showed less than this share of its present area.
    """
    faint_edge: float = 4.0
    """Edges between two cells count alike once they are well above this many grey levels."""
    least_motion: float = 0.01
    least_shift: float = 0.25
    """A frame may repeat while the joints move by less than that share of their scale, and objects less than this."""
    grip_precision: float = 0.85
    grip_recall: float = 0.4
    """A joint is a grip if it has a level past which so many steps carry something, and so many of those lie."""
    least_joint_error: float = 0.02
    """The least by which a joint is expected to be off, as a share of its scale."""
    least_cells: float = 1.0
    least_steps: float = 2.0
    least_turn: float = 0.05
    """The least that is expected of a sign in each of these units, however exact the model was on sound episodes."""
    scale_share: float = 0.95
    """Each sign is measured against the peak that this share of the sound episodes stays under."""
    training_episodes: int = 40
    """The most that calibration reads."""
