"""The `tf.data` pipeline alone, against the rate at which `fit` of the `fast` preset takes batches from it."""

import time
from collections.abc import Callable
from pathlib import Path

import oat_data
from oat_runtime.backends import usable_cores


def pipeline(dataset: Path, /, epochs: int = 3, steps: int = 10) -> dict:
    """Frames a second, in the default batches of `Dataset.windows`.

    Args:
        epochs: that the pipeline is timed over, each with the filling of its shuffle buffer.
        steps: of training that are timed, after tracing.
    """
    import tensorflow as tf

    import oat_tf

    data = oat_data.load(dataset)
    windows = data.windows("train")
    batch = next(iter(windows))
    model = oat_tf.OAT.from_preset("fast", data.spec)
    model.compile(optimizer="adam")

    def read() -> int:
        return sum(_frames(each) for _ in range(epochs) for each in windows)

    def train() -> int:
        # One batch held in memory, so that the pipeline cannot slow the training down.
        model.fit(tf.data.Dataset.from_tensors(batch).repeat(steps), warmup=None, verbose=0, shuffle=False)
        return steps * _frames(batch)

    train()
    supply, demand = _rates(read), _rates(train)
    return {
        "cores": usable_cores(),
        "pipeline": {key: round(rate) for key, rate in supply.items()},
        "training": {key: round(rate) for key, rate in demand.items()},
        "ratio": {key: round(supply[key] / demand[key], 1) for key in supply},
    }


def _frames(batch: dict) -> int:
    return batch["frames"].shape[0] * batch["frames"].shape[1]


def _rates(work: Callable[[], int]) -> dict[str, float]:
    wall, cpu = time.perf_counter(), time.process_time()
    frames = work()
    return {"a_second": frames / (time.perf_counter() - wall), "a_cpu_second": frames / (time.process_time() - cpu)}
