"""`oat train`: train a model on a data set, or resume a run."""

import dataclasses
import os
from pathlib import Path
from typing import Any, Literal

import tyro


@dataclasses.dataclass(frozen=True)
class Arguments:
    """Train a model. The same command, run again, resumes where it stopped."""

    dataset: tyro.conf.Positional[list[Path]]
    """One or more folders that `oat convert` or `oat simulate` wrote, of one robot."""
    out: Path
    """The run's folder."""
    preset: Literal["fast", "paper", "debug"] | None = None
    """By default, fast."""
    minutes: float | None = None
    """The whole budget, which the stages share. By default, 20."""
    steps: int | None = None
    """The whole budget in steps instead, which makes the result repeatable."""
    seed: int = 0
    """Decides the first weights, the noise and the batches."""
    init: str | None = None
    """Fine-tune from a run folder, a .keras file or builtin:NAME. Its actions may have another width."""
    keep_perception: bool = False
    """With --init: skip the stages that train perception, for more recordings of a scene that the model knows."""
    monet: Literal["robot", "fast", "paper"] | None = None
    """By default the preset's, with robot in the place of fast where the data has joints. Only robot reads them."""
    slots: int | None = None
    """Detections in a frame, the background among them."""
    memory: int | None = None
    """Memory slots for objects."""
    core: Literal["lstm", "transformer", "transformer+lstm"] | None = None
    """The transition's core."""
    latent: int | None = None
    """Features of a slot, for the fast and paper MONets. The robot MONet sizes its own."""
    width: int | None = None
    """Width of the transition."""
    encode_steps: int | None = None
    """Frames seen at the start of a training window."""
    aligned: bool | None = None
    """An ablation: False gives detection k to memory slot k."""
    remembers: bool | None = None
    """An ablation: False forgets an object as soon as it is hidden."""
    true_masks: bool | None = None
    """An ablation: True feeds MONet the data set's masks. Such a model cannot be exported."""
    shuffle_slots: bool | None = None
    """An ablation: True reorders the detections in every frame."""
    transition_loss: Literal["slots", "matched", "pixels"] | None = None
    """An ablation: what a prediction is compared with. By default, slots."""
    learning_rate: float | None = None
    """By default 0.001 for fast and debug, whose stages scale it, and 0.0001 for paper."""
    batch_size: int | None = None
    """Examples in a step, over all devices together. By default each stage has its own."""
    precision: Literal["float32", "mixed_float16", "mixed_bfloat16"] = "float32"
    """A mixed one runs convolutions and dense layers in 16 bits."""
    checkpoint_seconds: float = 60
    """How often to save."""


def run(arguments: Arguments) -> None:
    import oat_data

    datasets = [oat_data.load(path) for path in arguments.dataset]

    import keras

    import oat_tf

    options = {name: value for name, value in vars(arguments).items() if value is not None}
    options["dataset"] = datasets
    keras.config.set_dtype_policy(options.pop("precision"))
    with _strategy().scope():
        oat_tf.train(**options)
    print(f"The model is in {arguments.out}. `oat evaluate` shows what it has learned.")


def _strategy() -> Any:
    """All the workers that TF_CONFIG names, or else all of this machine's GPUs."""
    import tensorflow as tf

    if os.environ.get("TF_CONFIG", "").strip() not in ("", "{}"):
        return tf.distribute.MultiWorkerMirroredStrategy()
    several = len(tf.config.list_logical_devices("GPU")) > 1
    return tf.distribute.MirroredStrategy() if several else tf.distribute.get_strategy()
