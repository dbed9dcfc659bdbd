"""Shows how far a stage has come: a bar on a terminal, and a few plain lines in a log."""

import sys
from typing import TextIO

from tqdm import tqdm

_PARTS = 4  # a log gets a line at the start of a stage, and after each of so many parts


def is_watched(stream: TextIO) -> bool:
    """Whether a line can be drawn over again, as on a terminal or in a notebook."""
    return stream.isatty() or "ipykernel" in sys.modules


class StageBar:
    def __init__(self, title: str, verbose: bool) -> None:
        watched, layout = is_watched(sys.stderr), "{desc:11}{percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
        self._bar = tqdm(
            desc=title, total=1, bar_format=layout, disable=not (verbose and watched), miniters=0, mininterval=0.3
        )
        self._title, self._logs, self._logged = title, verbose and not watched, -1

    def show(self, fraction: float, first: bool) -> None:
        if first:
            self._bar.unpause()  # or its estimate would take the start-up for a step
        self._bar.n = fraction
        self._bar.update(0)
        if self._logs and int(fraction * _PARTS) > self._logged:
            self._logged = int(fraction * _PARTS)
            print(f"{self._title}: {fraction:.0%}", file=sys.stderr, flush=True)

    def close(self) -> None:
        self._bar.close()
