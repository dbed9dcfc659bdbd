"""What differs when there are several replicas or several workers."""

from typing import Any

import tensorflow as tf


def is_chief() -> bool:
    """Whether this is the worker that writes."""
    return bool(tf.distribute.get_strategy().extended.should_checkpoint) if tf.distribute.has_strategy() else True


def agree(strategy: tf.distribute.Strategy, *values: float) -> list[float]:
    """The mean of each value over the workers. It waits until each has called it."""
    if not isinstance(strategy, tf.distribute.MultiWorkerMirroredStrategy):
        return list(values)
    mine = strategy.experimental_distribute_values_from_function(lambda _: tf.constant(values, tf.float64))
    return (strategy.reduce("SUM", mine, None).numpy() / strategy.num_replicas_in_sync).tolist()


def own_part(batch: Any) -> Any:
    """This replica's examples of a global batch. One that does not divide is filled up from its start."""
    replica = tf.distribute.get_replica_context()
    if replica.num_replicas_in_sync == 1:
        return batch
    count = tf.nest.flatten(batch)[0].shape[0]
    each = -(-count // replica.num_replicas_in_sync)
    mine = (replica.replica_id_in_sync_group * each + tf.range(each)) % count
    return tf.nest.map_structure(lambda x: tf.gather(x, mine), batch)
