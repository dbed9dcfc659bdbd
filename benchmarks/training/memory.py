"""How peak memory grows with the data."""

import re
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal
from unittest import mock

import numpy as np

import oat_data
import oat_tf
from benchmarks.training.children import CHILDREN
from oat_tf.training.budget import Share

_LENGTH, _SIDE = 100, 32


def memory(episodes: int = 170, through: Literal["train", "fit"] = "train") -> dict[str, Any]:
    """Warms the fast preset up on `episodes` and on ten times as many, which overfill every pool. Needs Linux."""
    result: dict[str, Any] = {"training_frames": [], "peak_megabytes": []}
    for count in (episodes, 10 * episodes):
        with tempfile.TemporaryDirectory() as folder:
            dataset = oat_data.convert(_squares(count), Path(folder, "data"), workers=1)
            child = CHILDREN.Process(target=_train, args=(Path(folder), through))
            child.start()
            child.join()
            result["training_frames"].append(sum(dataset.lengths("train")))
            result["peak_megabytes"].append(round(int(Path(folder, "peak").read_text()) / 1024))
    return result | {"ratio": result["peak_megabytes"][1] / result["peak_megabytes"][0]}


def _squares(count: int) -> Iterator[oat_data.Episode]:
    """Noise makes every frame different, or the cache would hold few."""
    random = np.random.default_rng(0)
    for index in range(count):
        places = random.integers(0, _SIDE - 5, (_LENGTH, 2))
        frames = random.integers(60, 70, (_LENGTH, _SIDE, _SIDE, 3), "uint8")
        for frame, (row, column) in zip(frames, places, strict=True):
            frame[row : row + 5, column : column + 5] = (240, 30, 30)
        yield oat_data.Episode(frames, places[1:].astype("float32"), name=str(index))


def _train(folder: Path, through: str) -> None:
    dataset = oat_data.load(folder / "data")
    with mock.patch.object(Share, "frames", lambda *_: 10**9):  # a few steps, with the pools of a long run
        if through == "train":
            oat_tf.train(dataset, folder / "run", minutes=1e-4, verbose=False)
        else:
            model = oat_tf.OAT.from_preset("fast", dataset.spec)
            model.compile()
            model.fit(dataset.windows("train"), warmup=oat_tf.Warmup(steps=2), epochs=0, verbose=0)
    (folder / "peak").write_text(re.findall(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[0])
