"""Every number that shapes what the runtime gives. A bundle stores them, so a later release cannot change its robot."""

from __future__ import annotations

import dataclasses
from typing import Any

from oat_runtime.doubt_settings import DoubtSettings, NameSettings, RankSettings
from oat_runtime.errors import BundleError
from oat_runtime.plan_settings import (
    GoalSettings,
    ImitationSettings,
    MotionSettings,
    ProbeSettings,
    ProposalSettings,
    SearchSettings,
    TrustSettings,
)
from oat_runtime.spec import with_tuples


@dataclasses.dataclass(frozen=True)
class StreamSettings:
    """How the model's outputs are read, and when an action or a time stamp earns a warning."""

    visible_above: float = 0.5
    held_above: float = 0.5
    action_margin: float = 0.25
    """How far outside the recordings an action may lie, as a share of their range."""
    idle_margin: float = 2.0
    idle_pace: float = 0.25
    """The margin of a dimension that crosses its range at less than this share of the busiest one's pace."""
    false_alarms: float = 0.1
    """The share of sound episodes that may raise an alarm. 0 leaves only the checks on each frame."""
    step_tolerance: float = 0.5
    """How far the time between two frames may be from a model step, as a share of it."""
    overlay_steps: int = 10
    """How far `overlay` looks ahead when it is given no future."""


@dataclasses.dataclass(frozen=True)
class CameraSettings:
    """When a frame is not believed. It is compared with the last one that was; colours go from 0 to 1."""

    checked: bool = True
    """If False, every frame is believed, and the calibrated alarms are off too."""
    patches: int = 16
    """Frames are compared as this many mean colours a side."""
    blank_contrast: float = 0.02
    """A frame with no edge between patches as strong as this is blank."""
    faded_share: float = 0.25
    """So is one that has changed, and whose strongest edge has fallen to this share."""
    new_colour: float = 0.1
    reach: float = 0.125
    """A patch has changed if the last frame had nothing this near its colour, within this share of the frame."""
    changed_share: float = 0.2
    """A frame has changed if this share of its patches has, on top of what is usual for as many steps."""
    usual_steps: int = 10
    """The steps over which that is averaged."""
    most_gain: float = 1.5
    """A frame that is brighter or darker all over, by up to this factor, has not."""
    noise_factor: float = 2.5
    noise_floor: float = 0.02
    """A frame is noise if its pixels differ from their neighbours by that factor and this much more than before."""
    pure_noise: float = 0.15
    patience: int = 30
    """After this many steps, frames are believed to be a new scene, unless they are blank or rougher than that."""
    frozen_steps: int = 3
    frozen_cells: float = 1.0
    """The camera is frozen once it has repeated a frame in that many steps in which an object should move this far."""


@dataclasses.dataclass(frozen=True)
class Settings:
    """The defaults are also what a bundle of format 1 gets, so changing one needs an entry in `of_format_1`."""

    grid: int = 64
    """Lengths are in cells: the frame's longer side has this many, but a cell is never less than a model pixel."""
    stream: StreamSettings = dataclasses.field(default_factory=StreamSettings)
    camera: CameraSettings = dataclasses.field(default_factory=CameraSettings)
    search: SearchSettings = dataclasses.field(default_factory=SearchSettings)
    proposals: ProposalSettings = dataclasses.field(default_factory=ProposalSettings)
    motion: MotionSettings = dataclasses.field(default_factory=MotionSettings)
    probes: ProbeSettings = dataclasses.field(default_factory=ProbeSettings)
    goal: GoalSettings = dataclasses.field(default_factory=GoalSettings)
    trust: TrustSettings = dataclasses.field(default_factory=TrustSettings)
    imitation: ImitationSettings = dataclasses.field(default_factory=ImitationSettings)
    doubt: DoubtSettings = dataclasses.field(default_factory=DoubtSettings)
    rank: RankSettings = dataclasses.field(default_factory=RankSettings)
    names: NameSettings = dataclasses.field(default_factory=NameSettings)

    @classmethod
    def of_format_1(cls, size: tuple[int, int]) -> Settings:
        """Its lengths were model pixels, whatever the frame's size."""
        return cls(grid=max(size))

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Settings:
        """The inverse of `dataclasses.asdict`, also after a trip through JSON."""
        try:
            return _updated(cls(), with_tuples(stored))
        except (TypeError, AttributeError) as error:
            raise BundleError(f"the bundle has a setting that this runtime lacks ({error}); upgrade it") from None

    def with_false_alarms(self, share: float) -> Settings:
        return dataclasses.replace(self, stream=dataclasses.replace(self.stream, false_alarms=share))

    def without_camera_checks(self) -> Settings:
        return dataclasses.replace(self, camera=dataclasses.replace(self.camera, checked=False))


def _updated(settings: Any, changes: dict[str, Any]) -> Any:
    groups = {name: _updated(getattr(settings, name), new) for name, new in changes.items() if isinstance(new, dict)}
    return dataclasses.replace(settings, **{**changes, **groups})
