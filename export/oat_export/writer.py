"""Writes a bundle beside its destination, proves it, and only then moves it into place."""

import dataclasses
import functools
import importlib.metadata
import os
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from oat_export.graphs import Graphs
from oat_export.parity import Recorder, compare, steady_frames
from oat_export.protocol import Exportable
from oat_export.sample import choose_sample
from oat_export.to_onnx import OPSET, write_onnx
from oat_runtime import bundle
from oat_runtime.backends import Backend, OnnxBackend, TensorFlowBackend
from oat_runtime.commands.selftest import replay
from oat_runtime.episodes import as_arrays, stream
from oat_runtime.errors import BundleError, OatError
from oat_runtime.observation import Observation
from oat_runtime.publishing import new_folder
from oat_runtime.sensing import encode_inputs
from oat_runtime.settings import Settings
from oat_runtime.world import WorldModel

# Rounding errors grow with every step of an unroll, so the check takes enough to prove the loop and no more.
CHECKED_STEPS = 3


def export(
    model: Exportable, out: str | os.PathLike[str], *, episode: Any = None, settings: Settings | None = None
) -> Path:
    """Write the bundle to the folder `out`, and return its path. An earlier bundle there is replaced.

    Args:
        episode: an `Episode` or a pair (frames, actions), one frame for each model step, on which the graphs are
            checked and which the bundle keeps. By default, the one that the model kept from its training data.
        settings: those that the robot will track and plan with.

    Raises:
        ParityError: a graph differs from Keras. `out` is then left as it was.
    """
    out = Path(out)
    with new_folder(out, functools.partial(_check_replaceable, out)) as folder:
        graphs = Graphs(model)
        sample, actions, origin = choose_sample(graphs, episode)
        description = graphs.describe(settings)
        write_onnx(graphs, folder / bundle.ONNX)
        _write_saved_model(graphs, folder / bundle.SAVED_MODEL)

        onnx = OnnxBackend(folder / bundle.ONNX, providers=None, threads=None)
        backends: dict[str, Backend] = {"ONNX": onnx, "SavedModel": TensorFlowBackend.load(folder / bundle.SAVED_MODEL)}
        steady = steady_frames(graphs, backends, encode_inputs(description, sample))
        sample = dataclasses.replace(sample, cameras={**sample.cameras, model.spec.camera_names[0]: steady})
        recorder = Recorder(onnx)
        _exercise(WorldModel.from_backend(description, recorder), sample, actions)
        parity = compare(graphs, backends, recorder.batches())

        replayed = replay(WorldModel.from_backend(description, onnx), sample, actions)
        arrays: dict[str, Any] = as_arrays(sample) | {"actions": actions} | replayed
        np.savez_compressed(folder / bundle.SAMPLE, **arrays)
        versions = {name: importlib.metadata.version(name) for name in ("keras", "tf2onnx")}
        versions["tensorflow"] = tf.__version__
        bundle.write_manifest(folder, description, opset=OPSET, sample=origin, parity=parity, made_with=versions)
    return out


def _exercise(world: WorldModel, sample: Observation, actions: np.ndarray) -> None:
    """Call every graph as a robot would."""
    world = world.with_settings(world.settings.without_camera_checks())
    stream(world, sample, actions)
    world.decode(world.imagine(np.stack([actions[-CHECKED_STEPS:], actions[:CHECKED_STEPS]])))


def _write_saved_model(graphs: Graphs, folder: Path) -> None:
    module = tf.Module()
    module.weights = graphs.variables()
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    tf.saved_model.save(module, str(folder), signatures=graphs.traced(), options=options)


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
