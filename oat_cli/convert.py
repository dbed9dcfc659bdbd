"""`oat convert`."""

import dataclasses
import json
import logging
import shlex
from pathlib import Path
from typing import Annotated

import tyro

from oat_runtime.errors import OatError

Keys = Annotated[tyro.conf.UseAppendAction[list[list[str]]], tyro.conf.arg(metavar="KEY [KEY ...]")]
Source = Annotated[tyro.conf.Positional[Path | None], tyro.conf.arg(metavar="SOURCE")]
Repeated = tyro.conf.UseAppendAction[list[str]]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Arguments:
    """Turn a recording into a data set. `oat inspect SOURCE` shows what it holds and which flags it needs."""

    source: Source = None
    """A ROS bag, a LeRobot, RLDS, Sketchy, HDF5, Zarr or NPZ recording, or videos or images beside files of actions."""
    out: Path
    """The folder to write."""
    size: Annotated[Repeated, tyro.conf.arg(metavar="HxW")] = dataclasses.field(default_factory=list)
    """Of the stored frames: once, or once for each camera. By default the longer side is at most 64 pixels."""
    crop: Annotated[Repeated, tyro.conf.arg(metavar="TOP,LEFT,HEIGHT,WIDTH")] = dataclasses.field(default_factory=list)
    """In camera pixels, taken before resizing: once, or once for each camera."""
    camera: Keys = dataclasses.field(default_factory=list)
    """Which camera or cameras, where there are several. The first one's frames are the steps."""
    action: Keys = dataclasses.field(default_factory=list)
    """The keys, columns or topics that are joined, in this order, into an action."""
    joints: Keys = dataclasses.field(default_factory=list)
    """Those that are joined into the robot's measured state. Without this, none is stored."""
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
    action_from_joints: bool = False
    """Make the next frame's joints the action, where none was recorded."""
    cut_pauses: Annotated[float | None, tyro.conf.arg(metavar="SECONDS")] = None
    """Cut a long recording into episodes wherever the robot rests for this long."""
    max_gap: Annotated[float, tyro.conf.arg(metavar="SECONDS")] = 0.0
    """A stream may be silent for this long without cutting the episode, whatever its rate."""
    keep_frozen: bool = False
    """Take the frames of a camera that seems frozen as they are."""
    ignore_stamps: bool = False
    """Pair the streams by counting, for a source whose time stamps are wrong."""
    split: Annotated[str | None, tyro.conf.arg(metavar="TRAIN,VALIDATION,TEST")] = None
    """Shares that are dealt exactly, such as 80,10,10. By default about 70,20,10, by the episodes' names."""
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
    source, cameras = source_and_cameras(arguments.source, arguments.camera)
    last = slice(None) if len(cameras) > 1 else slice(-1, None)  # for one camera, a repeated flag overrides
    dataset = oat_data.convert(
        source,
        arguments.out,
        arguments.size[last],
        crop=arguments.crop[last],
        camera=cameras,
        joints=[key for keys in arguments.joints for key in keys],
        action=[key for keys in arguments.action for key in keys],
        stride=arguments.stride,
        combine=arguments.combine,
        action_offset=arguments.action_offset,
        actions_per_frame=arguments.actions_per_frame,
        bgr=arguments.bgr if arguments.bgr or arguments.rgb else None,
        pixel_range=arguments.pixel_range,
        step_seconds=arguments.step_seconds,
        action_from_joints=arguments.action_from_joints,
        cut_pauses=arguments.cut_pauses,
        max_gap=arguments.max_gap,
        keep_frozen=arguments.keep_frozen,
        ignore_stamps=arguments.ignore_stamps,
        split=arguments.split,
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
    cameras = dataset.source["cameras"]
    print(f"camera {', '.join(cameras)}; {spec.action_width} action values: {listing(spec.action_names, 8)}")
    if spec.joints:
        print(f"{spec.joint_count} joints: {listing(spec.joint_names, 8)}")


def source_and_cameras(source: Path | None, groups: list[list[str]]) -> tuple[Path, list[str]]:
    """In `--camera front recording`, the flag's list swallows the source."""
    cameras = [key for keys in groups for key in keys]
    if source is not None:
        return source, cameras
    if len(cameras) < 2:
        raise OatError("name the recording, before the flags")
    return Path(cameras[-1]), cameras[:-1]
