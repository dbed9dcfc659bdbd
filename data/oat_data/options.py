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

    size: tuple[int, int] | None = None
    crop: tuple[int, int, int, int] | None = None
    camera: str | None = None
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

    def __post_init__(self) -> None:
        # Values come from a command line, from JSON or from Python, so each may be text, a list or a tuple.
        tidy = {
            "size": _numbers(self.size, int, 2, "--size must be HEIGHTxWIDTH, such as 48x64"),
            "crop": _numbers(self.crop, int, 4, "--crop must be TOP,LEFT,HEIGHT,WIDTH, such as 0,80,480,480"),
            "pixel_range": _numbers(self.pixel_range, float, 2, "--pixel-range must be LOW,HIGH, such as 0,1"),
            "action": _words(self.action),
            "combine": tuple(rule.strip() for word in _words(self.combine) for rule in word.split(",")),
        }
        for name, value in tidy.items():
            object.__setattr__(self, name, value)
        if self.size and not 1 <= min(self.size) <= max(self.size) <= limits.MODEL_SIDE:
            raise OatError(f"each side of --size must be from 1 to the limit of {limits.MODEL_SIDE}, not {self.size}")
        for flag, count in (("--stride", self.stride), ("--actions-per-frame", self.actions_per_frame)):
            if count is not None and count < 1:
                raise OatError(f"{flag} must be at least 1, not {count}")
        if unknown := set(self.combine) - set(COMBINE_RULES):
            raise OatError(f"--combine takes {', '.join(COMBINE_RULES)}, not {min(unknown)!r}")
        if self.pixel_range and not self.pixel_range[0] < self.pixel_range[1]:
            raise OatError(f"--pixel-range must go from low to high, not {self.pixel_range}")
        if self.step_seconds is not None and not 0 < self.step_seconds < math.inf:
            raise OatError(f"--step-seconds must be positive, not {self.step_seconds}")


def _words(value: str | Sequence[str] | None) -> tuple[str, ...]:
    return (value,) if isinstance(value, str) else tuple(value or ())


def _numbers(value: Any, kind: type, count: int, complaint: str) -> tuple[Any, ...] | None:
    if value is None:
        return None
    try:
        numbers = tuple(map(kind, re.split("[xX×,]", value) if isinstance(value, str) else value))
    except (TypeError, ValueError):
        numbers = ()
    if len(numbers) != count:
        raise OatError(f"{complaint}, not {value!r}")
    return numbers
