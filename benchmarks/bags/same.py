"""Whether a recording and its bags convert to the same data set."""

import tempfile
from pathlib import Path

import numpy as np

import oat_data
from benchmarks.bags.rerecord import JOINTS, STATE, rerecord


def same(recording: Path, /, size: str = "48x64", stride: int = 1, episodes: int | None = None) -> dict:
    """Counts the episodes that agree bit for bit. A bag's joints have no order, so columns are compared by name.

    Args:
        recording: a LeRobot folder with one camera and named joints.
        episodes: how many to write as bags, by default all.
    """
    with tempfile.TemporaryDirectory() as name:
        folder, options = Path(name), {"size": size, "stride": stride, "combine": "last"}
        bags = rerecord(recording, folder / "bags", "rgb8", episodes)
        ours = oat_data.convert(bags, folder / "ours", joints=JOINTS, **options)
        original = oat_data.convert(recording, folder / "original", joints=STATE, **options)
        actions = [ours.spec.action_names.index(name) for name in original.spec.action_names]
        joints = [ours.spec.joint_names.index(name) for name in original.spec.joint_names]
        expected, found = _by_name(original), _by_name(ours)
        pairs = [(expected[name], found[name]) for name in expected if name in found]
        return {
            "episodes": {"original": len(expected), "bags": len(found)},
            "frames": sum(len(episode.frames) for _, episode in found.values()),
            "episodes_with_the_same": {
                "split": sum(one == other for (one, _), (other, _) in pairs),
                "frames": sum(np.array_equal(one.frames, other.frames) for (_, one), (_, other) in pairs),
                "actions": sum(
                    np.array_equal(one.actions, other.actions[:, actions]) for (_, one), (_, other) in pairs
                ),
                "joints": sum(np.array_equal(one.joints, other.joints[:, joints]) for (_, one), (_, other) in pairs),
            },
            "step_seconds": {"original": original.spec.step_seconds, "bags": ours.spec.step_seconds},
            "warnings": list(ours.warnings),
        }


def _by_name(dataset: oat_data.Dataset) -> dict[str, tuple[str, oat_data.Episode]]:
    splits = ("train", "validation", "test")
    return {episode.name: (split, episode) for split in splits for episode in dataset.episodes(split)}
