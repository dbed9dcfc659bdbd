"""The TFDS builder behind `oat convert`, which `tfds build` runs too. One example is one episode."""

import dataclasses
import functools
import hashlib
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow_datasets as tfds
from tensorflow_datasets.core import dataset_builder, writer

from oat_data import records
from oat_data.job import Job
from oat_data.options import Options
from oat_data.readers.files import visible_files
from oat_data.splits import SPLITS
from oat_data.staging import Stage, Staged, stage_locally
from oat_runtime.errors import OatError

SHARD_BYTES = 32 << 20  # small, because shuffling the shards is the first step of shuffling the windows


@dataclasses.dataclass(eq=False)
class RecordingConfig(tfds.core.BuilderConfig):
    """For `tfds build --config`: the path of a recording, and the arguments of `oat_data.convert` as `options`."""

    name: str = "recording"
    source: str = ""
    options: dict[str, Any] = dataclasses.field(default_factory=dict)

    def __post_init__(self) -> None:
        # TFDS silently reuses a build of the same name, so the name must change with the options and the files.
        if self.source:
            files = [
                (str(path), path.stat().st_size, path.stat().st_mtime_ns) for path in visible_files(Path(self.source))
            ]
            self.name += "_" + hashlib.sha256(repr((Options(**self.options), files)).encode()).hexdigest()[:8]


class OatEpisodes(dataset_builder.ShardBasedBuilder):
    """Writes shard by shard. TFDS's other kind of builder would hold up to a gigabyte, to shuffle it."""

    VERSION = tfds.core.Version("1.0.0")
    BUILDER_CONFIGS = (RecordingConfig(),)

    def __init__(self, *, job: Job | None = None, workers: int | None = None, **arguments: Any) -> None:
        config = arguments.get("config")
        if job is None and not getattr(config, "source", ""):
            raise OatError("""name the recording: --config '{"source": "pusht.zarr", "options": {"size": "48x48"}}'""")
        self._job = job or Job(config.source, Options(**config.options))  # type: ignore[union-attr]
        self._workers = workers
        super().__init__(**arguments)

    def _info(self) -> tfds.core.DatasetInfo:
        recipe = self._job.recipe
        # Raw bytes: at these sizes, decoding a PNG for each frame would be most of the input pipeline's work.
        raw = functools.partial(tfds.features.Tensor, encoding=tfds.features.Encoding.BYTES)
        features = {
            "name": tfds.features.Text(),
            "frames": raw(shape=(None, *recipe.geometry.size, 3), dtype=np.uint8),
            "actions": raw(shape=(None, len(recipe.action_names)), dtype=np.float32),
        }
        if recipe.has_masks:
            features["masks"] = raw(shape=(None, *recipe.geometry.size), dtype=np.uint8)
        return _LocalInfo(
            builder=self,
            description="Robot episodes for OAT. actions[t] leads from frames[t] to frames[t + 1].",
            features=tfds.features.FeaturesDict(features),
            metadata=tfds.core.MetadataDict(),
            disable_shuffling=True,
        )

    def _download_and_prepare(self, dl_manager: Any, download_config: Any = None) -> None:
        scratch = self.data_path / "staged"
        scratch.mkdir()
        self._stage = Stage(os.fspath(scratch), self._job.recipe)
        if download_config.beam_options or download_config.beam_runner:
            from oat_data.beam import stage_on_beam

            results = stage_on_beam(self._stage, self._job.source.entries, download_config)
        else:
            results = stage_locally(self._stage, self._job.source.entries, self._workers)
        self._ready = self._job.gather(results)
        self.info.metadata.update(self._job.describe(self._stage, self._ready))
        # Writing shards only copies bytes, and on Beam TFDS 4.9.10 would list the lengths of over ten out of order.
        super()._download_and_prepare(dl_manager, tfds.download.DownloadConfig())
        scratch.rmtree()

    def _log_download_bytes(self) -> None:
        """Nothing is downloaded, and TFDS would say otherwise on standard output."""

    def _log_download_done(self) -> None:
        """As above."""

    def _shard_iterators_per_split(self, dl_manager: Any) -> dict[str, list[Any]]:
        assigned = self.info.metadata["episodes"]["splits"]
        frame_bytes = 3 * int(np.prod(self._job.recipe.geometry.size))
        return {
            split: [
                functools.partial(_examples, self._stage, shard)
                for shard in _shards(
                    [s for s, its in zip(self._ready, assigned, strict=True) if its == split], frame_bytes
                )
            ]
            for split in SPLITS
            if split in assigned
        }

    def _example_writer(self) -> writer.ExampleWriter:
        if self.info.file_format != tfds.core.FileFormat.TFRECORD:
            return super()._example_writer()
        return _RecordWriter(self.info.file_format)


class _LocalInfo(tfds.core.DatasetInfo):
    def initialize_from_bucket(self) -> None:
        """No cloud bucket describes a user's recording, and TFDS would leave a temporary folder behind."""


class _RecordWriter(writer.ExampleWriter):
    def write(self, path: Any, examples: Iterable[tuple[Any, bytes]]) -> None:
        with tfds.core.Path(path).open("wb") as file:
            records.write(file, (record for _, record in examples))


def _shards(episodes: Sequence[Staged], frame_bytes: int) -> Iterator[list[Staged]]:
    shard, size = [], 0
    for staged in episodes:
        shard.append(staged)
        size += staged.length * frame_bytes
        if size >= SHARD_BYTES or staged is episodes[-1]:
            yield shard
            shard, size = [], 0


def _examples(stage: Stage, shard: Sequence[Staged]) -> Iterator[tuple[int, dict[str, Any]]]:
    keys = ("actions", "frames", "masks") if stage.recipe.has_masks else ("actions", "frames")
    for staged in shard:
        example = {"name": staged.name, **stage.get(staged, *keys)}
        yield staged.index, example
        example.clear()  # TFDS keeps every example of a shard, only to count them
        stage.discard(staged)
