"""Pairs a stream with the first camera's frames by counting, and refuses where a sample may be lost or repeated."""

import dataclasses

import numpy as np

from oat_data.conversion.clock.beat import Beat
from oat_data.conversion.clock.tolerances import Tolerances
from oat_runtime.errors import OatError


@dataclasses.dataclass(frozen=True)
class Count:
    """A stream's `samples`, called `what`, at `rate` to a frame. With `between`, the last frame needs none."""

    what: str
    samples: int
    rate: int = 1
    between: bool = False

    def fits(self, frames: int, more: int = 0) -> bool:
        return self.rate * (frames - self.between) <= self.samples + more <= self.rate * frames

    def most_frames(self) -> int:
        return self.samples // self.rate + self.between

    def check(self, frames: int) -> None:
        if self.fits(frames):
            return
        fault = f"it has {frames} frames and {self.samples} {self.what}"
        if self.what == "actions":
            fault += f", where {self.rate * max(frames - 1, 0)} to {self.rate * frames} actions would fit"
            fault += " (--actions-per-frame sets another rate)" if self.samples > frames or self.rate > 1 else ""
        raise OatError(fault)


def slips(beat: Beat | None) -> bool:
    return bool(beat and beat.slips.any())


def breaks(frames: int, lead: Beat | None, count: Count, other: Beat | None, tolerances: Tolerances) -> dict[int, str]:
    """The steps at which the whole recorder stalled, with the cause. A slip of one stream alone is refused.

    It was the whole recorder if both streams slip at the same steps, or if the counts fit only as they are.
    """
    ours = np.flatnonzero(lead.slips) if lead else np.empty(0, int)
    theirs = np.flatnonzero(other.slips) if other else np.empty(0, int)
    lost_frames, lost = (int(beat.slips.sum()) if beat else 0 for beat in (lead, other))
    if ours.size and theirs.size:
        # A stream that has nothing for the last frame cannot show a slip just before it.
        shown = ours[ours < count.samples // count.rate - 1]
        together = any(np.array_equal(steps, theirs // count.rate) for steps in (ours, shown))
    else:
        together = not count.fits(frames + lost_frames, lost) and min(lost_frames, lost) >= 0
    found = [(lead, ours, 1), (other, theirs, count.rate)]
    if not (together and count.fits(frames)):
        causes = " and ".join(dict.fromkeys(beat.slip(steps[0]) for beat, steps, _ in found if beat and steps.size))
        raise OatError(
            f"it has {frames} frames and {count.samples} {count.what}, and {causes}: a sample that is missing or "
            "repeated there would shift all later ones, so mend it (--ignore-stamps pairs them as they are)"
        )
    return {step // rate: why for beat, _, rate in found if beat for step, why in beat.breaks(tolerances).items()}
