"""RLDS and Sketchy, written by TFDS and TensorFlow themselves."""

import json

import numpy as np
import pytest
import tensorflow as tf
import tensorflow_datasets as tfds

from oat_data import readers
from oat_data.readers import example
from oat_runtime.errors import OatError
from tests.data.recordings import LOSSY, SIZE, actions, assert_holds, encoded, frames, made

IMAGE = tfds.features.Image(shape=(*SIZE, 3), encoding_format="png")
FLAGS = ("is_first", "is_last", "is_terminal")


def tensor(*shape, dtype=np.float32, **options):
    return tfds.features.Tensor(shape=shape, dtype=dtype, **options)


def write_rlds(root, action=None, image=IMAGE, make_action=lambda row: row, change=lambda steps: steps):
    """Two shards of two episodes. As the format allows, the last step's action is not valid."""
    step = {
        "observation": {"image": image, "wrist": IMAGE, "state": tensor(2), "instruction": tfds.features.Text()},
        "action": action or tensor(2),
        **dict.fromkeys(FLAGS, np.bool_),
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
                            "state": np.nan_to_num(row) + 100,
                            "instruction": "push",
                        },
                        "action": make_action(row),
                        **dict.fromkeys(FLAGS, False),
                    }
                    for frame, row in zip(frames(index), rows, strict=True)
                ]
                writer.write(features.serialize_example({"steps": change(steps)}))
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


def test_rlds_gives_its_state_and_several_cameras(source, convert):
    write_rlds(source)
    with readers.open_source(source).entries[0].open() as streams:
        assert streams.joints == ("observation/state",)
    episode = next(convert(source, camera=["wrist", "image"], joints="state").episodes())
    np.testing.assert_array_equal(episode.cameras["observation/image"], frames())
    np.testing.assert_array_equal(episode.joints[:-1], actions()[:-1] + 100)


@pytest.mark.parametrize(
    ("declared", "shape"),
    [
        (tfds.features.Sequence(np.float32), (1,)),
        (tfds.features.Sequence(tfds.features.Sequence(np.float32)), (1, 1)),
        (tfds.features.Sequence(tensor(1, encoding="bytes")), (1, 1)),
        (tensor(None), (1,)),
        (tensor(None, encoding="zlib"), (1,)),
        (tensor(None, None, encoding="bytes"), (1, 1)),
    ],
    ids=["sequence", "nested", "of bytes", "free size", "compressed", "two free sizes"],
)
def test_a_part_of_the_action_whose_size_is_not_declared(source, convert, declared, shape):
    action = {"arm": tensor(1), "wrist": declared}
    write_rlds(source, action, make_action=lambda row: {"arm": row[:1], "wrist": row[1:].reshape(shape)})
    assert_holds(convert(source), range(4))


def test_a_part_of_the_action_that_changes_its_size_is_not_left_out(source, convert):
    action = {"arm": tensor(2), "wrist": tfds.features.Sequence(np.float32)}
    write_rlds(source, action, make_action=lambda row: {"arm": row, "wrist": row[: 1 + (row[0] > 2)]})
    with pytest.raises(OatError, match="'action/wrist' changes its length"):
        convert(source)


def idle(step, **flags):
    return step | {"action": np.zeros(2, np.float32)} | flags


@pytest.mark.parametrize(
    "change",
    [
        lambda steps: [*steps[:-1], steps[-1] | {"is_last": True}, idle(steps[0]), idle(steps[0])],
        lambda steps: [*steps[:-1], *[steps[-1] | {"is_last": True}] * 3],
        lambda steps: [*steps[:-1], steps[-1] | {"is_terminal": True}, idle(steps[0])],
        lambda steps: [idle(steps[3]), idle(steps[3]), steps[0] | {"is_first": True}, *steps[1:]],
        lambda steps: [step | {"is_last": True, "is_terminal": at > 2} for at, step in enumerate(steps)],
    ],
    ids=["zeros", "the last again", "after a terminal", "in front", "none, with flags that say nothing"],
)
def test_padding_is_left_out(source, convert, change):
    write_rlds(source, change=change)
    assert_holds(convert(source), range(4))


def test_two_episodes_in_a_record_are_not_joined(source, convert):
    write_rlds(source, change=lambda steps: [step | {"is_first": at % 3 == 0} for at, step in enumerate(steps)])
    with pytest.raises(OatError, match="is_first starts a second episode at its step 3"):
        convert(source)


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
                elif isinstance(value, int):
                    feature.int64_list.value.append(value)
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


def test_steps_with_whole_stamps_have_times(source, convert):
    steps = [
        {"image": encoded(frame), "action": row, "timestamp_ms": 50 * at}
        for at, (frame, row) in enumerate(zip(frames(), actions(), strict=True))
    ]
    write_examples(source / "run.tfrecord", steps)
    np.testing.assert_allclose(next(convert(source).episodes()).times, np.arange(6) / 20)


def test_stills_are_refused(source, convert):
    write_examples(source / "stills.tfrecords", [{"image": encoded(frame), "x": [1.0]} for frame in frames()], "GZIP")
    with pytest.raises(OatError, match="still images"):
        convert(source)
