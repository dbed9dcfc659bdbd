"""The simulated scenes, which have true masks."""

from collections.abc import Iterable
from typing import Any

from benchmarks.quality.figure import Figure, error_share
from oat_data.episode import Episode
from oat_data.worlds import OBJECT_IDS
from oat_runtime.errors import OatError
from oat_tf.evaluation.windows import EpisodeStore

_SOURCES = ("model", "repeat")

CHANGES = {
    "unchanged": {},
    "camera-shifted": {"camera_shift": 0.02},
    "brighter": {"light_change": 0.2},
    "darker": {"light_change": -0.2},
}

# Must and aim for Encoding ARI, Unroll ARI, IoU and error.
TARGETS = {
    None: ((), (), (), ()),
    "tabletop": ((0.85, 0.95), (0.70, 0.90), (0.45, 0.85), (0.50, 0.15)),
    "tabletop-from-scratch": ((), (0.60, 0.85), (0.35, 0.75), ()),
    "camera-shifted": ((), (0.90, 0.95), (), ()),
    "room": ((0.65, 0.90), (0.40, 0.75), (0.25, 0.60), (0.80, 0.30)),
}


class NewEpisodes:
    """Freshly simulated episodes in place of a data set's held-out ones. Its training frames still give the mean."""

    def __init__(self, dataset: EpisodeStore, episodes: Iterable[Episode]) -> None:
        self.spec, self._dataset, self._episodes = dataset.spec, dataset, list(episodes)

    def lengths(self, split: str) -> list[int]:
        return [len(episode.frames) for episode in self.episodes(split)]

    def episodes(self, split: str) -> Iterable[Episode]:
        return self._dataset.episodes(split) if split == "train" else self._episodes


def figures(scores: dict[str, Any], targets: str | None) -> list[Figure]:
    """The room's targets are for the objects seen in the first frames, since no model can know the others."""
    masks = scores["masks"]
    if masks is None:
        raise OatError("the data set has no true masks; make one with `oat simulate`")
    encoding, unroll, iou, error = TARGETS[targets]
    # Only the last of these notices slots that swap between the last seen frame and the first imagined one.
    aris = (
        ("encoding_ari", "Encoding ARI", encoding),
        ("unroll_ari", "Unroll ARI", unroll),
        ("video_ari", "Unroll ARI with the seen frames", unroll),
    )
    rows = []
    for suffix, which in ("", "all objects"), ("_of_seen_objects", "seen objects"):
        judged = bool(suffix) == (targets == "room")
        for key, name, target in aris:
            rows.append(Figure.of_masks(f"{name}, {which}", masks[key + suffix], *(target if judged else ())))
    return [
        *rows,
        Figure.of_masks("IoU of objects that moved, last step", masks["moved_iou"], *iou),
        error_share(scores, *error),
    ]


def pushed_iou(scores: dict[str, Any], targets: str) -> Figure:
    """The tabletop's objects that moved, without the arm. One that was only covered or uncovered counts as moved."""
    by_object = scores["masks"]["by_object"]
    parts = [by_object[name]["moved_iou"] for name in map(str, OBJECT_IDS) if name in by_object]
    parts = [part for part in parts if part["count"]]
    count = sum(part["count"] for part in parts)
    pooled = {key: sum(part[key] * part["count"] / count for part in parts) if count else None for key in _SOURCES}
    must_and_aim = (0.60, 0.80) if targets == "tabletop" else ()
    return Figure.of_masks("IoU of pushed objects, last step", pooled | {"count": count}, *must_and_aim)


def long_figures(scores: dict[str, Any]) -> list[Figure]:
    """Fading shows as fewer slots at the end, and a grey cloud or a blow-up as an error above the last frame's."""
    error, repeat = (scores["pixels"][name]["error_by_step"][-1] for name in ("prediction", "last_frame"))
    count, step = scores["windows"], scores["horizon"]
    return [
        Figure("slots in use while observing", scores["slots"]["in_use"], count=count),
        Figure(f"slots in use at step {step}", scores["slots"]["in_use_at_last_step"], count=count),
        Figure(f"error at step {step}, in thousandths", 1000 * error, baseline=1000 * repeat, count=count),
    ]
