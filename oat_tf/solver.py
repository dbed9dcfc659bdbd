"""The Hungarian assignment in TensorFlow operations, because XLA cannot call SciPy."""

import tensorflow as tf

from oat_tf.tensors import Tensor

_FAR = 1e30


@tf.function(jit_compile=True, autograph=False)
def hungarian(scores: Tensor, present: Tensor) -> Tensor:
    """The 0/1 assignment [B,M,D] with the highest total of `scores` [B,M,D], of the `present` [B,D] detections.

    Needs D ≤ M. Detections are added one at a time, each along its shortest augmenting path, for the whole batch at
    once. Indices are held as one-hot rows, so the loops have no gathers.
    """
    cost = -tf.transpose(tf.where(tf.math.is_finite(scores), scores, 0.0), (0, 2, 1))
    _, detections, slots = cost.shape

    def add(new: Tensor, matching: Tensor, prices: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        wanted = tf.gather(present, new, axis=1)[:, None]
        # With these prices every assigned detection's own slot is its cheapest, at a reduced cost of zero.
        reduced = cost - prices[:, None]
        reduced -= tf.reduce_sum(matching * reduced, 2, keepdims=True)
        taken = tf.reduce_sum(matching, 1)
        own = tf.one_hot(new, detections)[None, :, None] + tf.zeros_like(cost)

        def search(going: Tensor, distance: Tensor, via: Tensor, closed: Tensor, end: Tensor) -> tuple[Tensor, ...]:
            nearest = going * tf.one_hot(tf.argmin(tf.where(closed > 0, _FAR, distance), 1), slots)
            holder = tf.reduce_sum(matching * nearest[:, None], 2, keepdims=True)
            going = tf.reduce_sum(holder, 1)
            onward = tf.reduce_sum(nearest * distance, 1, keepdims=True) + tf.reduce_sum(holder * reduced, 1)
            closed += nearest
            better = (onward < distance) & (closed == 0) & (going > 0)
            via = tf.where(better[:, None], holder, via)
            return going, tf.where(better, onward, distance), via, closed, end + nearest * (1 - taken)

        nothing = tf.zeros_like(prices)
        start = (wanted, tf.gather(reduced, new, axis=1), own, nothing, nothing)
        _, distance, via, closed, end = tf.while_loop(lambda going, *_: tf.reduce_any(going > 0), search, start)
        prices += closed * (distance - tf.reduce_sum(end * distance, 1, keepdims=True))

        def shift(slot: Tensor, matching: Tensor) -> tuple[Tensor, Tensor]:
            mover = tf.reduce_sum(via * slot[:, None], 2, keepdims=True)
            return tf.reduce_sum(mover * matching, 1), matching + mover * (slot[:, None] - matching)

        return new + 1, tf.while_loop(lambda slot, _: tf.reduce_any(slot > 0), shift, (end, matching))[1], prices

    start = (0, tf.zeros_like(cost), tf.zeros_like(cost[:, 0]))
    return tf.transpose(tf.while_loop(lambda new, *_: new < detections, add, start)[1], (0, 2, 1))
