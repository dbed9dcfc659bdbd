"""`oat demo`: the whole job on the built-in tabletop."""

import dataclasses
import os
import sys
import webbrowser
from pathlib import Path

from tqdm import tqdm

from oat_runtime.errors import OatError

_SIZE = (64, 64)
_SEED = 2024  # scenes that the shipped weights never saw
_STEPS = 10
_MARKER = ".oat-demo"


@dataclasses.dataclass(frozen=True)
class Arguments:
    """Simulate an arm, fine-tune the shipped weights on it, export them, and imagine an episode in ONNX Runtime."""

    out: Path = Path("oat-demo")
    """The folder for the data set, the model, the bundle and the pictures. An earlier demo there is replaced."""


def run(arguments: Arguments) -> None:
    out = arguments.out
    if out.exists() and any(out.iterdir()) and not (out / _MARKER).exists():
        raise OatError(f"{out} holds other files than a demo's; choose another --out")
    out.mkdir(parents=True, exist_ok=True)
    (out / _MARKER).touch()

    import oat_data
    from oat_data import worlds

    print("1/4 Simulating an arm, and converting its episodes to a TFDS data set", flush=True)
    episodes, seconds = worlds.simulate("tabletop", 12, _SEED, _SIZE), worlds.STEP_SECONDS["tabletop"]
    dataset = oat_data.convert(episodes, out / "dataset", _SIZE, step_seconds=seconds, overwrite=True)

    import keras
    import tensorflow as tf

    import oat_export
    import oat_tf
    from oat_runtime import WorldModel
    from oat_runtime.commands.unroll import unroll

    print("2/4 Fitting, from the shipped weights; the first step traces the model, and is slow", flush=True)
    # The graph optimizer doubles the cost of the first step (9 CPU seconds against 4), and saves 0.02 on each other.
    tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})
    model = oat_tf.adapt(oat_tf.load("builtin:tabletop"), dataset.spec)
    model.compile(optimizer=keras.optimizers.Adam(1e-5))
    # Keras's own bar shows every loss term, which is wider than a terminal.
    with tqdm(total=_STEPS, unit="step", disable=None) as bar:
        count = keras.callbacks.LambdaCallback(on_train_batch_end=lambda batch, logs: bar.update())
        model.fit(dataset.windows("train", batch_size=2).take(_STEPS), warmup=None, verbose=0, callbacks=[count])
    tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": False})
    model.save(out / "model.keras")

    print("3/4 Exporting, and checking each graph against Keras", flush=True)
    episode = next(iter(dataset.episodes("test")))
    bundle = oat_export.export(model, out / "bundle", episode=(episode.frames[:20], episode.actions[:19]))

    print("4/4 Seeing 4 frames of a test episode and imagining 15, in ONNX Runtime", flush=True)
    result = unroll(WorldModel(bundle), bundle / "sample.npz", out)
    share = result["pixel_error"] / result["pixel_error_of_repeating_the_last_frame"]
    print(f"The imagined frames have {share:.2f} of the error of repeating the last frame.")
    print(f"See {result['picture']} and {out / 'future.gif'}.")
    # With no screen, `webbrowser` would take over the terminal with a text browser.
    if sys.stdout.isatty() and (sys.platform != "linux" or {"DISPLAY", "WAYLAND_DISPLAY"} & set(os.environ)):
        webbrowser.open(Path(result["picture"]).resolve().as_uri())
