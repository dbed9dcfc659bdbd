"""What a user can ask of a conversion."""

import dataclasses
import math
import re
from collections.abc import Sequence
from typing import Any

from oat_data import limits
from oat_runtime.errors import OatError
from oat_runtime.spec import COMBINE_RULES


@dataclasses.dataclass(frozen=True)
class Options:
    """The flags of `oat convert`; `oat_data.convert` describes each. None and () leave the choice to the source."""

    size: tuple[tuple[int, int], ...] = ()
    crop: tuple[tuple[int, int, int, int], ...] = ()
    camera: tuple[str, ...] = ()
    action: tuple[str, ...] = ()
    stride: int = 1
    combine: tuple[str, ...] = ()
    action_offset: int | None = None
    actions_per_frame: int | None = None
    bgr: bool | None = None
    pixel_range: tuple[float, float] | None = None
    step_seconds: float | None = None
    fill_chunks: bool = False
    skip_bad: bool = False
    joints: tuple[str, ...] = ()
    action_from_joints: bool = False
    cut_pauses: float | None = None
    max_gap: float = 0.0
    keep_frozen: bool = False
    ignore_stamps: bool = False
    split: tuple[float, float, float] | None = None

    def __post_init__(self) -> None:
        # Values come from a command line, from JSON or from Python, so each may be text, a list or a tuple.
        tidy = {
            "size": _for_cameras(self.size, 2, "--size must be HEIGHTxWIDTH, such as 48x64"),
            "crop": _for_cameras(self.crop, 4, "--crop must be TOP,LEFT,HEIGHT,WIDTH, such as 0,80,480,480"),
            "pixel_range": _numbers(self.pixel_range, float, 2, "--pixel-range must be LOW,HIGH, such as 0,1"),
            "split": _numbers(self.split, float, 3, "--split must be TRAIN,VALIDATION,TEST, such as 70,20,10"),
            "camera": _words(self.camera),
            "joints": _words(self.joints),
            "action": _words(self.action),
            "combine": tuple(rule.strip() for word in _words(self.combine) for rule in word.split(",")),
        }
        for name, value in tidy.items():
            object.__setattr__(self, name, value)
        for size in self.size:
            if not 1 <= min(size) <= max(size) <= limits.MODEL_SIDE:
                raise OatError(f"each side of --size must be from 1 to the limit of {limits.MODEL_SIDE}, not {size}")
        for flag, count in (("--stride", self.stride), ("--actions-per-frame", self.actions_per_frame)):
            if count is not None and count < 1:
                raise OatError(f"{flag} must be at least 1, not {count}")
        if unknown := set(self.combine) - set(COMBINE_RULES):
            raise OatError(f"--combine takes {', '.join(COMBINE_RULES)}, not {min(unknown)!r}")
        if self.pixel_range and not self.pixel_range[0] < self.pixel_range[1]:
            raise OatError(f"--pixel-range must go from low to high, not {self.pixel_range}")
        for flag, seconds in (("--step-seconds", self.step_seconds), ("--cut-pauses", self.cut_pauses)):
            if seconds is not None and not 0 < seconds < math.inf:
                raise OatError(f"{flag} must be positive, not {seconds}")
        if not 0 <= self.max_gap < math.inf:
            raise OatError(f"--max-gap must be 0 or more seconds, not {self.max_gap}")
        if self.split and not (self.split[0] > 0 and min(self.split) >= 0 and math.isfinite(sum(self.split))):
            raise OatError(f"--split needs a share above 0 for training and none below 0, not {self.split}")
        if self.action_from_joints and (self.action or self.action_offset or self.actions_per_frame):
            raise OatError("--action-from-joints takes the place of --action, --action-offset and --actions-per-frame")


def _words(value: str | Sequence[str] | None) -> tuple[str, ...]:
    return (value,) if isinstance(value, str) else tuple(value or ())


def _for_cameras(value: Any, count: int, complaint: str) -> tuple[Any, ...]:
    """One group of whole numbers, or a list with a group for each camera."""
    several = isinstance(value, list | tuple) and all(
        isinstance(item, list | tuple) or (isinstance(item, str) and not item.isdigit()) for item in value
    )
    return tuple(_numbers(item, int, count, complaint) for item in (value if several else [value]) if item is not None)


def _numbers(value: Any, kind: type, count: int, complaint: str) -> tuple[Any, ...] | None:
    if value is None:
        return None
    try:
        numbers = tuple(map(kind, re.split("[xX×,:/]", value) if isinstance(value, str) else value))
    except (TypeError, ValueError):
        numbers = ()
    if len(numbers) != count:
        raise OatError(f"{complaint}, not {value!r}")
    return numbers
