"""Does a run that is killed again and again end with the weights of an unbroken one?"""

import signal
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

import oat_tf
from benchmarks.training.children import CHILDREN


def kills(dataset: Path, /, count: int = 20, steps: int = 40, seed: int = 0) -> dict[str, Any]:
    """Sends SIGKILL to a debug run that saves after every step.

    Three kills in four come a random time after a random checkpoint, and the others while the run is starting up.
    """
    random = np.random.default_rng(seed)
    options = {"preset": "debug", "core": "lstm", "slots": 2, "steps": steps}
    options |= {"checkpoint_seconds": 0, "verbose": False}
    with tempfile.TemporaryDirectory() as folder:
        whole, cut = Path(folder, "whole"), Path(folder, "cut")

        def start(out: Path) -> Any:
            child = CHILDREN.Process(target=oat_tf.train, args=(dataset, out), kwargs=options)
            child.start()
            return child

        exits, reached, in_a_write = [], [], 0
        for turn, number in enumerate(np.sort(random.choice(steps, count, replace=False))):
            child = start(cut)
            if turn % 4 == 0:
                time.sleep(random.uniform(0, 4))
            else:
                while child.is_alive() and _latest(cut) < number:
                    time.sleep(0.01)
                time.sleep(random.uniform(0, 0.1))
            child.kill()
            child.join()
            exits.append(child.exitcode)
            reached.append(_latest(cut))
            in_a_write += any(cut.rglob(".oat-partial-*"))
        for out in (cut, whole):
            start(out).join()
        pairs = zip(oat_tf.load(cut).get_weights(), oat_tf.load(whole).get_weights(), strict=True)
        return {
            "killed": exits.count(-signal.SIGKILL),
            "failed_to_resume": sum(code not in (0, -signal.SIGKILL) for code in exits),
            "latest_checkpoint_at_each_kill": reached,
            "kills_that_left_a_partial_file": in_a_write,
            "largest_difference_in_a_weight": max(float(np.abs(a - b).max()) for a, b in pairs),
        }


def _latest(run: Path) -> int:
    return max((int(path.stem) for path in run.glob("checkpoints/[0-9]*.npz")), default=-1)
