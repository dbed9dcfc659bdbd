"""The TFDS builder behind `oat convert`, which `tfds build` runs too. One example is one episode."""

import dataclasses
import functools
import hashlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow_datasets as tfds

from oat_data import records
from oat_data.conversion.decode.beam import stage_on_beam
from oat_data.conversion.decode.staging import Scratch, Staged, stage_locally
from oat_data.conversion.job import Job
from oat_data.conversion.options import Options
from oat_data.dataset import FORMAT
from oat_data.readers.files import visible_files
from oat_data.splits import SPLITS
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
            build = (FORMAT, Options(**self.options), files)
            self.name += "_" + hashlib.sha256(repr(build).encode()).hexdigest()[:8]


class OatEpisodes(tfds.core.ShardBasedBuilder):
    """Writes shard by shard. TFDS's other kind of builder would hold up to a gigabyte, to shuffle it.

    `_info`, `_download_and_prepare` and `_shard_iterators_per_split` are what TFDS has a builder implement.
    """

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
        features = {"name": tfds.features.Text()}
        # Raw bytes: at these sizes, decoding a PNG for each frame would be most of the input pipeline's work.
        for key, (dtype, shape) in self._job.recipe.layout.features.items():
            features[key] = tfds.features.Tensor(shape=(None, *shape), dtype=dtype, encoding="bytes")
        return _LocalInfo(
            builder=self,
            description="Robot episodes for OAT. actions[t] leads from frames[t] to frames[t + 1].",
            features=tfds.features.FeaturesDict(features),
            metadata=tfds.core.MetadataDict(),
            disable_shuffling=True,
        )

    def _download_and_prepare(self, dl_manager: Any, download_config: Any = None) -> None:
        folder = self.data_path / "staged"
        folder.mkdir()
        self._scratch = Scratch(os.fspath(folder), self._job.recipe)
        if download_config.beam_options or download_config.beam_runner:
            outcomes = stage_on_beam(self._scratch, self._job.source.entries, download_config)
        else:
            outcomes = stage_locally(self._scratch, self._job.source.entries, self._workers)
        ready = self._job.gather(outcomes)
        self.info.metadata.update(self._job.describe(self._scratch, ready))
        dealt = list(zip(ready, self.info.metadata["episodes"]["splits"], strict=True))
        members = {split: [staged for staged, its in dealt if its == split] for split in SPLITS}
        self._shards = {split: list(self._in_shards(episodes)) for split, episodes in members.items() if episodes}
        if self.info.file_format == tfds.core.FileFormat.TFRECORD:
            self.info.set_splits(tfds.core.SplitDict([self._copy_records(split) for split in self._shards]))
        else:  # never on Beam, where TFDS 4.9.10 would list the lengths of over ten shards out of order
            super()._download_and_prepare(dl_manager, tfds.download.DownloadConfig())
        folder.rmtree()

    def _shard_iterators_per_split(self, dl_manager: Any) -> dict[str, list[Any]]:
        return {split: [functools.partial(self._examples, s) for s in shards] for split, shards in self._shards.items()}

    # TFDS prints these to standard output, where `--json` must be alone. It has no switch for them, and redirecting
    # the stream would also silence a caller's generator of episodes.
    def _log_download_bytes(self) -> None: ...

    def _log_download_done(self) -> None: ...

    def _in_shards(self, episodes: Sequence[Staged]) -> Iterator[list[Staged]]:
        frame_bytes = sum(3 * height * width for height, width in self._job.recipe.layout.sizes.values())
        shard, size = [], 0
        for staged in episodes:
            shard.append(staged)
            size += staged.length * frame_bytes
            if size >= SHARD_BYTES or staged is episodes[-1]:
                yield shard
                shard, size = [], 0

    def _copy_records(self, split: str) -> tfds.core.SplitInfo:
        """The staged records are final. Encoding them again through TFDS would take six times an episode's memory."""
        shards, size = self._shards[split], 0
        template = tfds.core.ShardedFileTemplate(
            data_dir=self.data_path, dataset_name=self.name, split=split, filetype_suffix="tfrecord"
        )
        for path, shard in zip(template.sharded_filepaths(len(shards)), shards, strict=True):
            with path.open("wb") as file:
                records.write(file, map(self._scratch.take, shard))
            size += path.stat().length
        return tfds.core.SplitInfo(split, list(map(len, shards)), size, template)

    def _examples(self, shard: Sequence[Staged]) -> Iterator[tuple[str, dict[str, str | np.ndarray]]]:
        layout = self._job.recipe.layout
        for staged in shard:
            yield staged.file, {"name": staged.name, **layout.arrays(layout.episode(self._scratch.take(staged)))}


class _LocalInfo(tfds.core.DatasetInfo):
    def initialize_from_bucket(self) -> None:
        """No cloud bucket describes a user's recording, and TFDS would leave a temporary folder behind."""
