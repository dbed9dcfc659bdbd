"""`oat inspect`."""

import dataclasses
import json
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import tyro

from oat_cli.convert import Keys, Source, source_and_cameras
from oat_runtime.errors import OatError

if TYPE_CHECKING:
    from oat_data.inspection import Report


@dataclasses.dataclass(frozen=True)
class Arguments:
    """Say what a recording holds, what looks wrong with it, and which `oat convert` command to run."""

    source: Source = None
    """Anything that `oat convert` takes."""
    camera: Keys = dataclasses.field(default_factory=list)
    """The camera to check the actions against, and any others to convert."""
    action: Annotated[tuple[str, ...], tyro.conf.arg(metavar="KEY [KEY ...]")] = ()
    """The keys or columns of the action."""
    joints: Annotated[tuple[str, ...], tyro.conf.arg(metavar="KEY [KEY ...]")] = ()
    """Those of the robot's measured state. By default, the likely ones."""
    sheet: Annotated[Path | None, tyro.conf.arg(metavar="FILE.png")] = None
    """Where to write the contact sheet. By default, a new temporary file."""
    json: bool = False
    """Print the report as JSON."""


def run(arguments: Arguments) -> None:
    from oat_data.inspection import inspect

    source, cameras = source_and_cameras(arguments.source, arguments.camera)
    path = arguments.sheet
    if path and path.resolve().is_relative_to(source.resolve()):
        raise OatError(f"{path} lies in the source, which is never written to; choose another --sheet")
    if path and path.suffix.lower() != ".png":
        raise OatError(f"--sheet must name a .png file, not {path}")
    report, picture = inspect(source, cameras, arguments.action, arguments.joints)
    written = None
    if picture:
        with (
            path.open("wb") if path else tempfile.NamedTemporaryFile(prefix="oat-", suffix=".png", delete=False) as file
        ):
            picture.save(file, "PNG")
        written = file.name
    if arguments.json:
        print(json.dumps(dataclasses.asdict(report) | {"sheet": written}))
    else:
        print("\n".join(_lines(report, written)))
    if report.command is None:
        raise OatError(f"{source} cannot be converted as it is")


def _lines(report: "Report", sheet: str | None) -> Iterator[str]:
    from oat_data.source import listing

    rate = f"{report.fps:g} frames a second" if report.fps else "rate not recorded (--step-seconds sets it)"
    yield f"{report.source}: {report.format}, {report.episodes} episode(s), {rate}"
    yield "cameras:" + ("" if report.cameras else " none")
    for key, camera in report.cameras.items():
        facts = camera.get("fault") or f"{'x'.join(map(str, camera['shape']))} {camera['dtype']}"
        yield f"  {key}: {facts}" + (", blank" if camera.get("blank") else "")
    yield f"signals: {listing(report.signals, 30)}"
    if report.streams:
        yield "topics:"
        yield from (f"  {key}: {facts}" for key, facts in report.streams.items())
    if report.joints:
        yield "candidates for --joints:"
        yield from (f"  {key}: {len(names)} value(s): {listing(names, 4)}" for key, names in report.joints.items())
    if report.actions:
        yield f"action, over {report.sampled} episode(s):"
    for row in report.actions:
        span = "never finite" if row["low"] is None else f"{row['low']:.4g} to {row['high']:.4g}"
        yield f"  {row['name']}: {span}"
    if sheet:
        yield f"contact sheet: {sheet}"
    yield from (f"warning: {warning}" for warning in report.warnings)
    yield from (f"to settle: {question}" for question in report.questions)
    yield from (f"advice: {advice}" for advice in report.advice)
    if report.command is None:
        yield f"it cannot be converted as it is: {report.refusal}"
    else:
        yield "to convert it" + (", if these guesses are right:" if report.questions else ":")
        yield f"  {report.command}"
