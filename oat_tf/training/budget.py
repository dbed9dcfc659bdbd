"""How long to train, and how far training has come."""

import dataclasses
import math

from oat_runtime.errors import OatError
from oat_tf.setting_groups import TrainingSettings

_XLA_STEPS, _XLA_SECONDS = 1000, 100  # about twice the length at which a CPU has won back the time spent compiling
_FRAMES_A_STEP, _PIXELS_A_SECOND = 32, 460_000  # a core encodes pixels about four times as fast as this
_FEWEST_FRAMES = 2000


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


@dataclasses.dataclass
class Share:
    """One stage's part of a budget, from `start` to `end` in 0..1. No choice made here depends on a clock."""

    budget: Warmup
    start: float
    end: float
    most_steps: float = math.inf
    """Ends a stage before its minutes do, where more steps would only learn a small data set by heart."""
    least_steps: int = 0
    """To take so many, a stage may overrun its minutes by as much again. The later stages then have less."""

    @property
    def steps(self) -> int:
        total = self.budget.steps or 0
        return max(round(self.end * total) - round(self.start * total), 1)

    @property
    def seconds(self) -> float:
        return 60 * (self.budget.minutes or 0) * (self.end - self.start)

    @property
    def repays_compiling(self) -> bool:
        return self.steps >= _XLA_STEPS or self.seconds >= _XLA_SECONDS

    def frames(self, pixels: int) -> int:
        """How many frames of this size it pays to read, and perhaps to encode, at a time."""
        return max(_FRAMES_A_STEP * self.steps, int(_PIXELS_A_SECOND * self.seconds / pixels), _FEWEST_FRAMES)

    def fraction(self, progress: Progress) -> float:
        """How much of the stage is done. Every stage takes at least one step."""
        if self.budget.minutes is None:
            return progress.step / self.steps
        # Start-up must not eat a short stage whole.
        allowed = max(60 * self.budget.minutes * self.end - progress.began, self.seconds / 3)
        spent = progress.seconds - progress.began
        done = max(spent / allowed, progress.step / self.most_steps)
        if self.least_steps:
            done = min(done, max(progress.step / self.least_steps, spent / (allowed + self.seconds)))
        return min(done, 1) if progress.step else 0


def rate_factor(step: int, fraction: float, settings: TrainingSettings | None = None) -> float:
    """A short ramp, a plateau, and then a straight line down to nearly nothing."""
    settings = settings or TrainingSettings()
    return min((step + 1) / settings.ramp_steps, 1) * min(1, settings.last_rate + (1 - fraction) / settings.decay_share)
