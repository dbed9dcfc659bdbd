"""`convert`: a recording in, a data set out."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from oat_data import output
from oat_data.dataset import Dataset, load
from oat_data.episode import Episode
from oat_data.options import Options
from oat_runtime.errors import OatError


def convert(
    source: str | os.PathLike[str] | Iterable[Episode],
    out: str | os.PathLike[str],
    size: tuple[int, int] | str | None = None,
    *,
    crop: tuple[int, int, int, int] | str | None = None,
    camera: str | None = None,
    action: str | Sequence[str] = (),
    stride: int = 1,
    combine: str | Sequence[str] = (),
    action_offset: int | None = None,
    actions_per_frame: int | None = None,
    bgr: bool | None = None,
    pixel_range: tuple[float, float] | str | None = None,
    step_seconds: float | None = None,
    fill_chunks: bool = False,
    skip_bad: bool = False,
    overwrite: bool = False,
    workers: int | None = None,
    beam_options: Sequence[str] | None = None,
) -> Dataset:
    """Run the TFDS builder on a recording or on an iterable of `Episode`, and open what it wrote.

    Warnings go to the logger "oat_data" and are kept in `Dataset.warnings`.

    Args:
        source: a file or folder in one of the formats of docs/data.md, or episodes.
        out: the folder to write.
        size: (height, width) of the stored frames. By default the longer side is at most 64 pixels.
        crop: (top, left, height, width) in camera pixels, taken before resizing.
        camera: which camera, where several are plausible.
        action: the keys whose values are joined, in this order, into an action.
        stride: camera frames to a model step.
        combine: how a step's actions become one: "last" (the default), "sum" or "mean", for all dimensions or each.
        action_offset: row `t + action_offset` of the actions leads from frame `t` to the next.
        actions_per_frame: for a source whose actions have a higher rate than its camera.
        bgr: whether the source's frames have blue first. By default, what the source declares.
        pixel_range: the values of black and white, for frames that are not uint8.
        step_seconds: how long a model step lasts, where the source does not say or is wrong.
        fill_chunks: read a chunk that a Zarr array lacks as its fill value, not as a failed download.
        skip_bad: leave damaged episodes out and list them, instead of stopping at the first.
        overwrite: replace a data set at `out`.
        workers: episodes decoded at once. By default, one for each core.
        beam_options: run on Apache Beam, with these pipeline options, such as `["--runner=FnApiRunner"]`.
    """
    from oat_data.job import Job  # here, so that reading a data set does not import the readers' libraries

    options = Options(
        size=size,  # type: ignore[arg-type]
        crop=crop,  # type: ignore[arg-type]
        camera=camera,
        action=action,  # type: ignore[arg-type]
        stride=stride,
        combine=combine,  # type: ignore[arg-type]
        action_offset=action_offset,
        actions_per_frame=actions_per_frame,
        bgr=bgr,
        pixel_range=pixel_range,  # type: ignore[arg-type]
        step_seconds=step_seconds,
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

    config = tfds.download.DownloadConfig(try_download_gcs=False)
    if beam_options is not None:
        from oat_data.beam import pipeline_options

        config.beam_options = pipeline_options(beam_options)
    target = Path(out).resolve()
    with output.workshop(target) as scratch:
        builder = OatEpisodes(job=job, workers=workers, data_dir=scratch)
        builder.download_and_prepare(download_config=config)
        output.publish(Path(builder.data_dir), target, scratch, overwrite)
    return load(out)
