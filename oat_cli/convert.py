"""`oat convert`."""

import dataclasses
import json
import logging
import shlex
from pathlib import Path
from typing import Annotated

import tyro

from oat_runtime.errors import OatError


@dataclasses.dataclass(frozen=True)
class Arguments:
    """Turn a recording into a data set. `oat inspect SOURCE` shows what it holds and which flags it needs."""

    source: tyro.conf.Positional[Path]
    """A LeRobot, RLDS, Sketchy, HDF5, Zarr or NPZ recording, or videos or images beside files of actions."""
    out: Path
    """The folder to write."""
    size: Annotated[str | None, tyro.conf.arg(metavar="HxW")] = None
    """Of the stored frames. By default the longer side is at most 64 pixels."""
    crop: Annotated[str | None, tyro.conf.arg(metavar="TOP,LEFT,HEIGHT,WIDTH")] = None
    """In camera pixels, taken before resizing."""
    camera: Annotated[str | None, tyro.conf.arg(metavar="KEY")] = None
    """Which camera, where there are several."""
    action: Annotated[tyro.conf.UseAppendAction[list[list[str]]], tyro.conf.arg(metavar="KEY [KEY ...]")] = (
        dataclasses.field(default_factory=list)
    )
    """The keys or columns that are joined, in this order, into an action."""
    stride: int = 1
    """Camera frames to a model step."""
    combine: Annotated[tuple[str, ...], tyro.conf.arg(metavar="RULE [RULE ...]")] = ()
    """How a step's actions become one: last (the default), sum or mean; one rule, or one for each dimension."""
    action_offset: Annotated[int | None, tyro.conf.arg(metavar="N")] = None
    """Row t+N of the actions leads from frame t to the next: 1 if each row is the action that led to its frame."""
    actions_per_frame: Annotated[int | None, tyro.conf.arg(metavar="N")] = None
    """For actions recorded at N times the camera's rate."""
    bgr: bool = False
    """The source's frames have blue first."""
    rgb: bool = False
    """The source's frames have red first, whatever it declares."""
    pixel_range: Annotated[str | None, tyro.conf.arg(metavar="LOW,HIGH")] = None
    """The values of black and white, for frames that are not uint8."""
    step_seconds: Annotated[float | None, tyro.conf.arg(metavar="SECONDS")] = None
    """How long a model step lasts, where the source does not say."""
    fill_chunks: bool = False
    """Read a chunk that a Zarr array lacks as its fill value, not as a failed download."""
    skip_bad: bool = False
    """Leave damaged episodes out and list them, instead of stopping at the first."""
    overwrite: bool = False
    """Replace a data set at --out."""
    workers: Annotated[int | None, tyro.conf.arg(metavar="N")] = None
    """Episodes decoded at once. By default, one for each core."""
    beam_options: Annotated[str | None, tyro.conf.arg(metavar="OPTIONS")] = None
    """Run on Apache Beam, as in --beam-options="--runner=FnApiRunner --direct_num_workers=4"."""
    json: bool = False
    """Print the summary as JSON."""


def run(arguments: Arguments) -> None:
    import oat_data
    from oat_data.source import listing
    from oat_data.splits import SPLITS

    logging.basicConfig(format="%(message)s")  # or TFDS would, with a prefix on each warning
    if arguments.bgr and arguments.rgb:
        raise OatError("pass --bgr or --rgb, not both")
    dataset = oat_data.convert(
        arguments.source,
        arguments.out,
        arguments.size,
        crop=arguments.crop,
        camera=arguments.camera,
        action=[key for keys in arguments.action for key in keys],
        stride=arguments.stride,
        combine=arguments.combine,
        action_offset=arguments.action_offset,
        actions_per_frame=arguments.actions_per_frame,
        bgr=arguments.bgr if arguments.bgr or arguments.rgb else None,
        pixel_range=arguments.pixel_range,
        step_seconds=arguments.step_seconds,
        fill_chunks=arguments.fill_chunks,
        skip_bad=arguments.skip_bad,
        overwrite=arguments.overwrite,
        workers=arguments.workers,
        beam_options=None if arguments.beam_options is None else shlex.split(arguments.beam_options),
    )
    spec, frames = dataset.spec, sum(dataset.lengths())
    episodes = {split: len(dataset.lengths(split)) for split in SPLITS}
    if arguments.json:
        summary = {"path": str(dataset.path), "episodes": episodes, "frames": frames, "spec": spec.to_dict()}
        print(
            json.dumps(summary | {"source": dataset.source, "skipped": dataset.skipped, "warnings": dataset.warnings})
        )
        return
    shares = ", ".join(f"{count} {split}" for split, count in episodes.items())
    height, width = spec.size
    print(f"{dataset.path}: {sum(episodes.values())} episodes ({shares}), {frames} frames of {height}x{width}")
    print(f"camera {dataset.source['camera']}; {spec.action_width} action values: {listing(spec.action_names, 8)}")
