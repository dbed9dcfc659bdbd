"""The simulated scenes, which have true masks."""

from typing import Any

from benchmarks.quality.figure import Figure, error_share
from oat_runtime.errors import OatError

# Must and aim for Encoding ARI, Unroll ARI, IoU and error.
TARGETS = {
    None: ((), (), (), ()),
    "tabletop": ((0.85, 0.95), (0.70, 0.90), (0.45, 0.85), (0.50, 0.15)),
    "tabletop-from-scratch": ((), (0.60, 0.85), (0.35, 0.75), ()),
    "room": ((0.65, 0.90), (0.40, 0.75), (0.25, 0.60), (0.80, 0.30)),
}


def figures(scores: dict[str, Any], targets: str | None) -> list[Figure]:
    """The room's targets are for the objects seen in the first frames, since no model can know the others."""
    masks = scores["masks"]
    if masks is None:
        raise OatError("the data set has no true masks; make one with `oat simulate`")
    encoding, unroll, iou, error = TARGETS[targets]
    rows = []
    for suffix, which in ("", "all objects"), ("_of_seen_objects", "seen objects"):
        judged = bool(suffix) == (targets == "room")
        for key, name, target in ("encoding_ari", "Encoding ARI", encoding), ("unroll_ari", "Unroll ARI", unroll):
            rows.append(Figure.of_masks(f"{name}, {which}", masks[key + suffix], *(target if judged else ())))
    return [
        *rows,
        Figure.of_masks("IoU of objects that moved, last step", masks["moved_iou"], *iou),
        error_share(scores, *error),
    ]
