"""A few frames from the start to the end of an episode, for the contact sheet and to find a black camera."""

import contextlib
import dataclasses
import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from oat_data import limits
from oat_data.conversion.settle.pixels import PixelFormat
from oat_data.conversion.settle.survey import Survey
from oat_data.inspection.trial import ENOUGH_FRAMES
from oat_data.source import Entry, listing
from oat_runtime.spec import Geometry

COLUMNS = 6
SIDE = 480
_ROWS = 12
_BLACK = 24  # a covered lens gives noise up to about this, of 255


@dataclasses.dataclass(frozen=True)
class Glimpse:
    """`frames` are RGB of at most `SIDE` pixels a side, by their number. `size` is the camera's own."""

    camera: str
    episode: str
    size: tuple[int, int]
    frames: dict[int, np.ndarray]


def take(found: Survey, chosen: Sequence[str]) -> list[Glimpse]:
    """One for each camera, and then those of further episodes for the first that is `chosen`."""
    if not chosen:
        return []
    first = list(_glimpses(found, chosen[0]))
    others = [row for key in found.clips if key != chosen[0] for row in itertools.islice(_glimpses(found, key), 1)]
    return [*first[:1], *others, *first[1:]][: max(_ROWS, len(found.clips))]


def darkness(rows: Sequence[Glimpse]) -> Iterator[str]:
    places: dict[str, list[str]] = {}
    for row in rows:
        black = [number for number, frame in row.frames.items() if np.quantile(frame, 0.9999) <= _BLACK]
        if black and black != [0]:  # many cameras start dark
            when = "throughout" if len(black) == len(row.frames) else f"frame {', '.join(map(str, black))}"
            places.setdefault(row.camera, []).append(f"{row.episode} ({when})")
    return (f"the camera {camera} is black in {listing(where, 5)}" for camera, where in places.items())


def _glimpses(found: Survey, camera: str) -> Iterator[Glimpse]:
    passed = 0
    for entry in found.entries:
        if passed >= ENOUGH_FRAMES:
            return
        row = None
        with contextlib.suppress(Exception):  # such as a depth map: it is listed among the cameras, with no picture
            row = _glimpse(entry, camera, PixelFormat.of(found.typical_clips(camera)))
        if row:
            passed += max(row.frames)
            yield row


def _glimpse(entry: Entry, camera: str, pixels: PixelFormat) -> Glimpse:
    """The length is not known beforehand, so every other frame is let go whenever too many are kept."""
    scale = min(1.0, SIDE / max(pixels.size))
    height, width = (max(1, round(side * scale)) for side in pixels.size)
    geometry = Geometry(pixels.size, (0, 0, *pixels.size), (height, width))
    kept: dict[int, np.ndarray] = {}
    with entry.open() as streams:
        # Where the format leaves the order open, the sheet shows what the suggested --bgr would give.
        order, every = -1 if streams.bgr.get(camera, False) is not False else 1, 1

        def shrunk(frame: object) -> np.ndarray:
            return geometry.prepare_frame(pixels.to_rgb(np.asarray(frame)))[..., ::order].copy()

        for number, frame in enumerate(itertools.islice(streams.cameras[camera](), limits.EPISODE_FRAMES)):
            if number % every == 0:
                kept[number] = shrunk(frame)
            if len(kept) > 3 * COLUMNS:
                every *= 2
                kept = {earlier: picture for earlier, picture in kept.items() if earlier % every == 0}
        kept[number] = shrunk(frame)
    numbers = [min(kept, key=lambda held: abs(held - wanted)) for wanted in np.linspace(0, number, COLUMNS)]
    return Glimpse(camera, entry.name, pixels.size, {held: kept[held] for held in numbers})
