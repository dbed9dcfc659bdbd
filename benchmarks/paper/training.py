"""Trains one condition, through `fit`."""

import keras

import oat_tf
from benchmarks.paper.conditions import Condition, Scale
from benchmarks.paper.hybrids import WithOpaqueLatents, WithRecurrentAttention
from benchmarks.paper.op3 import OP3, Options
from benchmarks.paper.timed import fit_for
from oat_data import Dataset
from oat_tf.settings import preset
from oat_tf.training.stage import TrainingStage

_HYBRIDS = {"seeded-attention": WithRecurrentAttention, "geometry": WithOpaqueLatents}


def train_op3(condition: Condition, data: Dataset, seconds: float) -> tuple[OP3, int]:
    """A third of the time each goes to single frames, to short windows, and to long ones."""
    options, seed = Options(**condition.settings), condition.seed
    model = OP3(data.spec, options, seed)
    model.compile(keras.optimizers.Adam(options.learning_rate))
    sizes = (1, 16), (2 * options.least_seen, 4), (min(16, *data.lengths("train")), 2)
    phases = [data.windows("train", length, batch, seed=seed, drop_remainder=True) for length, batch in sizes]
    return model, fit_for(model, seconds, phases)


def train_oat(
    condition: Condition, data: Dataset, scale: Scale, seconds: float | None, perception: oat_tf.OAT | None
) -> tuple[oat_tf.OAT, int | None]:
    """With no `seconds`, the budget is the scale's steps. Also gives the steps of a model that trains end to end."""
    kind, seed = condition.kind, condition.seed
    settings = preset("paper" if kind == "paper" else scale.preset, **condition.settings)
    keras.utils.set_random_seed(seed)
    monet = _HYBRIDS[kind](data.spec.size, settings) if kind in _HYBRIDS else None
    model = oat_tf.OAT(data.spec, settings, seed=seed, monet=monet)
    if kind in ("paper", "stages"):
        assert seconds is not None
        model.compile(
            keras.optimizers.RMSprop(1e-3) if kind == "paper" else keras.optimizers.Adam(TrainingStage.pace * 1e-3)
        )
        length, batch = (2, 8) if kind == "paper" else (10, 2)
        windows = data.windows("train", length, batch, seed=seed, drop_remainder=True)
        return model, fit_for(model, seconds, [windows], warmup=None)
    if perception is not None:
        model.monet.set_weights(perception.monet.get_weights())
        model.finished = ("background", "perception")
    model.compile("adam")
    whole_episodes = data.windows("train", min(data.lengths("train")), seed=seed, masks=settings.true_masks)
    warmup = oat_tf.Warmup(minutes=seconds / 60) if seconds else oat_tf.Warmup(steps=condition.longer * scale.steps)
    model.fit(whole_episodes, warmup=warmup, epochs=0, verbose=0)
    return model, None
