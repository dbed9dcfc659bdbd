"""The chosen signals of the surveyed episodes, and what they say about the rates."""

import contextlib
import dataclasses
import itertools
import math
import statistics
from collections.abc import Sequence

from oat_data.conversion.clock import by_time
from oat_data.conversion.clock.tolerances import Tolerances
from oat_data.conversion.clock.tracks import Track, names_of, read_stamps, read_tracks
from oat_data.conversion.options import Options
from oat_data.conversion.settle.survey import Survey, fault, frame_rate
from oat_data.source import Entry
from oat_runtime.errors import OatError


@dataclasses.dataclass(frozen=True)
class Sample:
    """One episode. `timed` is whether its actions are joined to the frames by time."""

    entry: Entry
    actions: list[Track]
    joints: list[Track]
    fps: float | None
    timed: bool
    has_times: bool


def take(
    found: Survey,
    camera: str,
    action_keys: Sequence[str],
    joint_keys: Sequence[str],
    options: Options,
    tolerances: Tolerances,
) -> list[Sample]:
    samples, faults = [], []
    for entry in found.entries:
        try:
            with entry.open() as streams:
                streams = dataclasses.replace(streams, stamps={}) if options.ignore_stamps else streams
                actions, joints = read_tracks(streams, action_keys), read_tracks(streams, joint_keys)
                if not names_of(actions or joints):
                    raise OatError("its actions are empty")
                lead, rows = read_stamps(streams, camera), (actions or joints)[0]
                in_step = (options.actions_per_frame or 1) == 1
                has_times = any(stamps and stamps.seconds for stamps in (lead, rows.stamps if in_step else None))
                fps = frame_rate(streams, [camera, rows.key][: 1 + in_step], tolerances)
            timed = by_time.applies(lead, rows.stamps, tolerances)
            samples.append(Sample(entry, actions, joints, fps, timed, has_times and bool(fps)))
        except Exception as error:  # conversion reports it, when that episode's turn comes
            faults.append(fault(entry, error))
    if not samples:
        raise OatError(faults[0])
    return samples


def common_rate(samples: Sequence[Sample]) -> float | None:
    rates = [sample.fps for sample in samples if sample.fps]
    return statistics.median_low(rates) if rates else None


def actions_per_frame(camera: str, samples: Sequence[Sample]) -> int:
    """The whole number of actions to a frame that fits every sample, or else 1."""
    fitting: set[int] | None = None
    for sample in sorted(samples, key=lambda sample: len(sample.actions[0].values)):
        rows = len(sample.actions[0].values)
        with contextlib.suppress(Exception), sample.entry.open() as streams:
            frames = sum(1 for _ in itertools.islice(streams.cameras[camera](), rows + 2))
            rates = range(rows // frames, math.ceil(rows / max(frames - 1, 1)) + 1)
            fits = {rate for rate in rates if rate and rate * (frames - 1) <= rows <= rate * frames}
            fitting = fits if fitting is None else fitting & fits
        if fitting is not None and (not fitting or 1 in fitting):
            return 1
    return min(fitting or {1})
