"""The numbers of one topic, gathered message by message into a table whose columns are matched by name."""

import array

import numpy as np

from oat_data import limits
from oat_data.readers.files import natural
from oat_runtime.errors import OatError
from oat_runtime.ros import values


class Series:
    """One field of a topic. Its samples are packed, since a long bag has millions of numbers."""

    def __init__(self, kind: str) -> None:
        self._kind = kind
        self._columns: dict[str, int] = {}
        self._messages, self._delays, self._widths = array.array("q"), array.array("d"), array.array("H")
        self._places, self._values = array.array("H"), array.array("f")

    def add(self, message: int, sample: values.Sample) -> None:
        """`message` counts the topic's messages."""
        columns, width = self._columns, len(sample.names)
        if columns and width != len(columns) and sample.names == values.numbered(width):
            raise OatError(f"it has {width} values without names, after messages with {len(columns)}")
        limits.check_action_width(max(width, len(columns)))
        self._places.extend([columns.setdefault(name, len(columns)) for name in sample.names])
        self._values.frombytes(np.asarray(sample.values, np.float32).tobytes())
        self._messages.append(message)
        self._delays.append(sample.delay)
        self._widths.append(width)

    def is_scheduled(self) -> bool:
        """Whether it has trajectories of several points, which are sent once and not at a rate."""
        return any(self._delays)

    def table(self, stamps: np.ndarray) -> tuple[np.ndarray, np.ndarray, tuple[str, ...]]:
        """Given each message's time: times [N], float32 [N,D] with NaN for what a sample lacks, and D names."""
        table = np.full((len(self._widths), len(self._columns)), np.nan, np.float32)
        table[np.arange(len(table), dtype=np.int32).repeat(self._widths), np.asarray(self._places)] = self._values
        messages, delays = np.asarray(self._messages), np.asarray(self._delays)
        if self._kind == values.TRAJECTORY:
            _drop_overtaken(table, messages, delays, stamps)
        # ros2_control fills with NaN what a joint does not measure.
        carried = ~np.isnan(table)
        names = [name for name, column in self._columns.items() if carried[:, column].any()]
        if self._kind in (values.JOINT_STATE, values.TRAJECTORY):
            names.sort(key=lambda name: (natural(name), name))
        rows = np.flatnonzero(carried.any(1))
        columns = np.array([self._columns[name] for name in names], int)
        return (stamps[messages] + delays)[rows], table[rows[:, None], columns], tuple(names)


def _drop_overtaken(table: np.ndarray, messages: np.ndarray, delays: np.ndarray, stamps: np.ndarray) -> None:
    """A trajectory ends where the next one for its joints begins, or where one without points cancels it."""
    cancels = np.setdiff1d(np.arange(len(stamps)), messages)
    for column in table.T:
        rivals = np.union1d(messages[~np.isnan(column)], cancels)
        ends = np.append(stamps[rivals], np.inf)[np.searchsorted(rivals, messages, "right")]
        column[(delays > 0) & (stamps[messages] + delays >= ends)] = np.nan
