"""Decodes the episodes on Apache Beam. Every worker must see the source and the output's folder at the same paths."""

import dataclasses
import json
from collections.abc import Generator, Iterable, Sequence
from pathlib import Path
from typing import Any

from oat_data.conversion.decode.staging import Outcome, Scratch, Staged
from oat_data.source import Entry
from oat_runtime.errors import OatError


def pipeline_options(flags: Sequence[str]) -> Any:
    return _beam().options.pipeline_options.PipelineOptions(list(flags))


def stage_on_beam(scratch: Scratch, entries: Iterable[Entry], config: Any) -> Generator[Outcome, None, None]:
    """As `stage_locally`. `config` is TFDS's `DownloadConfig`, which carries the runner and its options."""
    beam, numbered = _beam(), list(enumerate(entries))
    options = config.beam_options or pipeline_options([])
    # Beam's own default would download a runner.
    runner = config.beam_runner or options.get_all_options()["runner"] or "FnApiRunner"
    try:
        pipeline = beam.Pipeline(runner, options)
    except ValueError as error:
        raise OatError(f"Beam refuses its options: {' '.join(str(error).split())}") from None
    with pipeline:
        pipeline | beam.Create(numbered, reshuffle=True) | "Decode" >> beam.Map(_put, scratch)
    for index, _ in numbered:
        fields = json.loads(_receipt(scratch, index).read_bytes())
        yield Outcome(**fields | {"episodes": [Staged(**staged) for staged in fields["episodes"]]})


def _beam() -> Any:
    try:
        import apache_beam
    except ImportError:
        raise OatError(
            "running on Beam needs Apache Beam: install OAT with its extra, `pip install '.[beam]'`"
        ) from None
    return apache_beam


def _put(numbered: tuple[int, Entry], scratch: Scratch) -> None:
    index, entry = numbered
    _receipt(scratch, index).write_text(json.dumps(dataclasses.asdict(scratch.put(index, entry))))


def _receipt(scratch: Scratch, index: int) -> Path:
    return Path(scratch.folder, f"{index}.json")
