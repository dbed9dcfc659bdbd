"""RLDS and Sketchy, written by TFDS and TensorFlow themselves."""

import json

import numpy as np
import pytest
import tensorflow as tf
import tensorflow_datasets as tfds

from oat_data.readers import example
from oat_runtime.errors import OatError
from tests.data.recordings import LOSSY, SIZE, actions, assert_holds, encoded, frames, made

IMAGE = tfds.features.Image(shape=(*SIZE, 3), encoding_format="png")


def tensor(*shape, dtype=np.float32, **options):
    return tfds.features.Tensor(shape=shape, dtype=dtype, **options)


def write_rlds(root, action=None, image=IMAGE, make_action=lambda row: row):
    """Two shards of two episodes. As the format allows, the last step's action is not valid."""
    step = {
        "observation": {"image": image, "wrist": IMAGE, "instruction": tfds.features.Text()},
        "action": action or tensor(2),
        "is_last": np.bool_,
    }
    features = tfds.features.FeaturesDict({"steps": tfds.features.Dataset(step)})
    folder = root / "arm/1.0.0"
    for shard in range(2):
        with tf.io.TFRecordWriter(str(made(folder / f"arm-train.tfrecord-{shard:05d}-of-00002"))) as writer:
            for index in (2 * shard, 2 * shard + 1):
                rows = actions(index)
                rows[-1] = np.nan
                steps = [
                    {
                        "observation": {
                            "image": frame.astype(image.np_dtype),
                            "wrist": 0 * frame,
                            "instruction": "push",
                        },
                        "action": make_action(row),
                        "is_last": False,
                    }
                    for frame, row in zip(frames(index), rows, strict=True)
                ]
                writer.write(features.serialize_example({"steps": steps}))
    features.save_config(folder)
    splits = [{"name": "train", "shardLengths": ["2", "2"]}]
    (folder / "dataset_info.json").write_text(json.dumps({"name": "arm", "version": "1.0.0", "splits": splits}))
    return features, folder


@pytest.mark.parametrize("encoding", [None, "none", "bytes", "zlib"])
def test_rlds_passes_over_the_blank_camera(source, convert, encoding):
    write_rlds(source, image=tensor(*SIZE, 3, dtype=np.uint8, encoding=encoding) if encoding else IMAGE)
    dataset = convert(source)
    assert_holds(dataset, range(4))
    assert dataset.source["camera"] == "observation/image"


@pytest.mark.parametrize(
    ("dtype", "encoding"), [(None, None), (np.uint8, "none"), (np.float32, "none"), (np.uint8, "zlib")]
)
def test_large_features_are_read_in_pieces(source, convert, monkeypatch, dtype, encoding):
    monkeypatch.setattr(example, "PIECE_BYTES", 44)
    monkeypatch.setattr("oat_data.readers.arrays._BLOCK_BYTES", 2500)
    write_rlds(source, image=tensor(*SIZE, 3, dtype=dtype, encoding=encoding) if dtype else IMAGE)
    assert_holds(convert(source), range(4))


def test_a_dictionary_of_actions_has_a_stored_order(source, convert):
    action = {"world_vector": tensor(1), "gripper": tensor(dtype=np.float64)}
    write_rlds(source, action, make_action=lambda row: {"world_vector": row[1:], "gripper": float(row[0])})
    dataset = convert(source)
    assert_holds(dataset, range(4))
    assert dataset.source["action_keys"] == ["action/gripper", "action/world_vector"]
    chosen = convert(source, action=["world_vector", "gripper"])
    assert chosen.spec.action_names == ("action/world_vector", "action/gripper")
    np.testing.assert_array_equal(next(chosen.episodes()).actions, actions()[:-1, ::-1])


def test_the_older_spelling_of_features(source, convert):
    features, folder = write_rlds(source)
    (folder / "features.json").write_text(json.dumps(features.to_json()))
    assert "content" in features.to_json()
    assert_holds(convert(source), range(4))


def test_a_missing_shard_is_counted_and_a_cut_one_is_named(source, convert):
    first, second = sorted(write_rlds(source)[1].glob("*.tfrecord*"))
    second.write_bytes(second.read_bytes()[:-20])
    with pytest.raises(OatError, match=r"train/3.*cut short"):
        convert(source)
    second.unlink()
    dataset = convert(first.parent)
    assert_holds(dataset, range(2))
    assert "2 of the 4 episodes" in dataset.warnings[0]


def write_examples(path, steps, compression=""):
    with tf.io.TFRecordWriter(str(path), compression) as writer:
        for step in steps:
            record = tf.train.Example()
            for key, value in step.items():
                feature = record.features.feature[key]
                if isinstance(value, bytes):
                    feature.bytes_list.value.append(value)
                else:
                    feature.float_list.value.extend(value)
            writer.write(record.SerializeToString())


@pytest.mark.parametrize("compression", ["", "GZIP"])
def test_sketchy(source, convert, compression):
    for index in range(3):
        steps = [
            {"pixels/front": encoded(frame), "pixels/front/arrival_time": [0.1], "actions": row}
            for frame, row in zip(frames(index), actions(index), strict=True)
        ]
        write_examples(source / str(10**index), steps, compression)
    (source / "README").write_text("Three episodes.")
    dataset = convert(source)
    assert_holds(dataset, tolerance=LOSSY)
    assert dataset.spec.step_seconds == 0.1


def test_stills_are_refused(source, convert):
    write_examples(source / "stills.tfrecords", [{"image": encoded(frame), "x": [1.0]} for frame in frames()], "GZIP")
    with pytest.raises(OatError, match="still images"):
        convert(source)
