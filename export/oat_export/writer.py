"""Writes a bundle beside its destination, proves it, and only then moves it into place."""

import importlib.metadata
import os
import tempfile
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from oat_export.graphs import Graphs
from oat_export.parity import Recorder, compare, steady_frames
from oat_export.protocol import Exportable
from oat_export.to_onnx import OPSET, write_onnx
from oat_runtime import bundle
from oat_runtime.backends import Backend, OnnxBackend, TensorFlowBackend
from oat_runtime.commands.selftest import replay
from oat_runtime.episodes import check_episode, stream
from oat_runtime.errors import BundleError, OatError
from oat_runtime.world import WorldModel

# Enough for `oat-runtime unroll` to see 4 frames and imagine 15.
SAMPLE_FRAMES = 19
# Rounding errors grow with every step of an unroll, so the check takes enough to prove the loop and no more.
CHECKED_STEPS = 3


def export(model: Exportable, out: str | os.PathLike[str], *, episode: Any = None) -> Path:
    """Write the bundle to the folder `out`, and return its path. An earlier bundle there is replaced.

    Args:
        episode: an `Episode` or a pair (frames, actions), one frame for each model step, on which the graphs are
            checked and which the bundle keeps. By default, the one that the model kept from its training data.

    Raises:
        ParityError: a graph differs from Keras. `out` is then left as it was.
    """
    out = Path(out)
    _check_replaceable(out)
    graphs = Graphs(model)
    frames, actions, origin = _sample(graphs, episode)
    description = graphs.describe()
    target = out.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{target.name}-", dir=target.parent) as scratch:
        folder = Path(scratch) / "new"
        folder.mkdir()
        write_onnx(graphs, folder / bundle.ONNX)
        _write_saved_model(graphs, folder / bundle.SAVED_MODEL)

        onnx = OnnxBackend(folder / bundle.ONNX, providers=None, threads=None)
        backends: dict[str, Backend] = {"ONNX": onnx, "SavedModel": TensorFlowBackend.load(folder / bundle.SAVED_MODEL)}
        frames = steady_frames(graphs, backends, frames)
        recorder = Recorder(onnx)
        _exercise(WorldModel.from_backend(description, recorder), frames, actions)
        parity = compare(graphs, backends, recorder.batches())

        recorded: dict[str, Any] = replay(WorldModel.from_backend(description, onnx), frames, actions)
        np.savez_compressed(folder / bundle.SAMPLE, frames=frames, actions=actions, **recorded)
        versions = {name: importlib.metadata.version(name) for name in ("keras", "tf2onnx")}
        versions["tensorflow"] = tf.__version__
        bundle.write_manifest(folder, description, opset=OPSET, sample=origin, parity=parity, made_with=versions)
        if target.exists():
            target.rename(Path(scratch) / "old")
        folder.rename(target)
    return out


def _exercise(world: WorldModel, frames: np.ndarray, actions: np.ndarray) -> None:
    """Call every graph as a robot would."""
    stream(world, frames, actions)
    world.decode(world.imagine(np.stack([actions[-CHECKED_STEPS:], actions[:CHECKED_STEPS]])))


def _write_saved_model(graphs: Graphs, folder: Path) -> None:
    module = tf.Module()
    module.weights = graphs.variables()
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    tf.saved_model.save(module, str(folder), signatures=graphs.traced(), options=options)


def _sample(graphs: Graphs, episode: Any) -> tuple[np.ndarray, np.ndarray, str]:
    """The frames and actions to keep, and whether they are "recorded" or "synthetic"."""
    model = graphs.model
    episode = model.sample if episode is None else episode
    if episode is None:
        warnings.warn(
            "the model has seen no data, so it is checked on a synthetic episode; pass episode= for a real one",
            stacklevel=3,
        )
        return *_synthetic_episode(graphs), "synthetic"
    frames, actions = (episode.frames, episode.actions) if hasattr(episode, "frames") else episode
    return *check_episode(model.spec, frames[:SAMPLE_FRAMES], actions[:SAMPLE_FRAMES]), "recorded"


def _synthetic_episode(graphs: Graphs, length: int = 6) -> tuple[np.ndarray, np.ndarray]:
    """A red square that crosses the model's own background, since on a strange one its rounding errors are larger."""
    spec, sizes, random = graphs.model.spec, graphs.model.sizes, np.random.default_rng(0)
    empty = np.zeros((1, 1 + sizes["memory"], sizes["features"]), np.float32)
    empty[0, 0, 0] = 1
    floor = 255 * graphs.decode(tf.constant(empty))["pixels"].numpy()
    frames = np.clip(np.nan_to_num(floor) + random.integers(-2, 3, (length, *spec.size, 3)), 0, 255).astype(np.uint8)
    side = max(1, min(spec.size) // 8)
    for t, frame in enumerate(frames):
        frame[3 * side : 4 * side, 3 * side + t : 4 * side + t] = (230, 40, 30)
    actions = random.uniform(spec.actions.low, spec.actions.high, (length - 1, spec.action_width))
    return frames, actions.astype(np.float32)


def _check_replaceable(out: Path) -> None:
    """Refuse to replace anything but an empty folder, or a bundle that holds nothing of the user's."""
    if not out.exists() or (out.is_dir() and not any(out.iterdir())):
        return
    try:
        ours = {bundle.MANIFEST, *bundle.read_manifest(out)["files"]}
    except BundleError:
        raise OatError(f"{out} exists and is not an intact bundle; choose another folder, or remove it") from None
    for path in out.rglob("*"):
        if path.is_file() and path.relative_to(out).as_posix() not in ours:
            raise OatError(f"{path} is not part of the bundle, and would be lost; move it, or choose another folder")
