"""Gathers the facts and the warnings, and works out the `oat convert` command."""

import contextlib
import dataclasses
import itertools
import os
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from oat_data import keys, readers
from oat_data.inspection import sheet, timing
from oat_data.options import Options
from oat_data.pixels import PixelFormat
from oat_data.prepare import prepare
from oat_data.recipe import Recipe, make_recipe
from oat_data.source import Entry, NotDownloaded, listing
from oat_data.survey import Survey, fault, survey
from oat_runtime.errors import OatError
from oat_runtime.spec import Geometry

_FRAMES = 150  # looked at in an episode
_SHEET_ROWS = 12


@dataclasses.dataclass
class Report:
    """Of `episodes`, only `sampled` were opened: the ranges and the warnings come from those.

    Attributes:
        cameras: for each, its stored `shape` and `dtype` and whether it is `blank`; or else its `fault`.
        signals: every key that `--action` could name.
        actions: the `name`, `low` and `high` of each dimension of the action that `command` would take.
        damaged: the episodes looked at that would stop the conversion.
        questions: what the source leaves open. `command` has one possible answer to each, for the user to check.
        refusal: why the source cannot be converted; `command` is then None.
    """

    source: str
    format: str
    episodes: int
    sampled: int
    fps: float | None
    cameras: dict[str, dict[str, Any]]
    signals: list[str]
    actions: list[dict[str, Any]] = dataclasses.field(default_factory=list)
    warnings: list[str] = dataclasses.field(default_factory=list)
    damaged: list[str] = dataclasses.field(default_factory=list)
    questions: list[str] = dataclasses.field(default_factory=list)
    refusal: str | None = None
    command: str | None = None


def inspect(
    path: str | os.PathLike[str], camera: str | None = None, action: Sequence[str] = ()
) -> tuple[Report, Image.Image | None]:
    """The report on a recording, and its contact sheet if it has a camera."""
    source = readers.open_source(Path(path))
    entries = list(source.entries)
    found = survey(source, entries)
    cameras = {key: _camera(found, key) for key in found.cameras}
    report = Report(
        str(path), source.format, len(entries), len(found.entries), found.streams[0].fps, cameras, found.signals
    )
    report.warnings += [*source.warnings, *(f"the camera {key} is blank" for key in found.clips if found.is_blank(key))]
    options = Options(camera=camera, action=tuple(action))
    if camera is not None:  # a key that the user got wrong is an error, not a finding
        keys.choose_camera(found, camera)
    if action:
        keys.choose_actions(found, action)
    rows: list[tuple[str, np.ndarray]] = []
    try:
        recipe, options = _settle(found, options, report)
    except OatError as error:
        report.refusal, chosen = str(error), None
    else:
        rows, chosen = _study(found, recipe, report), recipe.camera
        report.command = _command(Path(path), options, recipe) + (" --skip-bad" if report.damaged else "")
        if report.damaged:
            report.questions.append("some episodes cannot be converted: mend them, or leave them out with --skip-bad")
    others = [row for key in found.clips if key != chosen for row in itertools.islice(_rows(found, key), 1)]
    rows = [*rows[:1], *others, *rows[1:]][: max(_SHEET_ROWS, len(cameras))]
    return report, sheet.contact_sheet(rows) if rows else None


def _camera(found: Survey, key: str) -> dict[str, Any]:
    if key not in found.clips:
        return {"fault": found.faults[key]}
    frame = found.typical_clips(key)[0][0]
    return {"shape": list(frame.shape), "dtype": str(frame.dtype), "blank": found.is_blank(key)}


def _settle(found: Survey, options: Options, report: Report) -> tuple[Recipe, Options]:
    """Takes the suggested answer to each doubt."""
    try:
        return make_recipe(found, options), options
    except keys.Doubt as doubt:
        report.questions += doubt.questions
        options = dataclasses.replace(options, **doubt.answers)
        return make_recipe(found, options), options


def _study(found: Survey, recipe: Recipe, report: Report) -> list[tuple[str, np.ndarray]]:
    """Adds the actions' ranges and the warnings to the report, and returns the chosen camera's rows of the sheet."""
    report.warnings += recipe.warnings
    rows, samples = [], []
    for entry in found.entries:
        with contextlib.suppress(Exception):  # the trial below says why
            with entry.open() as streams:
                actions, names = keys.read_actions(streams, recipe.action_keys)
            frames = _thumbnails(entry, recipe.camera, recipe.pixels, recipe.follow_colour_order)
            rows.append((f"{recipe.camera}, {entry.name}", frames))
            if names == recipe.action_names:
                samples.append((timing.motion(frames), actions))
                if len(frames) == _FRAMES and len(samples) > 1:  # of long episodes, one trial is enough
                    continue
        try:
            prepare(entry, recipe)
        except Exception as error:  # each format's library has its own exceptions
            report.warnings.append(fault(entry, error))
            report.damaged += [] if isinstance(error, NotDownloaded) else [entry.name]
    if samples:
        # The last row is never used, and may be padding.
        values = np.concatenate([actions[: max(len(actions) - 1, 1)] for _, actions in samples])
        report.actions = [_range(name, column) for name, column in zip(recipe.action_names, values.T, strict=True)]
        report.warnings += _action_warnings(values, recipe.action_names)
        report.warnings += _timing_warnings(samples, recipe)
    return rows


def _range(name: str, column: np.ndarray) -> dict[str, Any]:
    finite = column[np.isfinite(column)].tolist()
    return {"name": name, "low": min(finite, default=None), "high": max(finite, default=None)}


def _action_warnings(values: np.ndarray, names: Sequence[str]) -> Iterator[str]:
    if broken := list(itertools.compress(names, ~np.isfinite(values).all(0))):
        yield f"actions that are not finite: {listing(broken)}"
    if constant := list(itertools.compress(names, (values == values[:1]).all(0))):
        yield f"actions that are constant in the episodes looked at: {listing(constant)}"


def _timing_warnings(samples: Sequence[tuple[np.ndarray, np.ndarray]], recipe: Recipe) -> Iterator[str]:
    offset = timing.likely_offset(samples, recipe.action_offset) if recipe.actions_per_frame == 1 else None
    if offset is not None and offset > recipe.action_offset:
        yield (
            f"the picture moves {offset - recipe.action_offset} step(s) before the action that should cause it: "
            f"the actions are probably offset; pass --action-offset {offset}"
        )
    elif offset is not None:
        yield (
            f"the picture moves {recipe.action_offset - offset} step(s) after the action. If that is the robot's own "
            f"delay, leave it; if the recording is offset, pass --action-offset {offset}"
        )


def _rows(found: Survey, camera: str) -> Iterator[tuple[str, np.ndarray]]:
    for entry in found.entries:
        try:
            yield f"{camera}, {entry.name}", _thumbnails(entry, camera, PixelFormat.of(found.typical_clips(camera)))
        except Exception:  # such as a depth map: it is listed among the cameras, with no picture
            continue


def _thumbnails(entry: Entry, camera: str, pixels: PixelFormat, follow_colour_order: bool = True) -> np.ndarray:
    geometry = Geometry(pixels.size, (0, 0, *pixels.size), sheet.thumbnail_size(*pixels.size))
    with entry.open() as streams:
        if follow_colour_order:
            # Where the format leaves the order open, the sheet shows what the suggested --bgr would give.
            pixels = dataclasses.replace(pixels, bgr=streams.bgr.get(camera, False) is not False)
        frames = itertools.islice(streams.cameras[camera](), _FRAMES)
        return np.stack([geometry.prepare_frame(pixels.to_rgb(np.asarray(frame))) for frame in frames])


def _command(path: Path, options: Options, recipe: Recipe) -> str:
    name = path.resolve().name.partition(".")[0] or "recording"
    out = Path(f"{name}-oat")
    if out.resolve().is_relative_to(path.resolve()):
        out = path.resolve().parent / out
    words = ["oat", "convert", _positional(path), "--out", _positional(out)]
    words += ["--size", "x".join(map(str, recipe.geometry.size))]
    words += ["--camera", recipe.camera] if options.camera else []
    words += ["--action", *options.action] if options.action else []
    words += ["--actions-per-frame", str(options.actions_per_frame)] if options.actions_per_frame else []
    words += [] if options.bgr is None else ["--bgr" if options.bgr else "--rgb"]
    return shlex.join(words)


def _positional(path: Path) -> str:
    return f"./{path}" if str(path).startswith("-") else str(path)
