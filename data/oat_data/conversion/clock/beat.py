"""What one stream's stamps say about it: its rate, and where samples are lost, repeated or out of order."""

import dataclasses

import numpy as np

from oat_data.conversion.clock.tolerances import Tolerances
from oat_data.source import Stamps
from oat_runtime.errors import OatError


@dataclasses.dataclass(frozen=True, eq=False)
class Beat:
    """A stream's samples in the order of time.

    Attributes:
        samples: their indices in the stream.
        times: theirs.
        period: the median step from one to the next, or infinity if there is none.
        slips: for each step, how many samples are missing in it, or -1 if it leads to a repeat.
        steady: whether it has a rate. A stream without one sends a sample only when there is news.
        jitter: the most by which a step without a slip departs from the period.
    """

    stamps: Stamps
    samples: np.ndarray
    times: np.ndarray
    period: float
    slips: np.ndarray
    steady: bool
    jitter: float

    @classmethod
    def of(cls, stamps: Stamps, samples: np.ndarray, tolerances: Tolerances) -> "Beat":
        times = stamps.times[samples]
        steps = np.diff(times)
        if len(steps) < 2 or np.mean(steps == 0) > tolerances.coarse_rows:
            period = float(steps.mean()) if steps.any() else np.inf
            return cls(stamps, samples, times, period, np.zeros(len(steps), int), False, 0.0)
        period = float(np.quantile(steps, 0.5, method="lower"))
        excess = steps / period - 1
        limit = max(tolerances.slip, tolerances.jitter * float(np.median(np.abs(excess))))
        # A sample that is only late or early is made up for by the step beside it.
        before, after = np.pad(excess, 1)[:-2] + excess, np.pad(excess, 1)[2:] + excess
        gaps = (excess > limit) & (np.minimum(before, after) > tolerances.slip)
        repeats = (excess < -limit) & (np.maximum(before, after) < -tolerances.slip) | (steps == 0)
        slips = np.where(gaps, np.rint(excess), -1 * repeats).astype(int)
        steady = not stamps.lasting and bool(np.mean(np.abs(excess) <= tolerances.slip) >= tolerances.steady)
        return cls(stamps, samples, times, period, slips, steady, period * float(np.abs(excess[slips == 0]).max()))

    def rate(self) -> float | None:
        """Samples a second. Jitter is averaged out, and a rate that is whole within that error is made so."""
        steps = np.diff(self.times)[self.slips == 0]
        if not self.stamps.seconds or not steps.any():
            return None
        rate = 1 / float(steps.mean())
        error = rate * self.jitter / float(steps.sum())
        return float(round(rate)) if abs(rate - round(rate)) <= min(error, 0.05 * rate) else float(f"{rate:.4g}")

    def slip(self, step: int) -> str:
        """Words for the slip in one step."""
        name, place = self.stamps.name, self.stamps.place(int(self.samples[step + 1]))
        if self.slips[step] < 0:
            return f"{name} repeats at {place}"
        length = f"{self.times[step + 1] - self.times[step]:.3g} s" if self.stamps.seconds else self.slips[step]
        return f"{name} jumps at {place}, a gap of {length}"

    def breaks(self, tolerances: Tolerances) -> dict[int, str]:
        """The steps at which an episode is cut, with the cause."""
        excused = (self.slips > 0) & (np.diff(self.times) <= tolerances.max_gap) & self.stamps.seconds
        return {step: self.slip(step) for step in np.flatnonzero((self.slips != 0) & ~excused).tolist()}


def as_stored(stamps: Stamps, tolerances: Tolerances) -> Beat:
    """For a stream that is paired by counting. It cannot be sorted, since its partner might be in the same disorder."""
    if (back := np.flatnonzero(np.diff(stamps.times) < 0)).size:
        raise _backwards(stamps, int(back[0]) + 1)
    return Beat.of(stamps, np.arange(len(stamps.times)), tolerances)


def in_order(stamps: Stamps, tolerances: Tolerances, frame_period: float | None = None) -> Beat:
    """For a stream that is joined by time: sorted, and with only the last of the samples that share a stamp.

    A sample that was merely delayed falls into a hole among the others, or repeats one. After a clock steps back,
    samples crowd in on earlier ones, and sorting would mix two stretches of the recording.
    """
    times = stamps.times
    beat = Beat.of(stamps, len(times) - 1 - np.unique(times[::-1], return_index=True)[1], tolerances)
    latest = np.maximum.accumulate(times)
    if (latest == times).all():
        return beat
    # Two stretches that are mixed seem to have twice the rate, so the period comes from the stored order.
    period = min(float(np.median(np.abs(np.diff(times)))) or beat.period, 2 * beat.period)
    ordered = np.pad(np.sort(times), 1, constant_values=(-np.inf, np.inf))
    for late in np.flatnonzero(latest - times > tolerances.slip * (frame_period or period)):
        at = np.searchsorted(ordered, times[late])
        room = min(ordered[at] - ordered[at - 1], ordered[at + 1] - ordered[at])
        lone_repeat = room == 0 and latest[late - 1] == times[late - 1] and (times[late + 1 :][:1] > latest[late]).all()
        if room <= tolerances.slip * period and not lone_repeat:
            raise _backwards(stamps, int(np.flatnonzero(np.diff(times[: late + 1]) < 0)[-1]) + 1)
    return beat


def _backwards(stamps: Stamps, sample: int) -> OatError:
    return OatError(
        f"{stamps.name} goes backwards at {stamps.place(sample)}; time must not go backwards, so sort the samples, "
        "or cut the recording where its clock was set back"
    )
