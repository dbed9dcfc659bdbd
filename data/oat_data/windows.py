"""The `tf.data` pipeline from shards of whole episodes to batches of windows."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from oat_data.layout import Layout
from oat_runtime.errors import OatError

SHUFFLE_BYTES = 256 << 20
_OPEN_SHARDS = 16


def windows(
    shards: Sequence[Path],
    lengths: Sequence[int],
    layout: Layout,
    length: int,
    hop: int,
    batch_size: int,
    seed: int | None,
    drop_remainder: bool,
) -> tf.data.Dataset:
    """See `Dataset.windows`. With no seed the windows come in order, the first of each episode at frame 0."""
    count = sum(math.ceil(max(frames - length + 1, 0) / hop) for frames in lengths)
    if drop_remainder and count < batch_size:
        raise OatError(f"{count} windows do not fill one batch of {batch_size}; use a smaller batch")
    # Overlapping windows are dealt over several passes. Otherwise the shuffle buffer would fill with near copies from
    # a few episodes.
    passes = 1 if seed is None else math.ceil(length / hop)
    features = layout.features

    def window(streams: dict[str, tf.Tensor], steps: tf.Tensor) -> dict[str, Any]:
        taken = {key: tf.gather(stream, steps[:-1] if key == "actions" else steps) for key, stream in streams.items()}
        cameras = {name: taken.pop(key) for name, key in layout.camera_keys.items()}
        return {"frames": next(iter(cameras.values()))} | taken | ({"cameras": cameras} if len(cameras) > 1 else {})

    def cut(record: tf.Tensor, offset: tf.Tensor, turn: tf.Tensor) -> tf.data.Dataset:
        stored = tf.io.parse_single_example(record, dict.fromkeys(features, tf.io.FixedLenFeature((), tf.string)))
        streams = {
            key: tf.reshape(tf.io.decode_raw(stored[key], dtype), (-1, *shape))
            for key, (dtype, shape) in features.items()
        }
        positions = tf.maximum(tf.shape(streams["frames"], tf.int64)[0] - length + 1, 0)
        # Wrapping round makes every start equally likely, and the count the same for every offset.
        starts = (tf.range(0, positions, hop) + offset) % tf.maximum(positions, 1)
        steps = starts[turn::passes, None] + tf.range(length, dtype=tf.int64)
        if "joints" not in features:
            return tf.data.Dataset.from_tensor_slices(steps).map(lambda step: window(streams, step))
        # By content, so that episodes stay apart when the windows of several data sets are mixed.
        episode = tf.strings.to_hash_bucket_fast(record, 2**62)
        return tf.data.Dataset.from_tensor_slices(steps).map(
            lambda step: window(streams, step) | {"origin": tf.stack([episode, step[0]])}
        )

    files = tf.data.Dataset.from_tensor_slices([str(shard) for shard in shards])
    if seed is None:
        zero = tf.constant(0, tf.int64)
        cuts = tf.data.TFRecordDataset(files).flat_map(lambda record: cut(record, zero, zero))
    else:
        cuts = _shuffled(files, len(shards), passes, seed).flat_map(cut)
        window_bytes = length * sum(math.prod(shape) for dtype, shape in features.values() if dtype == np.uint8)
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
