"""Makes the `Timeline`, choosing for each stream between its stamps and counting."""

import itertools
from collections.abc import Sequence

import numpy as np

from oat_data import limits
from oat_data.conversion.clock import beat, by_count, by_time
from oat_data.conversion.clock.by_count import Count
from oat_data.conversion.clock.timeline import Timeline
from oat_data.conversion.clock.tolerances import Tolerances
from oat_data.conversion.clock.tracks import Track, read_stamps
from oat_data.source import Stamps, Streams
from oat_runtime.errors import OatError


class Joiner:
    """Adds one stream after another to the first camera's frames."""

    def __init__(self, streams: Streams, cameras: Sequence[str], tracks: Sequence[Track], tolerances: Tolerances):
        self._streams, self._cameras, self._tolerances = streams, cameras, tolerances
        self._stamps = {camera: read_stamps(streams, camera) for camera in cameras}
        self._first = first = self._stamps[cameras[0]]
        others = [*(self._stamps[camera] for camera in cameras[1:]), *(track.stamps for track in tracks)]
        timed = [self._is_timed(stamps) for stamps in others]
        self._lead = (beat.in_order if all(timed) else beat.as_stored)(first, tolerances) if first else None
        self._breaks = self._lead.breaks(tolerances) if self._lead else {}
        self._timed = any(timed)
        self._uncommanded: set[int] = set()
        self._counts: list[Count] = []
        self._clock = self._lead if first and first.seconds else None

    def commands(self, tracks: Sequence[Track], rules: Sequence[str], rate: int) -> np.ndarray:
        parts: list[np.ndarray] = []
        for track in tracks:
            its_rules = np.array(rules[sum(part.shape[1] for part in parts) :][: len(track.names)])
            if not (self._lead and self._is_timed(track.stamps)):
                self._pair(Count("actions", len(track.values), rate, between=True), track.stamps)
                parts.append(track.values)
                continue
            parts.append(np.empty((len(self._lead.times) * rate, len(track.names)), np.float32))
            for columns, values, stamps in track.carried():
                parts[-1][:, columns], lacks = by_time.in_force(
                    self._lead, self._ordered(stamps), values, its_rules[columns].tolist(), rate, self._tolerances
                )
                self._breaks = lacks | self._breaks
                self._uncommanded |= set(lacks)
        if not self._timed and len({len(part) for part in parts}) > 1:
            lengths = ", ".join(f"{track.key} has {len(track.values)}" for track in tracks)
            raise OatError(f"its action keys differ in length: {lengths}")
        return _side_by_side(parts)

    def joints(self, tracks: Sequence[Track], rate: int, rows: int | None) -> np.ndarray:
        """Joints that have as many `rows` as the actions also have their `rate`."""
        parts = []
        for track in tracks:
            if not (self._lead and self._is_timed(track.stamps)):
                its_rate = rate if len(track.values) == rows else 1
                self._pair(Count(f"rows of {track.key}", len(track.values), its_rate, its_rate > 1), track.stamps)
                parts.append(track.values[::its_rate])
                continue
            parts.append(np.empty((len(self._lead.times), len(track.names)), np.float32))
            for columns, values, stamps in track.carried():
                other = self._ordered(stamps)
                parts[-1][:, columns], lacks = by_time.measured(self._lead, other, values, self._tolerances)
                self._leave_out(lacks)
        return _side_by_side(parts)

    def finish(self, commands: np.ndarray, joints: np.ndarray | None) -> Timeline:
        lead = self._lead
        most = min(count.most_frames() for count in self._counts) if not (lead and self._timed) else len(lead.times)
        length = min(most, most if joints is None else len(joints))
        first = lead.samples[:length] if lead and self._timed else np.arange(length)
        cameras, counted = dict.fromkeys(self._cameras, first), []
        for camera in self._cameras[1:]:
            stamps = self._stamps[camera]
            if lead and stamps and self._is_timed(stamps):
                other = self._ordered(stamps)
                chosen, lacks = by_time.nearest(lead, other, self._tolerances)
                cameras[camera] = other.samples[chosen[:length]]
                self._leave_out(lacks)
            else:
                counted.append(camera)
                if stamps:
                    self._pair(Count(f"frames of {camera}", len(stamps.times)), stamps)
        times = None
        if self._clock and np.isfinite(self._clock.period):
            known = self._clock.times[:length]  # a table need have no row for the last frame
            times = np.append(known, known[-1] + self._clock.period * np.arange(1, length - len(known) + 1))
        return Timeline(cameras, commands, joints, times, self._breaks, self._uncommanded, self._counts, counted)

    def _is_timed(self, stamps: Stamps | None) -> bool:
        return by_time.applies(self._first, stamps, self._tolerances)

    def _ordered(self, stamps: Stamps) -> beat.Beat:
        return beat.in_order(stamps, self._tolerances, self._lead.period if self._lead else None)

    def _leave_out(self, lacks: by_time.Lacks) -> None:
        self._breaks = {frame - side: cause for frame, cause in lacks.items() for side in (0, 1)} | self._breaks

    def _pair(self, count: Count, stamps: Stamps | None) -> None:
        other = beat.as_stored(stamps, self._tolerances) if stamps else None
        self._counts.append(count)
        if other and other.stamps.seconds and count.rate == 1:
            self._clock = self._clock or other
        if by_count.slips(self._lead) or by_count.slips(other):
            frames = len(self._first.times) if self._first else self._count(self._cameras[0])
            self._breaks |= by_count.breaks(frames, self._lead, count, other, self._tolerances)

    def _count(self, camera: str) -> int:
        frames = sum(1 for _ in itertools.islice(self._streams.cameras[camera](), limits.EPISODE_FRAMES + 1))
        limits.check_length(frames)
        return frames


def _side_by_side(parts: Sequence[np.ndarray]) -> np.ndarray:
    rows = min(map(len, parts))
    return np.concatenate([part[:rows] for part in parts], 1)
