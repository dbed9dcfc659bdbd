"""The ONNX bundle against the same weights in TensorFlow, and against the `paper` preset."""

import dataclasses
import itertools
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.runtime.flops import peak_flops, unroll_flops
from oat_runtime import WorldModel
from oat_runtime.backends import usable_cores
from oat_runtime.commands.bench import percentiles, seconds, timed_ticks
from oat_runtime.episodes import part, read_episode, stream
from oat_runtime.observation import Observation
from oat_runtime.spec import Geometry

CAMERA, CANDIDATES, HORIZON = (480, 640), 512, 10
TURNS = 5
_LOAD = """import sys, time
began = time.perf_counter()
import oat_runtime
oat_runtime.WorldModel(sys.argv[1])
print(time.perf_counter() - began)"""


def speed(bundle: Path, /, trials: int = 1000, paper: bool = True) -> dict:
    """A tick is `observe` on a 480x640 frame, then `imagine` for 15 steps. Rivals take turns, to share any noise.

    Args:
        trials: ticks for each backend. The `paper` preset gets a tenth as many, and a batched unroll a fiftieth.
        paper: export an untrained `paper` model for the same frames and actions, and time that too.
    """
    # In a process of its own, and first: TensorFlow would count towards the memory.
    alone = json.loads(_python("-m", "oat_runtime", "bench", bundle, "--json", "--ticks", trials, "--plans", 20))
    report = {
        "cores": usable_cores(),
        "objects": alone["objects"],
        "peak_memory_mb": alone["peak_memory_mb"],
        "import_and_load_s": float(np.median([float(_python("-c", _LOAD, bundle)) for _ in range(5)])),
        "plan_ms": alone["plan_ms"],
    }
    worlds = {"onnx": WorldModel(bundle), "tf_function": WorldModel(bundle, backend="saved_model")}
    episode, actions = read_episode(worlds["onnx"].spec, bundle / "sample.npz")
    report["unroll_512x10"] = _unrolls(worlds, bundle, episode, actions, max(trials // 50, 2))
    if paper:
        worlds["paper"] = _paper(worlds["onnx"], episode, actions)
    ticks = {name: timed_ticks(_with_large_camera(world), episode, actions) for name, world in worlds.items()}
    times = {name: [] for name in worlds}
    for _, name in itertools.product(range(TURNS), worlds):
        count = max(trials // TURNS // (10 if name == "paper" else 1), 1)
        times[name] += map(sum, itertools.islice(ticks[name], 2, 2 + count))  # the first two warm the caches
    report["tick_ms"] = {name: percentiles(values) for name, values in times.items()}
    report["tick_times_faster_than"] = {
        name: {rank: value / report["tick_ms"]["onnx"][rank] for rank, value in ranks.items()}
        for name, ranks in report["tick_ms"].items()
        if name != "onnx"
    }
    return report


def _unrolls(
    worlds: dict[str, WorldModel], bundle: Path, episode: Observation, actions: np.ndarray, count: int
) -> dict:
    statistics = worlds["onnx"].spec.actions
    batch = np.random.default_rng(0).uniform(statistics.low, statistics.high, (CANDIDATES, HORIZON, actions.shape[1]))
    for world in worlds.values():
        stream(world, part(episode, slice(4)), actions)
    times = [[seconds(world.imagine, batch) for world in worlds.values()] for _ in range(1 + count)]
    onnx, tensorflow = np.median(times[1:], 0).tolist()
    state = worlds["onnx"].state
    rows = 1 + (state.objects.ids >= 0).sum() if worlds["onnx"].description.skips_free_slots else None
    flops = CANDIDATES * HORIZON * unroll_flops(bundle, state.memory[:, :rows], actions[None, :1]) / onnx
    return {
        "onnx_ms": 1000 * onnx,
        "tf_function_ms": 1000 * tensorflow,
        "times_faster": tensorflow / onnx,
        "gflop_per_s": flops / 1e9,
        "share_of_a_large_matrix_product": flops / peak_flops(),
    }


def _paper(like: WorldModel, episode: Observation, actions: np.ndarray) -> WorldModel:
    import oat_export
    import oat_tf

    with tempfile.TemporaryDirectory() as folder:
        model = oat_tf.OAT.from_preset("paper", like.spec)
        return WorldModel(
            oat_export.export(model, Path(folder) / "paper", episode=(part(episode, slice(4)), actions[:3]))
        )


def _with_large_camera(world: WorldModel) -> WorldModel:
    spec = dataclasses.replace(world.spec, geometry=Geometry(CAMERA, (0, 0, *CAMERA), world.spec.size))
    return WorldModel.from_backend(dataclasses.replace(world.description, spec=spec), world.backend)


def _python(*arguments: object) -> str:
    return subprocess.check_output([sys.executable, *map(str, arguments)], text=True)
