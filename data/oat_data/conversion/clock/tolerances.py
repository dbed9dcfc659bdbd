"""The numbers that decide what is in step. Each data set keeps those with which it was converted."""

import dataclasses


@dataclasses.dataclass(frozen=True)
class Tolerances:
    """A stream's period is the median time between its samples.

    Attributes:
        max_gap: seconds without a sample that never cut an episode.
        slip: periods by which a step must be too long to be a gap, or too short to be a repeat.
        jitter: and by how many times the steps' median deviation, so that an uneven loop is not cut to shreds.
        steady: the share of its steps that must be within `slip` of the period, for a stream to have a rate at all.
        same_rate: the relative difference up to which two rates are the same.
        locked: how constant, from 0 to 1, the delay between two streams must be to come from one loop.
        reply: the periods after a frame within which that loop's sample belongs to it, and not to the next.
        coarse_rows: a clock that stands still in more than this share of its steps cannot show a lost row.
        coarse_times: and one that does in more than this share cannot join streams.
        trimmed: the share of an episode's frames that may go unused at its ends without a warning.
        frozen_steps: model steps that a picture must stay the same to count as frozen.
        frozen_seconds: and how long, since real cameras often repeat a few frames and then go on.
        frozen_drive: how fast the robot must move meanwhile, against its speed while the picture changes.
        frozen_leap: or, where its signals seldom change, the picture's leap against its next largest change.
        frozen_exact: the share of those steps in which the picture must be the very same.
        frozen_levels: by how much a pixel may differ in the others, since a video's key frames are coded anew.
        rest: the share of their range within which the joints stay during a pause.
        zero_share: a command that is exactly zero in more than this share of the steps is taken for a velocity.
    """

    max_gap: float = 0.0
    slip: float = 0.5
    jitter: float = 4.0
    steady: float = 0.6
    same_rate: float = 0.1
    locked: float = 0.5
    reply: float = 0.48
    coarse_rows: float = 0.25
    coarse_times: float = 0.6
    trimmed: float = 0.1
    frozen_steps: int = 3
    frozen_seconds: float = 0.2
    frozen_drive: float = 0.5
    frozen_leap: float = 1.5
    frozen_exact: float = 1 / 3
    frozen_levels: int = 8
    rest: float = 0.01
    zero_share: float = 0.1
