"""Gathers the facts and the warnings, and works out the `oat convert` command."""

import contextlib
import dataclasses
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from PIL import Image

from oat_data import readers
from oat_data.conversion.clock.tolerances import Tolerances
from oat_data.conversion.clock.tracks import read_tracks
from oat_data.conversion.options import Options
from oat_data.conversion.settle import keys
from oat_data.conversion.settle.deciding import make_recipe
from oat_data.conversion.settle.survey import Survey, stream_rate, survey
from oat_data.inspection import glimpses, sheet
from oat_data.inspection.command import command
from oat_data.inspection.findings import Report
from oat_data.inspection.trial import Trial, try_out
from oat_data.source import Streams
from oat_runtime.errors import OatError

_STEPS_A_SECOND = 10  # faster than this, too little happens in a window for the model to learn from


def inspect(
    path: str | os.PathLike[str],
    camera: str | Sequence[str] | None = None,
    action: Sequence[str] = (),
    joints: Sequence[str] = (),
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
    with found.entries[0].open() as streams:
        _list_streams(streams, keys.plausible_joints(found), report)
    options = Options(camera=camera, action=tuple(action), joints=tuple(joints))  # type: ignore[arg-type]
    # A key that the user got wrong is an error, not a finding.
    chosen = keys.choose_cameras(found, options.camera) if options.camera else ()
    keys.choose_joints(found, options)
    if action:
        keys.choose_actions(found, action)
    try:
        trial = _best_trial(found, options)
    except OatError as error:
        report.refusal = str(error)
    else:
        chosen = tuple(trial.recipe.cameras)
        _conclude(Path(path), trial, report)
    rows = glimpses.take(found, chosen or list(found.clips)[:1])
    report.warnings += glimpses.darkness([row for row in rows if not found.is_blank(row.camera)])
    return report, sheet.contact_sheet(rows, chosen or [rows[0].camera]) if rows else None


def _camera(found: Survey, key: str) -> dict[str, Any]:
    if key not in found.clips:
        return {"fault": found.faults[key]}
    frame = found.typical_clips(key)[0][0]
    return {"shape": list(frame.shape), "dtype": str(frame.dtype), "blank": found.is_blank(key)}


def _list_streams(streams: Streams, joints: Sequence[str], report: Report) -> None:
    for key in joints:
        with contextlib.suppress(Exception):  # what cannot be read is no candidate
            report.joints[key] = list(read_tracks(streams, [key])[0].names)
    for key in streams.topics:
        with contextlib.suppress(Exception):
            rate, count = stream_rate(streams, key, Tolerances()), len(streams.stamps[key]().times)
            report.streams[key] = f"{streams.topics[key].type}, {count} messages" + (f", {rate:g} Hz" if rate else "")
    report.streams |= streams.unread


def _best_trial(found: Survey, options: Options) -> Trial:
    """With the likely joints, unless they are all that stands in the way."""
    if options.joints or not keys.likely_joints(found):
        return _trial(found, options)
    try:
        trial = _trial(found, dataclasses.replace(options, joints=keys.likely_joints(found)))
    except OatError as error:
        obstacle, damaged = str(error), len(found.entries) + 1
    else:
        if not trial.damaged:
            return trial
        obstacle, damaged = next(iter(trial.damaged.values())), len(trial.damaged)
    plain = _trial(found, options)
    if len(plain.damaged) >= damaged:
        return trial
    plain.warnings.append(f"the joints are left out of the command: {obstacle}")
    return plain


def _trial(found: Survey, options: Options) -> Trial:
    """Takes the suggested answer to each doubt."""
    questions: Sequence[str] = ()
    try:
        recipe = make_recipe(found, options)
    except keys.Doubt as doubt:
        questions, options = doubt.questions, dataclasses.replace(options, **doubt.answers)
        recipe = make_recipe(found, options)
    return try_out(found.entries, Trial(options, recipe, list(questions)))


def _conclude(path: Path, trial: Trial, report: Report) -> None:
    options, recipe = trial.options, trial.recipe
    report.fps, report.actions, report.damaged = recipe.fps, trial.actions, list(trial.damaged)
    report.warnings += [*recipe.warnings, *trial.warnings]
    report.questions += trial.questions
    if not trial.lengths:
        report.refusal = f"none of the episodes looked at can be converted; {trial.warnings[0]}"
        return
    if report.damaged:
        report.questions.append("some episodes cannot be converted: mend them, or leave them out with --skip-bad")
    stride = min(int((recipe.fps or 0) / _STEPS_A_SECOND + 0.1), min(trial.lengths) - 1)
    if stride > 1:
        report.advice.append(
            f"little changes from one frame to the next at {recipe.fps:g} a second, so --stride {stride} is suggested; "
            "add --combine sum if the actions are displacements, or --combine mean if they are velocities"
        )
    options = dataclasses.replace(options, stride=max(stride, 1), skip_bad=bool(report.damaged))
    report.command = command(path, options, recipe)
