"""Writes an audit's folder: a page that needs no script and no network, its clips, and the findings as JSON."""

from __future__ import annotations

import dataclasses
import functools
import json
import os
import re
from html import escape
from pathlib import Path
from typing import Any, Iterable, Sequence

from oat_runtime.audit.review import Finding, review
from oat_runtime.errors import OatError
from oat_runtime.publishing import new_folder
from oat_runtime.results import Alarm
from oat_runtime.world import WorldModel

PAGE, FINDINGS, VERSION = "audit.html", "audit.json", 1
_OURS = re.compile(r"audit\.(html|json)|clips(/\d+\.gif)?")
_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1c1e21; background: #fff; max-width: 76rem; margin: 2rem auto;
       padding: 0 1rem; overflow-wrap: anywhere }
h1 { font-size: 1.6rem } h2 { font-size: 1rem; margin: .4rem 0 0 } li p { margin: 0 } .note { color: #555 }
ol { display: grid; gap: 1rem; grid-template-columns: repeat(auto-fill, minmax(min(16rem, 100%), 1fr)); padding: 0 }
li { list-style: none; padding: .6rem; border-top: 5px solid #23803a; background: #f4f5f6 }
li.alarm { border-color: #c0361b; background: #fdeeea } img { width: 100%; min-height: 6rem }
"""


def audit(
    world: WorldModel, episodes: Iterable[Any], out: str | os.PathLike[str], title: str = "Audit"
) -> list[Finding]:
    """Writes the folder `out`, in the place of an earlier audit. Episodes with an alarm come first.

    Args:
        episodes: each with a `name`, `observations` and `actions`, as an `oat_data.Episode` has them.
    """
    world.description.calibrated("alarms")
    if world.false_alarms is None:
        raise OatError("an audit needs the alarms, so false_alarms must be above 0, and settings.camera.checked true")
    world, findings = world.copy(), []
    world.bgr = False  # an episode's frames are RGB, whatever the robot's camera gives
    with new_folder(out, functools.partial(_check_replaceable, Path(out))) as folder:
        (folder / "clips").mkdir()
        for index, episode in enumerate(episodes):
            name = episode.name or f"episode {index}"
            finding, clip = review(world, index, name, episode.observations, episode.actions)
            (folder / _clip_of(finding)).write_bytes(clip)
            findings.append(finding)
        if not findings:
            raise OatError("there are no episodes to audit")
        findings.sort(key=lambda finding: (finding.cause is None, -finding.suspicion))
        rows = [dataclasses.asdict(finding) for finding in findings]
        stored = {"version": VERSION, "false_alarms": world.false_alarms, "episodes": rows}
        (folder / FINDINGS).write_text(json.dumps(stored, indent=2) + "\n", encoding="utf-8")
        (folder / PAGE).write_text(_page(world, findings, title), encoding="utf-8", errors="replace")
    return findings


def summary(world: WorldModel, findings: Sequence[Finding]) -> str:
    alarmed = sum(finding.cause is not None for finding in findings)
    expected = f"Up to about {world.false_alarms:.0%} of sound episodes raise one too."
    return f"{alarmed} of {len(findings)} episodes raised an alarm. {expected}"


def describe(finding: Finding) -> str:
    moment = f"step {finding.step}" + ("" if finding.seconds is None else f" ({finding.seconds:g} s)")
    if finding.cause is None:
        return f"no alarm; most suspect at {moment}"
    return f"{Alarm(finding.cause, finding.id)} at {moment}"


def _page(world: WorldModel, findings: Sequence[Finding], title: str) -> str:
    cards = "\n".join(
        f'<li class="{"alarm" if finding.cause else "sound"}">'
        f'<img loading="lazy" alt="The steps around that moment" src="{_clip_of(finding)}">'
        f"<h2>{rank}. <bdi>{escape(finding.name)}</bdi></h2><p>{escape(describe(finding))}</p>"
        f'<p class="note">suspicion {finding.suspicion:.2f}, {finding.steps} steps</p></li>'
        for rank, finding in enumerate(findings, 1)
    )
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>{escape(title)}</title>
<style>{_STYLE}</style>
<h1>{escape(title)}</h1>
<p>{summary(world, findings)}</p>
<p class="note">The most suspect come first. A suspicion above 1 is an alarm, and a clip has a red border while one
lasts. Its numbers are the objects' ids. An episode that the model trained on may look sounder than it is.</p>
<ol>
{cards}
</ol>
</html>
"""


def _clip_of(finding: Finding) -> str:
    return f"clips/{finding.index}.gif"  # by number, since a name may hold any character


def _check_replaceable(out: Path) -> None:
    if out.is_file():
        raise OatError(f"{out} is a file; an audit is written to a folder")
    for path in out.rglob("*"):
        if not _OURS.fullmatch(path.relative_to(out).as_posix()):
            raise OatError(f"{path} is not part of an audit, and would be lost; choose another folder")
