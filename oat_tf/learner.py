"""The training step, shared by the model and its warm-up stages."""

from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf

from oat_runtime.errors import OatError
from oat_tf.naming import layers_of
from oat_tf.noise import Noise
from oat_tf.rates import scaled_rate
from oat_tf.tensors import Tensor

MOST_FAILURES = 20
"""Non-finite steps in a row after which training stops."""
_FIRST_LOSS_SCALE = 4.0  # the losses are sums over pixels, so Keras's 32768 would overflow for many steps


class NonFiniteLoss(OatError):
    """Training stopped because a loss term kept being NaN or infinite. The weights are those from before."""


class Learner(keras.Model):
    """Minimises the sum of the named `terms`, and logs each.

    A step whose loss or gradient is not finite is skipped. It compiles under XLA and runs under `tf.distribute`.
    """

    fallback: Sequence[tf.Variable] = ()
    """A copy of the whole model's weights to return to, where this training might make them worse."""

    def __init__(self, terms: tuple[str, ...], max_gradient_norm: float, seed: int, **kwargs: Any) -> None:
        super().__init__(**{"dtype": "float32", **kwargs})
        self.terms, self.max_gradient_norm = terms, max_gradient_norm
        self.seeds = keras.random.SeedGenerator(seed)
        self.means = [keras.metrics.Mean(name, dtype="float32") for name in ("loss", *terms)]
        # A plain variable, which is not saved: for each term and then the gradient, how often in a row it has failed.
        self.failures = tf.Variable(
            tf.zeros(len(terms) + 1), trainable=False, aggregation=tf.VariableAggregation.ONLY_FIRST_REPLICA
        )
        self.built = True

    def loss_terms(self, batch: Any, noise: Noise, training: bool) -> dict[str, Tensor]:
        """Each term, already weighted, with a value for each example."""
        raise NotImplementedError

    @property
    def metrics(self) -> list[keras.metrics.Metric]:
        return list(self.means)

    @property
    def damping(self) -> float:
        """What the optimizer's learning rate is multiplied by."""
        return 1.0

    @property
    def held(self) -> Sequence[keras.Variable]:
        """Weights that get no gradient. They stay trainable, so that an optimizer's state keeps its shape."""
        return ()

    def compile(self, optimizer: Any = "adam", *args: Any, **kwargs: Any) -> None:
        """As Keras's, but the loss terms are the model's own."""
        if args or kwargs.get("loss") is not None or kwargs.get("metrics"):
            raise OatError("the model has its own loss terms and logs each of them; compile without a loss or metrics")
        optimizer = keras.optimizers.get(optimizer)
        # Keras asks only the model for its precision, and that is float32 whatever its layers run in.
        narrow = any(layer.compute_dtype == "float16" for _, layer in layers_of(self))
        if narrow and not isinstance(optimizer, keras.optimizers.LossScaleOptimizer):
            optimizer = keras.optimizers.LossScaleOptimizer(optimizer, initial_scale=_FIRST_LOSS_SCALE)
        super().compile(optimizer, **kwargs)

    def compile_from_config(self, config: dict[str, Any]) -> None:
        """Without this, Keras would load a model whose `compile` is its own with no optimizer."""
        self.compile(**keras.saving.deserialize_keras_object(config))
        self.optimizer.build(self.trainable_weights)

    def train_step(self, batch: Any) -> dict[str, Tensor]:
        replica = tf.distribute.get_replica_context()
        replicas, variables, optimizer = replica.num_replicas_in_sync, self.trainable_weights, self.optimizer
        with tf.GradientTape() as tape:
            values, count = self._values(batch, training=True)
            loss = optimizer.scale_loss(tf.reduce_sum(values) / replicas)
        held = set(map(id, self.held))
        gradients = [
            tf.zeros_like(variable) if gradient is None or id(variable) in held else tf.convert_to_tensor(gradient)
            for variable, gradient in zip(variables, tape.gradient(loss, variables), strict=True)
        ]
        if replicas > 1:
            values, *gradients = replica.all_reduce("SUM", [values / replicas, *gradients])
        norm = tf.linalg.global_norm(gradients)
        finite = tf.math.is_finite(tf.concat([values, [norm]], 0))
        sound = tf.reduce_all(finite)
        self.failures.assign(tf.where(finite, 0.0, self.failures + 1))
        # The optimizer sums over the replicas once more.
        factor = tf.minimum(1.0, optimizer.scale_loss(self.max_gradient_norm) / (norm + 1e-12)) / replicas
        gradients = [gradient * factor for gradient in gradients]
        if not optimizer.built:
            optimizer.build(variables)
        with scaled_rate(optimizer, self.damping):
            self._apply(gradients, sound)
        return self._log(tf.where(sound, values, 0.0), tf.where(sound, count, 0.0))

    def test_step(self, batch: Any) -> dict[str, Tensor]:
        return self._log(*self._values(batch, training=False))

    def check_failures(self) -> None:
        """Raises if some term has not been finite for many steps."""
        failures = self.failures.numpy()
        if failures.max() >= MOST_FAILURES:
            culprits = [name for name, count in zip(self.terms, failures, strict=False) if count]
            what = f"the loss term {', '.join(culprits)}" if culprits else "the gradient"
            raise NonFiniteLoss(
                f"{what} was NaN or infinite for {MOST_FAILURES} steps in a row, none of which reached the weights; "
                "check the data for NaN, or lower the learning rate"
            )

    def _apply(self, gradients: list[Tensor], sound: Tensor) -> None:
        """Updates the weights, unless the step is not `sound`."""

        def apply() -> None:
            self.optimizer.apply(gradients, self.trainable_weights)

        if isinstance(self.optimizer, keras.optimizers.LossScaleOptimizer):
            apply()  # it skips the step itself, and must see the overflow to lower its scale
        elif tf.distribute.has_strategy():
            gradients = [tf.where(sound, gradient, 0.0) for gradient in gradients]  # a branch cannot hold an all-reduce
            apply()
        else:
            tf.cond(sound, apply, lambda: None)

    def _values(self, batch: Any, training: bool) -> tuple[Tensor, Tensor]:
        """The mean of each term, and the size of the batch."""
        replica = tf.distribute.get_replica_context()
        noise = Noise(self.seeds, replica.replica_id_in_sync_group, replica.num_replicas_in_sync)
        terms = self.loss_terms(batch, noise, training)
        values = tf.stack([terms[name] for name in self.terms], 1)
        count = tf.cast(tf.shape(values)[0], tf.float32)
        return tf.reduce_sum(values, 0) / tf.maximum(count, 1), count  # a replica's share of a last batch may be empty

    def _log(self, values: Tensor, weight: Tensor) -> dict[str, Tensor]:
        for mean, value in zip(self.means, [tf.reduce_sum(values), *tf.unstack(values)], strict=True):
            mean.update_state(value, weight)
        return {mean.name: mean.result() for mean in self.means}
