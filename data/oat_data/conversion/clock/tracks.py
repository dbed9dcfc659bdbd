"""The chosen signals of an episode, as numbers with their names and stamps."""

import dataclasses
import math
from collections.abc import Iterator, Sequence

import numpy as np

from oat_data import limits
from oat_data.source import Stamps, Streams, listing
from oat_runtime.errors import OatError


@dataclasses.dataclass(frozen=True, eq=False)
class Track:
    """`values` are float32 [N,D], and `names` has one for each of the D columns."""

    key: str
    values: np.ndarray
    names: tuple[str, ...]
    stamps: Stamps | None

    def carried(self) -> Iterator[tuple[np.ndarray, np.ndarray, Stamps]]:
        """Columns, their values and their stamps, for each set of columns that messages carry together.

        An arm and its gripper may take turns on one topic, and NaN then stands for what a message leaves out.
        """
        assert self.stamps
        stamps, present = self.stamps, ~np.isnan(self.values)
        if absent := [name for name, seen in zip(self.names, present.any(0), strict=True) if not seen]:
            raise OatError(f"{self.key} never has a value for {listing(absent)}")
        groups: dict[bytes, list[int]] = {}
        for column, rows in enumerate(present.T):
            groups.setdefault(rows.tobytes(), []).append(column)
        for columns in groups.values():
            rows = np.flatnonzero(present[:, columns[0]])
            name = stamps.name if len(groups) == 1 else f"{self.names[columns[0]]} of {stamps.name}"
            yield np.array(columns), self.values[:, columns][rows], _part(stamps, rows, name)


def read_stamps(streams: Streams, key: str) -> Stamps | None:
    if key not in streams.stamps:
        return None
    stamps = streams.stamps[key]()
    stamps = dataclasses.replace(stamps, times=np.asarray(stamps.times, np.float64).ravel(), name=stamps.name or key)
    if (broken := np.flatnonzero(~np.isfinite(stamps.times))).size:
        raise OatError(f"{stamps.name} has no time at {stamps.place(int(broken[0]))}")
    return stamps if len(stamps.times) else None


def read_tracks(streams: Streams, keys: Sequence[str], stamped: bool = True) -> list[Track]:
    if absent := [key for key in keys if key not in streams.signals]:
        raise OatError(f"it has no {absent[0]!r}, only {listing(streams.signals)}")
    tracks: list[Track] = []
    for key in keys:
        values = np.asarray(streams.signals[key]())
        stamps, width = read_stamps(streams, key) if stamped else None, math.prod(values.shape[1:])
        if key not in streams.stamps:  # a stamped signal may be much faster than the camera
            limits.check_length(len(values))
        limits.check_action_width(len(names_of(tracks)) + width)
        with np.errstate(over="ignore"):
            values = values.reshape(len(values), width).astype(np.float32)
        names = tuple(streams.labels.get(key, ()))
        if len(names) != width:
            names = (key,) if width == 1 else tuple(f"{key}[{index}]" for index in range(width))
        tracks.append(Track(key, values, names, stamps))
    return tracks


def names_of(tracks: Sequence[Track]) -> tuple[str, ...]:
    return tuple(name for track in tracks for name in track.names)


def matched(tracks: Sequence[Track], wanted: tuple[str, ...], what: str) -> list[Track]:
    """With their columns in the order of the names that the other episodes have."""
    names = names_of(tracks)
    if len(names) != len(wanted):
        raise OatError(f"its {what} have {len(names)} values where the others have {len(wanted)}")
    result: list[Track] = []
    for track in tracks:
        its = wanted[len(names_of(result)) :][: len(track.names)]
        if its != track.names:
            if sorted(its) != sorted(set(track.names)):
                raise OatError(f"its {what} are {listing(names)} where the others have {listing(wanted)}")
            track = dataclasses.replace(track, values=track.values[:, list(map(track.names.index, its))], names=its)
        result.append(track)
    return result


def _part(stamps: Stamps, rows: np.ndarray, name: str) -> Stamps:
    return dataclasses.replace(stamps, times=stamps.times[rows], name=name, place=lambda at: stamps.place(rows[at]))
