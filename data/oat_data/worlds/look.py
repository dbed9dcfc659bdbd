"""What varies between episodes without being an object: the light and the ground's texture."""

import dataclasses

import numpy as np

COLOURS = {
    "red": (0.86, 0.16, 0.14),
    "orange": (0.98, 0.50, 0.08),
    "yellow": (0.97, 0.85, 0.12),
    "green": (0.16, 0.66, 0.22),
    "cyan": (0.12, 0.76, 0.80),
    "blue": (0.14, 0.32, 0.90),
    "purple": (0.54, 0.22, 0.78),
    "pink": (0.96, 0.38, 0.68),
    "lime": (0.60, 0.88, 0.20),
    "brown": (0.42, 0.24, 0.12),
}
_WOOD = np.array([0.82, 0.71, 0.56])
_STONE = np.array([0.74, 0.74, 0.74])
_TEXELS = 256  # a power of two, so that a bit mask wraps it


@dataclasses.dataclass(frozen=True, eq=False)
class Look:
    """The light and the ground of one episode.

    Attributes:
        towards_light: [3], a unit vector.
        light: [3], its strength in each channel.
        ground: [3], the ground's mean colour.
        pattern: [N,N], the relative change of that colour. It tiles the ground.
        period: the side of one tile in metres.
    """

    towards_light: np.ndarray
    light: np.ndarray
    ground: np.ndarray
    pattern: np.ndarray
    period: float

    def pattern_at(self, points: np.ndarray) -> np.ndarray:
        """The pattern [N] at ground points x, y [2,N]."""
        x, y = np.floor(points * (_TEXELS / self.period)).astype(np.intp) & (_TEXELS - 1)
        return self.pattern.take(x * _TEXELS + y)


def random_look(rng: np.random.Generator, period: float) -> Look:
    azimuth = -np.pi / 2 + rng.uniform(-1.2, 1.2)
    elevation = np.radians(rng.uniform(45, 75))
    towards_light = np.array([np.cos(azimuth), np.sin(azimuth), np.tan(elevation)]) * np.cos(elevation)
    warmth = rng.uniform(-0.04, 0.04)
    light = rng.uniform(0.9, 1.14) * np.array([1 + warmth, 1, 1 - warmth])
    ground = (_WOOD + rng.uniform() * (_STONE - _WOOD)) * rng.uniform(0.93, 1.04)
    return Look(towards_light, light, ground, _pattern(rng) * rng.uniform(0.015, 0.04), period)


def _pattern(rng: np.random.Generator) -> np.ndarray:
    """Wood grain, mottled stone or a soft check: [N,N], with a standard deviation of one."""
    kind = rng.choice(["grain", "mottle", "check"])
    across, along = np.fft.fftfreq(_TEXELS, 1 / _TEXELS)[:, None], np.arange(_TEXELS // 2 + 1)
    if kind == "check":
        wave = np.tanh(2 * np.sin(2 * np.pi * (rng.integers(4, 9) * np.arange(_TEXELS) / _TEXELS + rng.uniform())))
        pattern = wave[:, None] * wave
    else:
        cycles = (1.5, rng.uniform(14, 24)) if kind == "grain" else (rng.uniform(6, 14),) * 2
        spectrum = np.exp(-((across / cycles[0]) ** 2) - (along / cycles[1]) ** 2)
        pattern = np.fft.irfft2(spectrum * np.exp(2j * np.pi * rng.random(spectrum.shape)))
    pattern = pattern.T if rng.random() < 0.5 else pattern
    return np.ascontiguousarray((pattern - pattern.mean()) / pattern.std())
