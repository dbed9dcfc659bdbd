"""A data set's metadata.json."""

import dataclasses
import hashlib
import json
from collections.abc import Sequence
from typing import Any, Literal

from oat_data.conversion.decode.staging import Scratch, Staged
from oat_data.conversion.store.statistics import signal_statistics
from oat_data.dataset import FORMAT
from oat_runtime.spec import Spec, Statistics


def describe(scratch: Scratch, episodes: Sequence[Staged], splits: Sequence[str], format: str) -> dict[str, Any]:
    """All but the warnings. `format` is the source's."""
    recipe, training = scratch.recipe, [staged for staged, its in zip(episodes, splits, strict=True) if its == "train"]

    def statistics(key: Literal["actions", "joints"], width: int) -> Statistics:
        return signal_statistics((scratch.signal(staged, key) for staged in training), width)

    layout, (first, *others) = recipe.layout, recipe.cameras.values()
    spec = Spec(
        geometry=first.geometry,
        actions=statistics("actions", layout.action_width),
        combine=recipe.combine,
        stride=recipe.stride,
        step_seconds=recipe.step_seconds,
        action_names=recipe.action_names,
        camera_names=tuple(layout.sizes),
        other_geometries=tuple(camera.geometry for camera in others),
        joints=statistics("joints", layout.joint_count) if recipe.has_joints else None,
        joint_names=recipe.joint_names if recipe.has_joints else (),
        topics=recipe.topics,
    )
    return {
        "oat_format": FORMAT,
        "fingerprint": _fingerprint(spec, [staged.digest for staged in episodes], splits),
        "spec": spec.to_dict(),
        "has_masks": recipe.has_masks,
        "has_times": recipe.has_times,
        "source": {
            "format": format,
            "camera": recipe.camera,
            "cameras": list(recipe.cameras),
            "action_keys": recipe.action_keys,
            "joint_keys": recipe.joint_keys,
            "action_offset": recipe.action_offset,
            "actions_per_frame": recipe.actions_per_frame,
            "bgr": recipe.bgr,
            "pixel_range": first.pixels.range,
            "ignore_stamps": recipe.ignore_stamps,
            "cut_pauses": recipe.cut_pauses,
            "frozen": recipe.frozen,
            "tolerances": dataclasses.asdict(recipe.tolerances),
        },
        "episodes": {
            "names": [staged.name for staged in episodes],
            "splits": splits,
            "lengths": [staged.length for staged in episodes],
        },
    }


def _fingerprint(spec: Spec, digests: Sequence[str], splits: Sequence[str]) -> str:
    """The fields are listed, so that a new one in `Spec` never keeps a run from resuming on the same episodes."""
    fields = ["geometry", "actions", "combine", "stride", "step_seconds", "action_names"]
    fields += ["camera_names", "other_geometries"] if spec.other_geometries else []
    fields += ["joint_names"] if spec.joints else []
    stored = spec.to_dict()
    return hashlib.sha256(json.dumps([{key: stored[key] for key in fields}, digests, splits]).encode()).hexdigest()[:16]
