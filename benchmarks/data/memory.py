"""The memory that one long episode takes, in each format, against its stored size."""

import multiprocessing
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.data import cost, formats

_SHORT = 20


def memory(frames: int = 10_000, only: tuple[str, ...] = ()) -> dict:
    """The peak of converting an episode of 64x64, less that of converting one of 20 frames, which is the program's own.

    Args:
        frames: in the long episode.
        only: these formats, of those in formats.py.
    """
    stored, results = frames * formats.SIDE**2 * 3 / 2**20, {}
    for name in only or formats.WRITERS:
        short, long = (_peak(name, length) for length in (_SHORT, frames))
        results[name] = {"own_mib": round(short), "long_mib": round(long), "ratio": round((long - short) / stored, 2)}
    return {"frames": frames, "stored_mib": round(stored), "formats": results}


def _peak(name: str, length: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        # Written by another process, since a child's peak starts at its parent's.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            pool.submit(formats.write, name, Path(folder), length).result()
        return cost.convert(Path(folder))["peak_mib"]
