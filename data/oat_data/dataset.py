"""A converted data set: its episodes as NumPy arrays, and windows of them as `tf.data`."""

import contextlib
import dataclasses
import json
import os
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from oat_data import records
from oat_data.episode import Episode
from oat_data.layout import Layout
from oat_data.splits import SPLITS
from oat_runtime.errors import OatError
from oat_runtime.spec import Spec

if TYPE_CHECKING:
    import tensorflow as tf

FORMAT = 2  # format 1 is the same without further cameras, joints and times
METADATA = "metadata.json"


class Dataset:
    """A folder that `convert` wrote. A split is "train", "validation", "test" or "all".

    Attributes:
        spec: the cameras, joints, timing and action statistics, which a model is built from.
        fingerprint: changes whenever the frames, actions, joints, masks or splits do, or how they were prepared.
        has_masks, has_times: whether its episodes have those.
        source: the format, keys, offset and tolerances with which it was converted.
        warnings: those of its conversion.
        skipped: the names of the episodes that were left out as damaged or wholly frozen.
    """

    def __init__(self, path: Path, metadata: dict[str, Any]) -> None:
        self.path = path
        self.spec = Spec.from_dict(metadata["spec"])
        self.fingerprint: str = metadata["fingerprint"]
        self.has_masks: bool = metadata["has_masks"]
        self.has_times: bool = metadata.get("has_times", False)
        self.source: dict[str, Any] = metadata["source"]
        self.warnings: list[str] = metadata["warnings"]
        self.skipped: list[str] = metadata["skipped"]
        self._episodes = metadata["episodes"]
        self._folder = path.absolute()
        self._verified: set[str] = set()
        sizes = {name: geometry.size for name, geometry in self.spec.cameras.items()}
        self._layout = Layout(sizes, self.spec.action_width, self.spec.joint_count, self.has_times, self.has_masks)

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

        Where the data set has them, a batch also holds `"joints"`, float32 [B,length,J], and `"times"`, float64
        [B,length]. With several cameras, `"cameras"` has each one's frames by name. With joints, `"origin"`, int64
        [B,2], has a number for each window's episode and the index of its first frame, by which `fit` finds whole
        episodes again.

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
            raise OatError(f"{self.path} has no {split} episodes; convert three or more, with a share for each split")
        if max(lengths) < length:
            raise OatError(
                f"every {split} episode of {self.path} is shorter than the window of {length} frames (the longest has "
                f"{max(lengths)}); use a shorter window" + (" or a smaller --stride" if self.spec.stride > 1 else "")
            )
        from oat_data.windows import windows

        names = SPLITS if split == "all" else [split]
        for name in set(names) - self._verified:
            self._verify(name)
        shards = [shard for name in names for shard in self._shards(name)]
        shuffle = split == "train" if shuffle is None else shuffle
        order = seed if shuffle else None
        layout = dataclasses.replace(self._layout, has_masks=masks)
        batches = windows(shards, lengths, layout, length, hop, batch_size, order, drop_remainder)
        batches.cut_from = self, split  # where `fit` finds the whole episodes that it calibrates on
        return batches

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

    def _verify(self, split: str) -> None:
        """TensorFlow would meet damage in the middle of training, and not say in which file."""
        found = 0
        for shard in self._shards(split):
            with shard.open("rb") as file, self._advising():
                while file.peek(1):
                    records.locate(file)
                    found += 1
        if found != len(self.lengths(split)):
            raise OatError(f"{self.path} has other {split} episodes than it lists; copy or convert it again")
        self._verified.add(split)

    @contextlib.contextmanager
    def _advising(self) -> Iterator[None]:
        try:
            yield
        except OatError as error:
            raise OatError(f"{self.path}: {error}; copy or convert it again") from None

    def _records(self, split: str) -> Generator[bytes, None, None]:
        for shard in self._shards(split):
            with shard.open("rb") as file, self._advising():
                yield from records.read(file)
        raise OatError(f"{self.path} has fewer {split} episodes than it lists; copy or convert it again")

    def _read(self, splits: list[str]) -> Iterator[Episode]:
        with contextlib.ExitStack() as stack:
            streams = {split: stack.enter_context(contextlib.closing(self._records(split))) for split in set(splits)}
            for split in splits:
                yield self._layout.episode(next(streams[split]))


def load(path: str | os.PathLike[str]) -> Dataset:
    """Open a folder that `oat convert` or `oat simulate` wrote."""
    path = Path(path)
    if not path.exists():
        raise OatError(f"{path} does not exist; `oat convert` and `oat simulate` write data sets")
    if not is_dataset(path):
        raise OatError(f"{path} is not an OAT data set; if it is a recording, run `oat convert` on it first")
    try:
        metadata = json.loads((path / METADATA).read_bytes())
        if metadata["oat_format"] <= FORMAT:
            return Dataset(path, metadata)
    except (FileNotFoundError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise OatError(
            f"{path} is a damaged data set: its {METADATA} is missing, cut short or altered "
            f"({type(error).__name__}: {error}); copy or convert it again"
        ) from None
    raise OatError(f"{path} has format {metadata['oat_format']} and this release reads up to {FORMAT}; upgrade OAT")


def is_dataset(path: Path) -> bool:
    """Whole or damaged. Its metadata or TFDS's description of it may each give it away."""
    for name, mark in ((METADATA, b'"oat_format"'), ("dataset_info.json", b'"oat_episodes"')):
        if (path / name).is_file() and mark in (path / name).read_bytes():
            return True
    return False
