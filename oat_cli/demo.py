"""`oat demo`: the whole job, on a few recorded grasps that come with OAT."""

import dataclasses
import os
import sys
import webbrowser
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from oat_runtime.errors import OatError

# From OGBench's cube scene, by `benchmarks.grasping.simulators`, with seeds that the shipped weights never saw.
RECORDING = Path(__file__).parent / "recording"
_SIZE, _STEP_SECONDS = (128, 128), 0.1
_STEPS, _SEEN = 4, 2
_MARKER = ".oat-demo"


@dataclasses.dataclass(frozen=True)
class Arguments:
    """Convert a few grasps, fine-tune the shipped weights on them, export those, and imagine a whole grasp."""

    out: Path = Path("oat-demo")
    """The folder for the data set, the model, the bundle and the pictures. An earlier demo there is replaced."""


def run(arguments: Arguments) -> None:
    out = arguments.out
    if out.exists() and any(out.iterdir()) and not (out / _MARKER).exists():
        raise OatError(f"{out} holds other files than a demo's; choose another --out")
    out.mkdir(parents=True, exist_ok=True)
    (out / _MARKER).touch()

    import oat_data

    print("1/4 Converting a recording of an arm to a TFDS data set", flush=True)
    options: dict[str, Any] = {"joints": "joints", "step_seconds": _STEP_SECONDS, "split": "1,1,1", "overwrite": True}
    dataset = oat_data.convert(RECORDING, out / "dataset", _SIZE, **options)

    import keras
    import tensorflow as tf

    import oat_export
    import oat_tf
    from oat_runtime import WorldModel
    from oat_runtime.commands.unroll import unroll

    print("2/4 Fitting, from the shipped weights; the first step traces the model, and is slow", flush=True)
    # The graph optimizer doubles the cost of the first step, which so few steps would not win back.
    tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})
    model = oat_tf.load("builtin:cubes")
    model.compile(optimizer=keras.optimizers.Adam(1e-5))
    # Keras's own bar shows every loss term, which is wider than a terminal.
    with tqdm(total=_STEPS, unit="step", disable=None) as bar:
        count = keras.callbacks.LambdaCallback(on_train_batch_end=lambda batch, logs: bar.update())
        model.fit(dataset.windows("train", 4, batch_size=2).take(_STEPS), warmup=None, verbose=0, callbacks=[count])
    tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": False})
    model.save(out / "model.keras")

    print("3/4 Exporting, and checking each graph against Keras", flush=True)
    episode = next(iter(dataset.episodes("test")))
    bundle = oat_export.export(model, out / "bundle", episode=episode)

    print(f"4/4 Seeing {_SEEN} frames of a test episode and imagining all the rest, in ONNX Runtime", flush=True)
    arrays: dict[str, Any] = {"frames": episode.frames, "actions": episode.actions, "joints": episode.joints}
    np.savez_compressed(out / "episode.npz", **arrays)
    result = unroll(WorldModel(bundle), out / "episode.npz", out, _SEEN, len(episode.actions))
    share = result["pixel_error"] / result["pixel_error_of_repeating_the_last_frame"]
    print(f"The imagined frames have {share:.2f} of the error of repeating the last frame.")
    print(f"See {result['picture']} and {out / 'future.gif'}.")
    # With no screen, `webbrowser` would take over the terminal with a text browser.
    if sys.stdout.isatty() and (sys.platform != "linux" or {"DISPLAY", "WAYLAND_DISPLAY"} & set(os.environ)):
        webbrowser.open(Path(result["picture"]).resolve().as_uri())
