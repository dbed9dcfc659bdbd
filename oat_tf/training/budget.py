"""How long to train, and how far training has come."""

import dataclasses
import math

from oat_runtime.errors import OatError


@dataclasses.dataclass(frozen=True)
class Warmup:
    """The budget that the stages share out, in `steps` or in `minutes`. Only steps give a repeatable result."""

    steps: int | None = None
    minutes: float | None = None

    def __post_init__(self) -> None:
        if (self.steps is None) == (self.minutes is None):
            raise OatError("give a budget either in steps or in minutes")
        amount = self.steps if self.minutes is None else self.minutes
        if not amount or not 0 < amount < math.inf:
            raise OatError(f"a budget must be more than zero, not {amount}")


@dataclasses.dataclass
class Progress:
    """With the weights and the optimizer, all that a resumed run needs. Batches are a function of the step."""

    stage: str = ""
    step: int = 0
    """Within the stage."""
    total_steps: int = 0
    seconds: float = 0.0
    """Of the whole budget."""
    began: float = 0.0
    """The value of `seconds` after the stage's first step."""
    readings: int = 0
    """How often the data had been read before the present pool was."""
    pool_step: int = 0
    """The step at which the present pool was read."""


def rate_factor(step: int, fraction: float) -> float:
    """A short ramp, a plateau, and then a straight line down to nearly nothing."""
    return min((step + 1) / 30, 1) * min(1, 0.01 + (1 - fraction) / 0.6)
