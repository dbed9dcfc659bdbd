"""The room's 34 classes of object, each made of a few primitives.

A shape stands on z = 0 and is about one unit tall and wide. A part is its MuJoCo type, centre, size and axis.
"""

from typing import NamedTuple

Vector = tuple[float, ...]
_X, _Y, _Z = (1, 0, 0), (0, 1, 0), (0, 0, 1)


class Part(NamedTuple):
    kind: str
    centre: Vector
    size: Vector
    axis: Vector = _Z


def _box(x: float, y: float, z: float, *half_sides: float) -> Part:
    return Part("box", (x, y, z), half_sides)


def _ball(x: float, y: float, z: float, radius: float) -> Part:
    return Part("sphere", (x, y, z), (radius,))


def _oval(x: float, y: float, z: float, *radii: float) -> Part:
    return Part("ellipsoid", (x, y, z), radii)


def _drum(x: float, y: float, z: float, radius: float, half_length: float, axis: Vector = _Z) -> Part:
    return Part("cylinder", (x, y, z), (radius, half_length), axis)


def _pill(x: float, y: float, z: float, radius: float, half_length: float, axis: Vector = _Z) -> Part:
    return Part("capsule", (x, y, z), (radius, half_length), axis)


SHAPES: dict[str, tuple[Part, ...]] = {
    "cube": (_box(0, 0, 0.36, 0.36, 0.36, 0.36),),
    "ball": (_ball(0, 0, 0.46, 0.46),),
    "barrel": (_drum(0, 0, 0.45, 0.38, 0.45),),
    "pouffe": (_drum(0, 0, 0.27, 0.5, 0.27),),
    "egg": (_oval(0, 0, 0.55, 0.39, 0.39, 0.55),),
    "cushion": (_oval(0, 0, 0.36, 0.52, 0.52, 0.36),),
    "bolster": (_pill(0, 0, 0.38, 0.38, 0.16, _X),),
    "skittle": (_pill(0, 0, 0.42, 0.32, 0.12), _ball(0, 0, 0.98, 0.2)),
    "roller": (_drum(0, 0, 0.38, 0.38, 0.38, _X),),
    "wardrobe": (_box(0, 0, 0.58, 0.34, 0.26, 0.58),),
    "chest": (_box(0, 0, 0.22, 0.42, 0.33, 0.22), _drum(0, 0, 0.44, 0.33, 0.42, _X)),
    "table": (_box(0, 0, 0.7, 0.4, 0.4, 0.1), *(_box(x, 0, 0.3, 0.08, 0.34, 0.3) for x in (-0.28, 0.28))),
    "stool": (_drum(0, 0, 0.7, 0.44, 0.13), _drum(0, 0, 0.35, 0.17, 0.3), _drum(0, 0, 0.07, 0.36, 0.07)),
    "chair": (_box(0, 0, 0.26, 0.33, 0.33, 0.26), _box(0, 0.24, 0.8, 0.33, 0.09, 0.28)),
    "sofa": (_box(0, 0, 0.2, 0.46, 0.33, 0.2), _pill(0, 0.16, 0.55, 0.22, 0.28, _X)),
    "bed": (_box(0, 0, 0.25, 0.33, 0.45, 0.25), _box(0, 0.39, 0.65, 0.33, 0.06, 0.15)),
    "lamp": (_drum(0, 0, 0.85, 0.4, 0.24), _drum(0, 0, 0.35, 0.12, 0.3), _drum(0, 0, 0.07, 0.3, 0.07)),
    "mushroom": (_oval(0, 0, 0.7, 0.5, 0.5, 0.28), _drum(0, 0, 0.28, 0.22, 0.28)),
    "tree": (_ball(0, 0, 0.78, 0.42), _drum(0, 0, 0.22, 0.15, 0.22)),
    "snowman": (_ball(0, 0, 0.38, 0.38), _ball(0, 0, 0.9, 0.26)),
    "bottle": (_pill(0, 0, 0.45, 0.33, 0.16), _drum(0, 0, 1.0, 0.14, 0.2)),
    "vase": (_ball(0, 0, 0.42, 0.42), _drum(0, 0, 0.88, 0.22, 0.14)),
    "mug": (_drum(-0.08, 0, 0.4, 0.38, 0.4), _drum(0.34, 0, 0.42, 0.22, 0.07, _Y)),
    "teapot": (_oval(0, 0, 0.38, 0.44, 0.44, 0.38), _pill(0.42, 0, 0.6, 0.1, 0.16, (1, 0, 1)), _ball(0, 0, 0.8, 0.12)),
    "hat": (_drum(0, 0, 0.07, 0.52, 0.07), _drum(0, 0, 0.45, 0.32, 0.35)),
    "cake": (_drum(0, 0, 0.2, 0.48, 0.2), _drum(0, 0, 0.58, 0.3, 0.18)),
    "pyramid": tuple(_box(0, 0, 0.15 + 0.3 * i, 0.41 - 0.13 * i, 0.41 - 0.13 * i, 0.15) for i in range(3)),
    "stairs": tuple(_box(0.28 * (i - 1), 0, 0.15 * (i + 1), 0.14, 0.36, 0.15 * (i + 1)) for i in range(3)),
    "arch": (_box(0, 0, 0.78, 0.46, 0.28, 0.16), *(_box(x, 0, 0.31, 0.14, 0.28, 0.31) for x in (-0.32, 0.32))),
    "cross": (_box(0, 0, 0.52, 0.2, 0.3, 0.52), _box(0, 0, 0.56, 0.48, 0.3, 0.18)),
    "dumbbell": (_drum(0, 0, 0.4, 0.16, 0.3, _X), *(_drum(x, 0, 0.4, 0.4, 0.13, _X) for x in (-0.28, 0.28))),
    "van": (_box(0, 0, 0.3, 0.48, 0.32, 0.22), _box(-0.1, 0, 0.66, 0.3, 0.3, 0.16), _drum(0, 0, 0.2, 0.2, 0.38, _Y)),
    "duck": (_oval(0, 0, 0.34, 0.5, 0.38, 0.34), _ball(0.24, 0, 0.8, 0.25), _oval(0.48, 0, 0.78, 0.13, 0.12, 0.06)),
    "rocket": (
        _oval(0, 0, 0.62, 0.3, 0.3, 0.62),
        _box(0, 0, 0.16, 0.46, 0.06, 0.16),
        _box(0, 0, 0.16, 0.06, 0.46, 0.16),
    ),
}
