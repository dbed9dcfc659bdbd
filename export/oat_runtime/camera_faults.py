"""Tells a frame of the scene from a blank, covered or corrupt one, which would fill the memory with phantoms.

It goes by the pixels alone, so it serves every model, and it allows for a camera that moves and for a change of light.
"""

from __future__ import annotations

import dataclasses
import zlib

import numpy as np
from PIL import Image

from oat_runtime.settings import CameraSettings
from oat_runtime.spec import FILTERS

COVERED, CORRUPT, FROZEN = "camera covered", "frame corrupt", "camera frozen"


@dataclasses.dataclass(frozen=True, eq=False)
class Look:
    """What is remembered of a frame.

    Attributes:
        patches: [P,P,3], mean colours from 0 to 1.
        contrast: the strongest edge between two patches.
        roughness: the mean difference between two pixels next to each other.
    """

    patches: np.ndarray
    contrast: float
    roughness: float
    checksum: int

    @classmethod
    def of(cls, frame: np.ndarray, settings: CameraSettings) -> Look:
        content = frame.tobytes()
        coarse = Image.frombytes("RGB", frame.shape[1::-1], content).resize((settings.patches,) * 2, FILTERS.BOX)
        patches = np.frombuffer(coarse.tobytes(), np.uint8).reshape(settings.patches, -1, 3)
        contrast = max(int(edges.max()) for edges in _edges(patches)) / 255
        roughness = sum(int(edges.sum(dtype=np.uint32)) / edges.size for edges in _edges(frame)) / (2 * 255)
        return cls(patches / np.float32(255), contrast, roughness, zlib.crc32(content))


@dataclasses.dataclass(frozen=True, eq=False)
class CameraHistory:
    """What a stream remembers of its frames.

    Attributes:
        believed: the last frame that was.
        support: how many were believed in all. A scene is not held on to for longer than it was seen.
        missed: the steps since, whose frames were dropped or not believed.
        usual_change: the share of the patches that changes in a step, which is high for a camera that moves.
        repeats: how often that very frame has come back where the model expected a change.
    """

    believed: Look | None = None
    support: int = 0
    missed: int = 0
    usual_change: float = 0.0
    repeats: int = 0

    def change(self, look: Look, settings: CameraSettings) -> float:
        return 0.0 if self.believed is None else changed_share(look.patches, self.believed.patches, settings)

    def fault(self, look: Look, change: float, settings: CameraSettings) -> str | None:
        """Why the next frame, with its `change`, is not to be believed; or None."""
        last = self.believed
        if look.contrast < settings.blank_contrast:
            return COVERED
        if last is None:
            return None
        changed = change > settings.changed_share + (1 + self.missed) * self.usual_change
        noisy = look.roughness > settings.noise_factor * last.roughness + settings.noise_floor
        if changed and not noisy and look.contrast < settings.faded_share * last.contrast:
            return COVERED
        if noisy and look.roughness > settings.pure_noise:
            return CORRUPT
        return CORRUPT if (changed or noisy) and self.missed < min(settings.patience, self.support) else None

    def missing(self) -> CameraHistory:
        return dataclasses.replace(self, missed=self.missed + 1)

    def is_repeated_by(self, look: Look) -> bool:
        return self.believed is not None and look.checksum == self.believed.checksum

    def believing(self, look: Look, change: float, surprised: bool, settings: CameraSettings) -> CameraHistory:
        """A simulator repeats its frame while nothing moves, so a repeat counts only if the model is `surprised`."""
        steps = min(max(self.support, 1), settings.usual_steps)
        usual = self.usual_change + (change / (1 + self.missed) - self.usual_change) / steps
        repeats = self.repeats + surprised if self.is_repeated_by(look) else 0
        return CameraHistory(look, self.support + 1, 0, usual, repeats)


def _edges(image: np.ndarray) -> list[np.ndarray]:
    """How much each value of a uint8 image differs from the next one down, and from the next one across."""
    return [np.maximum(a, b) - np.minimum(a, b) for a, b in ((image[1:], image[:-1]), (image[:, 1:], image[:, :-1]))]


def changed_share(now: np.ndarray, before: np.ndarray, settings: CameraSettings) -> float:
    """The share of the patches `now` [P,P,3] whose colour was not near there `before`, or the other way round."""
    red, green, blue = (np.abs(now - before) > settings.new_colour).reshape(-1, 3).T
    if np.count_nonzero(red | green | blue) <= settings.changed_share * len(red):
        return 0.0  # too few to matter, as in nearly every frame of a fixed camera
    gain = np.clip(np.median((now + 1 / 255) / (before + 1 / 255)), 1 / settings.most_gain, settings.most_gain)
    expected = before, np.minimum(gain * before, 1)
    return min(max(_unexplained(now, then, settings), _unexplained(then, now, settings)) for then in expected)


def _unexplained(now: np.ndarray, before: np.ndarray, settings: CameraSettings) -> float:
    rows, columns = np.nonzero(np.abs(now - before).max(-1) > settings.new_colour)
    side = len(now)
    reach = round(settings.reach * side)
    offsets = np.arange(-reach, reach + 1)
    near_rows, near_columns = ((index[:, None] + offsets).clip(0, side - 1) for index in (rows, columns))
    around = before[near_rows[:, :, None], near_columns[:, None]]
    nearest = np.abs(around - now[rows, columns, None, None]).max(-1).min((1, 2))
    return float(np.sum(nearest > settings.new_colour)) / side**2
