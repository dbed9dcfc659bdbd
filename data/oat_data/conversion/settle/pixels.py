"""From frames as people store them to the uint8 RGB frames that a camera would give."""

import dataclasses
import itertools
from collections.abc import Sequence

import numpy as np

from oat_data import limits
from oat_runtime.errors import OatError

_COLOUR_CHANNELS = (1, 3, 4)
_SLACK = 0.02  # of the range: float frames overshoot a little after resampling


@dataclasses.dataclass(frozen=True)
class PixelFormat:
    """How one camera's frames are stored. It is decided once, since a dark frame alone would suggest another range.

    Attributes:
        shape: of a stored frame.
        channels_first: whether that is [C,H,W].
        newest: how many of the last channels hold the current frame. Fewer than C where frames are stacked.
        range: the values of black and of white.
    """

    shape: tuple[int, ...]
    channels_first: bool
    newest: int
    range: tuple[float, float]

    @classmethod
    def of(cls, clips: Sequence[Sequence[np.ndarray]], pixel_range: tuple[float, float] | None = None) -> "PixelFormat":
        """The format of a few runs of consecutive frames of one shape."""
        shape = clips[0][0].shape
        channels_first = _channels_first(shape)
        clips = [[_channels_last(frame, channels_first) for frame in clip] for clip in clips]
        limits.check_camera(*clips[0][0].shape[:2])
        newest = _newest(clips)
        frames = [frame[..., -newest:][..., :3] for clip in clips for frame in clip]
        return cls(shape, channels_first, newest, pixel_range or _range(frames))

    @property
    def size(self) -> tuple[int, int]:
        height, width = self.shape[1:] if self.channels_first else self.shape[:2]
        return height, width

    @property
    def channels(self) -> int:
        return 1 if len(self.shape) == 2 else self.shape[0 if self.channels_first else 2]

    def to_rgb(self, stored: np.ndarray) -> np.ndarray:
        """One stored frame as uint8 [H,W,3], with its colours in the stored order."""
        if stored.shape != self.shape:
            raise OatError(f"it has a frame of shape {stored.shape} where the others have {self.shape}")
        frame = _channels_last(stored, self.channels_first)[..., -self.newest :][..., :3]
        if frame.dtype != np.uint8 or self.range != (0, 255):
            frame = self._to_bytes(frame)
        return np.repeat(frame, 3, -1) if frame.shape[-1] == 1 else frame

    def _to_bytes(self, frame: np.ndarray) -> np.ndarray:
        black, white = self.range
        low, high, slack = float(frame.min()), float(frame.max()), _SLACK * (white - black)
        if not np.isfinite(low + high):
            raise OatError("it has pixels that are not finite")
        # Fractions below one, among frames of 0..255, come from a file that was saved in the other convention.
        if low < black - slack or high > white + slack or (white == 255 and 0 < high <= 1 and np.any(frame % 1)):
            raise OatError(
                f"it has a frame with values from {low:g} to {high:g}, but black and white are taken to be {black:g} "
                f"and {white:g}; if they are not, pass --pixel-range LOW,HIGH"
            )
        scaled = np.subtract(frame, black, dtype=np.float32)
        scaled *= 255 / (white - black)
        return np.rint(scaled, out=scaled).clip(0, 255, out=scaled).astype(np.uint8)


def _channels_first(shape: tuple[int, ...]) -> bool:
    if len(shape) not in (2, 3) or 0 in shape:
        raise OatError(f"a frame must be [H,W], [H,W,C] or [C,H,W], not {shape}")
    if len(shape) == 2 or (shape[2] == 3 and shape[0] != 3):
        return False
    return shape[0] < shape[2]


def _channels_last(frame: np.ndarray, channels_first: bool) -> np.ndarray:
    return np.moveaxis(frame, 0, -1) if channels_first else np.atleast_3d(frame)


def _newest(clips: Sequence[Sequence[np.ndarray]]) -> int:
    """Stacked frames give themselves away: each stack repeats the one before it, moved along by one frame."""
    channels = clips[0][0].shape[-1]
    pairs = [pair for clip in clips for pair in itertools.pairwise(clip)]
    moves = any(not np.array_equal(*pair) for pair in pairs)
    for depth in (3, 1):
        possible = channels > depth and channels % depth == 0 and moves
        if possible and all(np.array_equal(old[..., depth:], new[..., :-depth]) for old, new in pairs):
            return depth
    if channels not in _COLOUR_CHANNELS:
        raise OatError(
            f"its frames have {channels} channels, and are neither grey, RGB, RGBA nor a stack with the newest last"
        )
    return channels


def _range(frames: Sequence[np.ndarray]) -> tuple[float, float]:
    dtype = frames[0].dtype
    if dtype == np.uint8:
        return 0, 255
    finite = [frame[np.isfinite(frame)] for frame in frames]
    low, high = min(float(part.min(initial=0)) for part in finite), max(float(part.max(initial=0)) for part in finite)
    if dtype.kind in "fb" and low >= -1 - _SLACK and high <= 1 + _SLACK:
        return (-1, 1) if low < -_SLACK else (0, 1)
    # Floats that peak at a few units are standardised pixels or metres, not a nearly black picture.
    if low >= -_SLACK * 255 and high <= 255 * (1 + _SLACK) and (dtype.kind != "f" or high > 16):
        return 0, 255
    raise OatError(f"its {dtype} pixels run from {low:g} to {high:g}; name black and white with --pixel-range LOW,HIGH")
