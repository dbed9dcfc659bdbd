"""What a whole process costs, start-up included."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

Cost = dict[str, float]


def python(*arguments: object) -> Cost:
    began = time.perf_counter()
    with subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise subprocess.CalledProcessError(os.waitstatus_to_exitcode(status), process.args)
    return {
        "seconds": time.perf_counter() - began,
        "cpu_seconds": usage.ru_utime + usage.ru_stime,
        "peak_mib": usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10),
    }


def convert(source: Path, *flags: object) -> Cost:
    with tempfile.TemporaryDirectory() as folder:
        return python("-m", "oat_cli", "convert", source, "--out", Path(folder, "set"), *flags)


def ratio(cost: Cost, baseline: Cost) -> Cost:
    return {key: round(cost[key] / baseline[key], 2) for key in cost}


def rounded(cost: Cost) -> Cost:
    return {key: round(value, 1) for key, value in cost.items()}
