"""Decodes the episodes on Apache Beam. Every worker must see the source and the output's folder at the same paths."""

import dataclasses
import json
from collections.abc import Generator, Iterable, Sequence
from pathlib import Path
from typing import Any

from oat_data.source import Entry
from oat_data.staging import Stage, Staged
from oat_runtime.errors import OatError

try:
    import apache_beam as beam
    from apache_beam.options.pipeline_options import PipelineOptions
except ImportError:
    raise OatError("running on Beam needs Apache Beam: install OAT with its extra, `pip install '.[beam]'`") from None


def pipeline_options(flags: Sequence[str]) -> PipelineOptions:
    return PipelineOptions(list(flags))


def stage_on_beam(stage: Stage, entries: Iterable[Entry], config: Any) -> Generator[Staged, None, None]:
    """As `stage_locally`. `config` is TFDS's `DownloadConfig`, which carries the runner and its options."""
    numbered = list(enumerate(entries))
    options = config.beam_options or pipeline_options([])
    # Beam's own default would download a runner.
    runner = config.beam_runner or options.get_all_options()["runner"] or "FnApiRunner"
    try:
        pipeline = beam.Pipeline(runner, options)
    except ValueError as error:
        raise OatError(f"Beam refuses its options: {' '.join(str(error).split())}") from None
    with pipeline:
        pipeline | beam.Create(numbered, reshuffle=True) | "Decode" >> beam.Map(_put, stage)
    for index, _ in numbered:
        yield Staged(**json.loads(_receipt(stage, index).read_bytes()))


def _put(numbered: tuple[int, Entry], stage: Stage) -> None:
    index, entry = numbered
    _receipt(stage, index).write_text(json.dumps(dataclasses.asdict(stage.put(index, entry))))


def _receipt(stage: Stage, index: int) -> Path:
    return Path(stage.folder, f"{index}.json")
