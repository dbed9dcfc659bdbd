"""The `oat-runtime` command. It uses argparse, so that a robot's host needs no further package."""

from __future__ import annotations

import argparse
import json
import sys
from pathlib import Path
from typing import Any, Sequence

from oat_runtime import bundle
from oat_runtime.commands import ros2
from oat_runtime.commands.bench import bench
from oat_runtime.commands.selftest import TOLERANCE, selftest
from oat_runtime.commands.unroll import unroll
from oat_runtime.episodes import read_episode
from oat_runtime.errors import OatError
from oat_runtime.world import WorldModel


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    try:
        report = _run(arguments)
    except (OatError, OSError) as error:
        print(f"oat-runtime {arguments.command}: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    print(json.dumps(report) if arguments.json else "\n".join(_lines(report)))
    return 0


def _run(arguments: argparse.Namespace) -> dict[str, Any]:
    folder = arguments.bundle
    host = {"backend": arguments.backend, "providers": arguments.provider, "threads": arguments.threads}
    world = WorldModel(folder, **host, false_alarms=getattr(arguments, "false_alarms", None))
    if arguments.command == "ros2":
        ros2.run(world, arguments)
    if arguments.command == "selftest":
        return selftest(world, folder, arguments.tolerance)
    if arguments.command == "bench":
        return bench(world, *read_episode(world.spec, folder / bundle.SAMPLE), arguments.ticks, arguments.plans)
    return unroll(world, arguments.episode or folder / bundle.SAMPLE, arguments.out, arguments.seen, arguments.horizon)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="oat-runtime", description="Run an exported OAT world model.")
    commands = parser.add_subparsers(dest="command", required=True)

    def command(name: str, summary: str) -> Any:
        add = commands.add_parser(name, help=summary, description=summary).add_argument
        add("bundle", type=Path, help="the folder that `oat export` wrote")
        add("--backend", choices=(bundle.ONNX, bundle.SAVED_MODEL), default=bundle.ONNX, help="default: onnx")
        add("--provider", action="append", help="an ONNX Runtime execution provider; repeat it in order of preference")
        add("--threads", type=int, help="the most cores to use (default: all, up to four)")
        add("--json", action="store_true", help="print only JSON")
        return add

    add = command("selftest", "check the bundle's files and replay its recorded episode on this host")
    add("--tolerance", type=float, default=TOLERANCE, help="the largest difference to accept (default: %(default)s)")

    add = command("bench", "time a whole tick and a plan on this host, and report the peak memory")
    add("--ticks", type=int, default=1000, help="ticks to time (default: %(default)s)")
    add("--plans", type=int, default=20, help="plans to time (default: %(default)s)")

    add = command("unroll", "see the start of an episode, imagine the rest, and draw both")
    add(
        "episode",
        type=Path,
        nargs="?",
        help="an .npz with `frames`, `actions` and any `joints` (default: the bundle's)",
    )
    add("--out", type=Path, required=True, help="the folder for future.png, future.gif and future.npz")
    add("--seen", type=int, default=4, help="frames to observe (default: %(default)s)")
    add("--horizon", type=int, default=15, help="steps to imagine (default: %(default)s)")

    ros2.add_flags(command("ros2", "run as a ROS 2 node that watches the robot and, if asked, drives it"))
    return parser


def _lines(report: dict[str, Any], indent: str = "") -> list[str]:
    lines = []
    for key, value in report.items():
        name = f"{indent}{key.replace('_', ' ')}:"
        if isinstance(value, dict):
            lines += [name, *_lines(value, indent + "  ")]
        else:
            lines.append(f"{name} {value:.4g}" if isinstance(value, float) else f"{name} {value}")
    return lines
