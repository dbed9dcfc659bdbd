"""`convert`: a recording in, a data set out."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from oat_data.conversion.options import Options
from oat_data.conversion.store import output
from oat_data.dataset import Dataset, load
from oat_data.episode import Episode
from oat_runtime.errors import OatError
from oat_runtime.publishing import new_folder, scratch_beside


def convert(
    source: str | os.PathLike[str] | Iterable[Episode],
    out: str | os.PathLike[str],
    size: tuple[int, int] | str | Sequence[tuple[int, int] | str] | None = None,
    *,
    crop: tuple[int, int, int, int] | str | Sequence[tuple[int, int, int, int] | str] | None = None,
    camera: str | Sequence[str] | None = None,
    joints: str | Sequence[str] = (),
    action: str | Sequence[str] = (),
    stride: int = 1,
    combine: str | Sequence[str] = (),
    action_offset: int | None = None,
    actions_per_frame: int | None = None,
    bgr: bool | None = None,
    pixel_range: tuple[float, float] | str | None = None,
    step_seconds: float | None = None,
    action_from_joints: bool = False,
    cut_pauses: float | None = None,
    max_gap: float = 0.0,
    keep_frozen: bool = False,
    ignore_stamps: bool = False,
    split: tuple[float, float, float] | str | None = None,
    fill_chunks: bool = False,
    skip_bad: bool = False,
    overwrite: bool = False,
    workers: int | None = None,
    beam_options: Sequence[str] | None = None,
) -> Dataset:
    """Run the TFDS builder on a recording or on an iterable of `Episode`, and open what it wrote.

    Warnings go to the logger "oat_data" and are kept in `Dataset.warnings`.

    Args:
        source: a file or folder in one of the formats of docs/formats.md, or episodes.
        out: the folder to write.
        size: (height, width) of the stored frames, or a list with one for each camera. By default the longer side is
            at most 64 pixels.
        crop: (top, left, height, width) in camera pixels, taken before resizing; or one for each camera.
        camera: which camera or cameras, where several are plausible. The first one's frames are the steps.
        joints: the keys whose values are joined, in this order, into the robot's measured state. Episodes bring theirs.
        action: the keys whose values are joined, in this order, into an action.
        stride: camera frames to a model step.
        combine: how a step's actions become one: "last" (the default), "sum" or "mean", for all dimensions or each.
        action_offset: row `t + action_offset` of the actions leads from frame `t` to the next.
        actions_per_frame: for a source whose actions have a higher rate than its camera.
        bgr: whether the source's frames have blue first. By default, what the source declares.
        pixel_range: the values of black and white, for frames that are not uint8.
        step_seconds: how long a model step lasts, where the source does not say or is wrong.
        action_from_joints: make the next frame's joints the action, where none was recorded.
        cut_pauses: cut a long recording into episodes wherever the robot rests for this many seconds.
        max_gap: seconds without a sample that do not cut an episode, whatever the stream's rate.
        keep_frozen: take the frames of a camera that seems frozen as they are.
        ignore_stamps: pair the streams by counting, for a source whose time stamps are wrong.
        split: the shares of train, validation and test, dealt exactly. By default about 7:2:1, by the episodes' names.
        fill_chunks: read a chunk that a Zarr array lacks as its fill value, not as a failed download.
        skip_bad: leave damaged episodes out and list them, instead of stopping at the first.
        overwrite: replace a data set at `out`.
        workers: episodes decoded at once. By default, one for each core.
        beam_options: run on Apache Beam, with these pipeline options, such as `["--runner=FnApiRunner"]`.
    """
    from oat_data.conversion.job import Job  # here, so that reading a data set does not import the readers' libraries

    options = Options(
        size=size,  # type: ignore[arg-type]
        crop=crop,  # type: ignore[arg-type]
        camera=camera,  # type: ignore[arg-type]
        joints=joints,  # type: ignore[arg-type]
        action=action,  # type: ignore[arg-type]
        stride=stride,
        combine=combine,  # type: ignore[arg-type]
        action_offset=action_offset,
        actions_per_frame=actions_per_frame,
        bgr=bgr,
        pixel_range=pixel_range,  # type: ignore[arg-type]
        step_seconds=step_seconds,
        action_from_joints=action_from_joints,
        cut_pauses=cut_pauses,
        max_gap=max_gap,
        keep_frozen=keep_frozen,
        ignore_stamps=ignore_stamps,
        split=split,  # type: ignore[arg-type]
        fill_chunks=fill_chunks,
        skip_bad=skip_bad,
    )
    if workers is not None and workers < 1:
        raise OatError(f"--workers must be at least 1, not {workers}")
    if isinstance(source, str | os.PathLike) and Path(source).exists():
        output.check_apart(Path(out), Path(source))
    output.check_free(Path(out), overwrite)
    if beam_options is not None and not isinstance(source, str | os.PathLike):
        raise OatError("Beam's workers read the source themselves, so it must be a path, not episodes")
    job = Job(source, options)

    import tensorflow_datasets as tfds

    from oat_data.builder import OatEpisodes
    from oat_data.conversion.decode.beam import pipeline_options

    config = tfds.download.DownloadConfig(try_download_gcs=False)
    if beam_options is not None:
        config.beam_options = pipeline_options(beam_options)
    with new_folder(out, lambda: output.check_free(Path(out), overwrite)) as folder, scratch_beside(out) as scratch:
        builder = OatEpisodes(job=job, workers=workers, data_dir=scratch)
        builder.download_and_prepare(download_config=config)
        for file in Path(builder.data_dir).iterdir():
            file.rename(folder / file.name)
    return load(out)
