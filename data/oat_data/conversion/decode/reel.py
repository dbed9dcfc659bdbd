"""Takes the wanted frames from a stream that can only be read in order, holding a few at camera size."""

import itertools
from collections.abc import Callable, Iterable, Iterator

import numpy as np
from numpy.typing import ArrayLike

from oat_data.source import Frames

_FRAMES_IN_A_RUN = 8


class Reel:
    """`shrink` makes a stored image into uint8 of `shape`."""

    def __init__(self, images: Frames, shape: tuple[int, ...], shrink: Callable[[np.ndarray], np.ndarray]) -> None:
        self._images, self._shape, self._shrink = images, shape, shrink
        self._rest: Iterator[ArrayLike] = iter(())
        self._position: int | None = None

    def take(self, indices: np.ndarray) -> np.ndarray:
        """The images of those indices, shrunk. There are fewer if the stream ends before them."""
        taken, filled = np.empty((len(indices), *self._shape), np.uint8), np.zeros(len(indices) + 1, bool)
        for index, places in itertools.groupby(np.argsort(indices, kind="stable"), indices.__getitem__):
            if (image := self._seek(int(index))) is None:
                break
            rows = list(places)
            taken[rows], filled[rows] = self._shrink(np.asarray(image)), True
        return taken[: filled.argmin()]

    def length(self, most: int) -> int:
        """How many images there are, counted no further than `most`."""
        if self._position is None or self._position < most:
            self._seek(most - 1)
        return self._position or 0

    def _seek(self, index: int) -> ArrayLike | None:
        if self._position is None or index < self._position:
            self._rest, self._position = _in_runs(self._images()), 0
        for image in self._rest:
            self._position += 1
            if self._position > index:
                return image
        return None


def _in_runs(images: Iterable[ArrayLike]) -> Iterator[ArrayLike]:
    """Decoding a few frames and then shrinking them is quicker than taking turns at each."""
    rest = iter(images)
    while run := list(itertools.islice(rest, _FRAMES_IN_A_RUN)):
        yield from run
