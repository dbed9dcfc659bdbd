"""A converted data set: its episodes as NumPy arrays, and windows of them as `tf.data`."""

import contextlib
import json
import os
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from oat_data import records
from oat_data.episode import Episode
from oat_data.splits import SPLITS
from oat_runtime.errors import OatError
from oat_runtime.spec import Spec

if TYPE_CHECKING:
    import tensorflow as tf

FORMAT = 1
METADATA = "metadata.json"


class Dataset:
    """A folder that `convert` wrote. A split is "train", "validation", "test" or "all".

    Attributes:
        spec: the frame geometry, timing and action statistics, which a model is built from.
        fingerprint: changes whenever the frames, actions, masks, splits or spec do.
        source: the format, camera, action keys and offset with which it was converted.
        warnings: those of its conversion.
        skipped: the names of the damaged episodes that were left out.
    """

    def __init__(self, path: Path, metadata: dict[str, Any]) -> None:
        self.path = path
        self.spec = Spec.from_dict(metadata["spec"])
        self.fingerprint: str = metadata["fingerprint"]
        self.has_masks: bool = metadata["has_masks"]
        self.source: dict[str, Any] = metadata["source"]
        self.warnings: list[str] = metadata["warnings"]
        self.skipped: list[str] = metadata["skipped"]
        self._episodes = metadata["episodes"]
        self._folder = path.absolute()

    def __repr__(self) -> str:
        counts = ", ".join(f"{len(self.lengths(split))} {split}" for split in SPLITS)
        return f"<Dataset {self.path}: {counts} episodes of {self.spec.size[0]}x{self.spec.size[1]}>"

    def names(self, split: str = "all") -> list[str]:
        """The name of each episode, in the order of `episodes`."""
        return self._column("names", split)

    def lengths(self, split: str = "all") -> list[int]:
        """The frames in each episode, in the order of `episodes`."""
        return self._column("lengths", split)

    def episodes(self, split: str = "all") -> Iterator[Episode]:
        """The split's episodes in source order, read one at a time."""
        return self._read(self._column("splits", split))

    def windows(
        self,
        split: str,
        length: int = 10,
        batch_size: int = 8,
        shuffle: bool | None = None,
        seed: int = 0,
        *,
        hop: int | None = None,
        drop_remainder: bool = False,
        masks: bool = False,
    ) -> "tf.data.Dataset":
        """One epoch of batches `{"frames": uint8 [B,length,H,W,3], "actions": float32 [B,length-1,A]}`.

        No window crosses the end of an episode, and shorter episodes are passed over.

        Args:
            split: which episodes.
            length: frames in a window.
            batch_size: windows in a batch; the last batch may have fewer.
            shuffle: mix the windows, and move their starts anew each epoch. By default, only for "train".
            seed: decides the whole sequence of epochs.
            hop: frames between the starts of windows. By default `length`, so that an epoch is about one pass over the
                frames; 1 gives every window in each epoch.
            drop_remainder: leave out a short last batch.
            masks: add the true `"masks"`, uint8 [B,length,H,W].
        """
        if masks and not self.has_masks:
            raise OatError(f"{self.path} has no masks")
        hop = length if hop is None else hop
        if min(length, batch_size, hop) < 1:
            raise OatError(f"length, batch_size and hop must be at least 1, not {length}, {batch_size} and {hop}")
        lengths = self.lengths(split)
        if not lengths:
            raise OatError(f"{self.path} has no {split} episodes: three splits need at least three episodes")
        if max(lengths) < length:
            raise OatError(
                f"every {split} episode of {self.path} is shorter than the window of {length} frames (the longest has "
                f"{max(lengths)}); use a shorter window" + (" or a smaller --stride" if self.spec.stride > 1 else "")
            )
        from oat_data.windows import windows

        shards = [shard for name in (SPLITS if split == "all" else [split]) for shard in self._shards(name)]
        shuffle = split == "train" if shuffle is None else shuffle
        order = seed if shuffle else None
        return windows(shards, lengths, self.spec, length, hop, batch_size, order, drop_remainder, masks)

    def _column(self, key: str, split: str) -> list[Any]:
        if split not in (*SPLITS, "all"):
            raise OatError(f"there is no split {split!r}; choose from {', '.join(SPLITS)} and all")
        pairs = zip(self._episodes[key], self._episodes["splits"], strict=True)
        return [value for value, its in pairs if split in (its, "all")]

    def _shards(self, split: str) -> list[Path]:
        shards = sorted(self._folder.glob(f"oat_episodes-{split}.tfrecord-*-of-*[0-9]"))
        if split in self._episodes["splits"] and (not shards or len(shards) != int(shards[0].name.split("-")[-1])):
            raise OatError(f"{self.path} lacks some of its {split} files; copy or convert it again")
        return shards

    def _records(self, split: str) -> Generator[bytes, None, None]:
        for shard in self._shards(split):
            with shard.open("rb") as file:
                yield from records.read(file)
        raise OatError(f"{self.path} has fewer {split} episodes than it lists; copy or convert it again")

    def _read(self, splits: list[str]) -> Iterator[Episode]:
        with contextlib.ExitStack() as stack:
            streams = {split: stack.enter_context(contextlib.closing(self._records(split))) for split in set(splits)}
            for split in splits:
                yield self._episode(next(streams[split]))

    def _episode(self, record: bytes) -> Episode:
        stored = {key: feature.bytes_list.value[0] for key, feature in records.features(record).items()}

        def array(key: str, dtype: type, *shape: int) -> np.ndarray:
            return np.frombuffer(stored[key], dtype).reshape(-1, *shape).copy()

        return Episode(
            frames=array("frames", np.uint8, *self.spec.size, 3),
            actions=array("actions", np.float32, self.spec.action_width),
            masks=array("masks", np.uint8, *self.spec.size) if self.has_masks else None,
            name=stored["name"].decode(),
        )


def load(path: str | os.PathLike[str]) -> Dataset:
    """Open a folder that `oat convert` or `oat simulate` wrote."""
    path = Path(path)
    if not path.exists():
        raise OatError(f"{path} does not exist; `oat convert` and `oat simulate` write data sets")
    metadata = _metadata(path)
    if metadata is None:
        raise OatError(f"{path} is not an OAT data set; if it is a recording, run `oat convert` on it first")
    if metadata["oat_format"] != FORMAT:
        raise OatError(f"{path} has format {metadata['oat_format']} and this release reads {FORMAT}; upgrade OAT")
    return Dataset(path, metadata)


def is_dataset(path: Path) -> bool:
    return _metadata(path) is not None


def _metadata(path: Path) -> dict[str, Any] | None:
    try:
        metadata = json.loads((path / METADATA).read_bytes())
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return None
    return metadata if isinstance(metadata, dict) and "oat_format" in metadata else None
