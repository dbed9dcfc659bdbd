"""This checkout against a release's, each in a process of its own and with a bundle of its own."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.runtime.speed import CAMERA, CANDIDATES, HORIZON
from oat_runtime import OatError
from oat_runtime.backends import usable_cores
from oat_runtime.commands.bench import percentiles

HERE = Path(__file__).parents[2]
TICKS_IN_A_TURN, SMALL_UNROLL = 20, (24, 6)
Ask = Callable[..., Any]


def against(
    release: Path,
    /,
    theirs: Path | None = None,
    ours: Path | None = None,
    robot: Path | None = None,
    trials: int = 1000,
    cpu_time: bool = False,
) -> dict:
    """A tick is `observe` and then `imagine` for 15 steps. The rivals take short turns, to share any noise.

    Args:
        release: a checkout of it.
        theirs: builtin:tabletop as that checkout exports it. By default it is exported now.
        ours: the same from this checkout.
        robot: a bundle with calibrated alarms, which is timed with and without them, on frames of its own size.
        trials: ticks for each rival. A batched unroll gets a fortieth as many.
        cpu_time: use one thread and count the processor's time, for a machine that is busy.
    """
    if not (release / "export" / "oat_runtime").is_dir():
        raise OatError(f"{release} is not a checkout of OAT; for a bundle, use --theirs beside one")
    turns = max(trials // TICKS_IN_A_TURN, 2)
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        theirs, ours = (
            theirs or _exported(release, Path(folder, "theirs")),
            ours or _exported(HERE, Path(folder, "ours")),
        )

        def start(code: Path, bundle: Path, scene: Path, camera: Any = None, **options: Any) -> Ask:
            clock, threads = ("process_time", 1) if cpu_time else ("perf_counter", None)
            setup = [str(bundle), str(scene / "sample.npz"), clock, camera, options | {"threads": threads}]
            return stack.enter_context(_rival(code, setup))

        report = {"clock": "processor, one thread" if cpu_time else "wall", "cores": 1 if cpu_time else usable_cores()}
        rivals = {"release": start(release, theirs, theirs, CAMERA), "now": start(HERE, ours, theirs, CAMERA)}
        report["tabletop"] = _tabletop(rivals, turns)
        if robot:
            rivals = {"alarms": start(HERE, robot, robot), "no_alarms": start(HERE, robot, robot, false_alarms=0)}
            report["robot"] = _robot(rivals, turns)
    return report


def _tabletop(rivals: dict[str, Ask], turns: int) -> dict:
    ticks = _in_turns(rivals, turns, "ticks", TICKS_IN_A_TURN)
    unrolls = _in_turns(rivals, turns // 2, "unrolls", 1, CANDIDATES, HORIZON)
    report = {name: _figures(rivals[name], ticks[name], unrolls[name], CANDIDATES, HORIZON) for name in rivals}
    return report | {
        "tick_times_faster": _ratio(ticks["release"].sum(-1), ticks["now"].sum(-1)),
        "unroll_times_faster": _ratio(unrolls["release"], unrolls["now"]),
    }


def _robot(rivals: dict[str, Ask], turns: int) -> dict:
    ticks = _in_turns(rivals, turns, "ticks", TICKS_IN_A_TURN)
    unrolls = _in_turns(rivals, turns // 2, "unrolls", 5, *SMALL_UNROLL)
    report = {name: _figures(rivals[name], ticks[name], unrolls[name], *SMALL_UNROLL) for name in rivals}
    if "alarms" not in report["alarms"]["calibrated"]:
        raise OatError("the robot's bundle has no calibrated alarms, so their cost cannot be measured")
    return report | {"alarms_add": _ratio(ticks["alarms"].sum(-1), ticks["no_alarms"].sum(-1)) - 1}


def _figures(ask: Ask, ticks: np.ndarray, unrolls: np.ndarray, candidates: int, steps: int) -> dict:
    facts = ask("facts")
    del facts["code"]
    return facts | {
        "tick_ms": percentiles(ticks.sum(-1)),
        "of_which_observe_ms": percentiles(ticks[..., 0]),
        f"unroll_{candidates}x{steps}_ms": 1000 * float(np.median(unrolls)),
    }


def _in_turns(rivals: dict[str, Ask], turns: int, *request: Any) -> dict[str, np.ndarray]:
    answers = [{name: ask(*request) for name, ask in rivals.items()} for _ in range(turns)]
    return {name: np.array([answer[name] for answer in answers]) for name in rivals}


def _ratio(first: np.ndarray, second: np.ndarray) -> float:
    """Of times [turns,N]: the median over the turns, within which the machine's speed changes least."""
    return float(np.median(np.median(first, 1) / np.median(second, 1)))


@contextlib.contextmanager
def _rival(code: Path, setup: list) -> Iterator[Ask]:
    command = [sys.executable, "-P", Path(__file__).with_name("rival.py"), json.dumps(setup)]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=_environment(code)
    ) as process:

        def ask(*request: Any) -> Any:
            print(json.dumps(request), file=process.stdin, flush=True)
            if not (answer := process.stdout.readline()):
                raise OatError(f"the process for {code} failed; its error is above")
            return json.loads(answer)

        ask("unrolls", 1, 1, 1)
        if Path(found := ask("facts")["code"]).resolve() != code.resolve():
            raise OatError(f"Python took oat_runtime from {found}, and not from {code}")
        yield ask


def _exported(code: Path, out: Path) -> Path:
    command = [sys.executable, "-P", "-m", "oat_cli", "export", "builtin:tabletop", "--out", out]
    subprocess.run(command, env=_environment(code), stdout=sys.stderr, check=True)
    return out


def _environment(code: Path) -> dict[str, str]:
    return os.environ | {"PYTHONPATH": os.pathsep.join(str(code.resolve() / part) for part in ("", "data", "export"))}
