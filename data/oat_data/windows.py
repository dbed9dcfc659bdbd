"""The `tf.data` pipeline from shards of whole episodes to batches of windows."""

import math
from collections.abc import Sequence
from pathlib import Path

import tensorflow as tf

from oat_runtime.errors import OatError
from oat_runtime.spec import Spec

SHUFFLE_BYTES = 256 << 20
_OPEN_SHARDS = 16


def windows(
    shards: Sequence[Path],
    lengths: Sequence[int],
    spec: Spec,
    length: int,
    hop: int,
    batch_size: int,
    seed: int | None,
    drop_remainder: bool,
    masks: bool,
) -> tf.data.Dataset:
    """See `Dataset.windows`. With no seed the windows come in order, the first of each episode at frame 0."""
    count = sum(math.ceil(max(frames - length + 1, 0) / hop) for frames in lengths)
    if drop_remainder and count < batch_size:
        raise OatError(f"{count} windows do not fill one batch of {batch_size}; use a smaller batch")
    # Overlapping windows are dealt over several passes. Otherwise the shuffle buffer would fill with near copies from
    # a few episodes.
    passes = 1 if seed is None else math.ceil(length / hop)
    shapes = {"frames": (-1, *spec.size, 3)} | ({"masks": (-1, *spec.size)} if masks else {})

    def cut(record: tf.Tensor, offset: tf.Tensor, turn: tf.Tensor) -> tf.data.Dataset:
        stored = tf.io.parse_single_example(
            record, dict.fromkeys((*shapes, "actions"), tf.io.FixedLenFeature((), tf.string))
        )
        films = {key: tf.reshape(tf.io.decode_raw(stored[key], tf.uint8), shape) for key, shape in shapes.items()}
        actions = tf.reshape(tf.io.decode_raw(stored["actions"], tf.float32), (-1, spec.action_width))
        positions = tf.maximum(tf.shape(films["frames"], tf.int64)[0] - length + 1, 0)
        # Wrapping round makes every start equally likely, and the count the same for every offset.
        starts = (tf.range(0, positions, hop) + offset) % tf.maximum(positions, 1)
        steps = starts[turn::passes, None] + tf.range(length, dtype=tf.int64)
        return tf.data.Dataset.from_tensor_slices(steps).map(
            lambda step: (
                {key: tf.gather(films[key], step) for key in films} | {"actions": tf.gather(actions, step[:-1])}
            )
        )

    files = tf.data.Dataset.from_tensor_slices([str(shard) for shard in shards])
    if seed is None:
        zero = tf.constant(0, tf.int64)
        cuts = tf.data.TFRecordDataset(files).flat_map(lambda record: cut(record, zero, zero))
    else:
        cuts = _shuffled(files, len(shards), passes, seed).flat_map(cut)
        window_bytes = length * spec.size[0] * spec.size[1] * (3 + masks)
        cuts = cuts.shuffle(min(count, max(SHUFFLE_BYTES // window_bytes, batch_size)), seed)
    cuts = cuts.apply(tf.data.experimental.assert_cardinality(count))
    options = tf.data.Options()
    # Sharding by file would give workers unequal numbers of batches, and small sets have one file.
    options.experimental_distribute.auto_shard_policy = tf.data.experimental.AutoShardPolicy.DATA
    return cuts.batch(batch_size, drop_remainder).prefetch(2).with_options(options)


def _shuffled(files: tf.data.Dataset, shards: int, passes: int, seed: int) -> tf.data.Dataset:
    """Each record once a pass, as (record, offset, pass). An episode's offset is new each epoch and lasts the epoch."""

    def read(path: tf.Tensor, shard: tf.Tensor, key: tf.Tensor, turn: tf.Tensor) -> tf.data.Dataset:
        def offset(index: tf.Tensor) -> tf.Tensor:
            return tf.random.stateless_uniform((), tf.stack([key, shard * 2**32 + index]), 0, 2**40, tf.int64)

        return tf.data.TFRecordDataset(path).enumerate().map(lambda index, record: (record, offset(index), turn))

    def epoch(key: tf.Tensor) -> tf.data.Dataset:
        return files.enumerate().flat_map(
            lambda shard, path: tf.data.Dataset.range(passes).map(lambda turn: (path, shard, key, turn))
        )

    keys = tf.data.Dataset.random(seed, rerandomize_each_iteration=True).take(1)
    visits = keys.flat_map(epoch).shuffle(shards * passes, seed)
    return visits.interleave(read, cycle_length=_OPEN_SHARDS)
