"""The stored format, its splits, its statistics and its windows."""

import collections
import json
import shutil

import numpy as np
import pytest
import tensorflow_datasets as tfds

import oat_data
from oat_data import Episode, builder, splits
from oat_runtime.errors import OatError
from tests.data.recordings import STORED, assert_holds, episodes, frames, write_npz


def test_the_stored_set_of_format_1_still_opens():
    """It holds `episodes()` with masks, converted with `step_seconds=0.1`. Never write it anew."""
    dataset = oat_data.load(STORED)
    assert_holds(dataset)
    for episode in dataset.episodes():
        np.testing.assert_array_equal(episode.masks, episode.frames[..., 2] > 20)
    assert (dataset.spec.size, dataset.spec.action_width, dataset.spec.step_seconds) == ((16, 24), 2, 0.1)
    (batch,) = dataset.windows("all", length=6).as_numpy_iterator()
    assert sorted(window.tobytes() for window in batch["frames"]) == [frames(index).tobytes() for index in range(3)]


def test_windows_carry_their_own_masks_if_asked():
    (batch,) = oat_data.load(STORED).windows("all", length=4, shuffle=True, masks=True).as_numpy_iterator()
    np.testing.assert_array_equal(batch["masks"], batch["frames"][..., 2] > 20)


def test_a_newer_format_and_a_damaged_copy_are_refused(tmp_path):
    copy = shutil.copytree(STORED, tmp_path / "copy")
    shard = next(copy.glob("*-train.*"))
    shard.write_bytes(shard.read_bytes()[:-9])
    with pytest.raises(OatError, match="cut short"):
        list(oat_data.load(copy).episodes())
    shard.unlink()
    with pytest.raises(OatError, match="lacks some of its train files"):
        oat_data.load(copy).windows("train", 3)
    (copy / "metadata.json").write_text(json.dumps({"oat_format": 3}))
    with pytest.raises(OatError, match="format 3"):
        oat_data.load(copy)


@pytest.mark.parametrize("left", [None, b"", b'{"oat_format": 1, "fingerprint": "75', b'{"oat_format": 1}', b"\0" * 99])
def test_damaged_metadata_is_named_and_may_be_overwritten(tmp_path, left):
    path = shutil.copytree(STORED, tmp_path / "copy") / "metadata.json"
    path.unlink() if left is None else path.write_bytes(left)
    with pytest.raises(OatError, match=r"damaged data set: its metadata\.json"):
        oat_data.load(path.parent)
    assert_holds(oat_data.convert(episodes(), path.parent, overwrite=True))


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda stored: stored[:999] + b"?" + stored[1000:], r"oat_episodes-train\.tfrecord.* damaged"),
        (lambda stored: stored[:-9], r"oat_episodes-train\.tfrecord.* cut short"),
        (lambda stored: b"", "other train episodes than it lists"),
    ],
)
def test_windows_name_a_damaged_shard_before_training_starts(tmp_path, spoil, cause):
    shard = next(shutil.copytree(STORED, tmp_path / "copy").glob("*-train.*"))
    shard.write_bytes(spoil(shard.read_bytes()))
    with pytest.raises(OatError, match=cause):
        oat_data.load(shard.parent).windows("all", 3)


def test_tfds_reads_every_shard(convert, monkeypatch):
    monkeypatch.setattr(builder, "SHARD_BYTES", 1)
    dataset = convert(episodes(20))
    assert_holds(dataset, range(20))
    opened = tfds.builder_from_directory(dataset.path)
    assert opened.info.splits["train"].num_shards == len(dataset.names("train")) > 10
    examples = {example["name"].decode(): example for example in tfds.as_numpy(opened.as_dataset(split="train"))}
    assert sorted(examples) == sorted(dataset.names("train"))
    for episode in dataset.episodes("train"):
        np.testing.assert_array_equal(examples[episode.name]["frames"], episode.frames)
        np.testing.assert_array_equal(examples[episode.name]["actions"], episode.actions)


def test_tfds_makes_no_look_up_of_cloud_buckets():
    assert tfds.core.utils.gcs_utils._is_gcs_disabled


def test_the_builder_does_not_reuse_a_build_of_other_options_or_files(source, tmp_path):
    def build(**options):
        config = builder.RecordingConfig(source=str(source), options=options)
        made = builder.OatEpisodes(config=config, data_dir=tmp_path / "tfds")
        made.download_and_prepare()
        return oat_data.load(made.data_dir)

    write_npz(source)
    assert_holds(build())
    assert build(size="8x8").spec.size == (8, 8)
    write_npz(source, 4)
    assert_holds(build(), range(4))


def test_splits_are_7_2_1_and_last_when_episodes_are_added():
    names = [f"episode_{index}" for index in range(5000)]
    dealt = splits.assign(names, names)
    assert [dealt.count(split) / 5000 for split in splits.SPLITS] == pytest.approx([0.7, 0.2, 0.1], abs=0.02)
    assert splits.assign(names[100:300], names[100:300]) == dealt[100:300]


def test_a_tiny_set_has_all_three_splits():
    for start in range(300):
        names = [str(start * 10 + index) for index in range(3 + start % 4)]
        assert set(splits.assign(names, names)) == set(splits.SPLITS)


@pytest.mark.parametrize(
    ("count", "shares", "sizes"),
    [(24, (7, 2, 1), [17, 5, 2]), (9, (80, 10, 10), [7, 1, 1]), (5, (1, 1, 0), [3, 2, 0]), (1, (1, 8, 1), [1, 0, 0])],
)
def test_shares_are_dealt_exactly(count, shares, sizes):
    names = [str(index) for index in range(count)]
    assert [splits.deal(names, names, shares).count(split) for split in splits.SPLITS] == sizes


def test_a_starved_training_split_is_named_and_the_flag_mends_it(convert):
    names = [str(number) for number in range(99)]
    unlucky = [name for name, split in zip(names, splits.assign(names, names), strict=True) if split != "train"]
    made = [Episode(frames(index), episode.actions, name=unlucky[index]) for index, episode in enumerate(episodes(9))]
    assert convert(made).warnings == [
        "the split by names trains on only 1 of 9 episodes; --split 70,20,10 would train on 6"
    ]
    dataset = convert(made, split="70,20,10")
    assert ([len(dataset.names(split)) for split in splits.SPLITS], dataset.warnings) == ([6, 2, 1], [])


@pytest.mark.parametrize("shares", [None, (2, 1, 1)])
def test_copies_share_a_split(convert, shares):
    dataset = convert(episodes(6) * 2, split=shares)
    assert "6 of 12 episodes are exact copies" in dataset.warnings[0]
    for split in splits.SPLITS:
        assert set(collections.Counter(int(name) % 6 for name in dataset.names(split)).values()) == {2}


def test_statistics_come_from_training_and_do_not_magnify_noise(convert):
    random = np.random.default_rng(0)
    dataset = convert(Episode(frames(), random.normal([0, 5, 3], [2, 1e-6, 0], (5, 3))) for _ in range(12))
    rows = np.concatenate([episode.actions for episode in dataset.episodes("train")]).astype(float)
    statistics = dataset.spec.actions
    np.testing.assert_allclose([statistics.mean, statistics.std], [rows.mean(0), rows.std(0)], rtol=1e-6)
    np.testing.assert_array_equal([statistics.low, statistics.high], [rows.min(0), rows.max(0)])
    assert np.abs((rows - statistics.mean) / statistics.scale)[:, 1:].max() < 0.01


LENGTHS = (2, 4, 5, 11, 17, 30)


@pytest.fixture(scope="module")
def labelled(tmp_path_factory):
    """Each frame and each action spell their episode and their step."""
    labels = [np.uint8([[index, step, 99] for step in range(length)]) for index, length in enumerate(LENGTHS)]
    made = [Episode(np.tile(rows[:, None, None], (1, 4, 6, 1)), rows[:-1, :2]) for rows in labels]
    return oat_data.convert(made, tmp_path_factory.mktemp("labelled"))


def starts(windows):
    found = []
    for batch in windows.as_numpy_iterator():
        for labels, rows in zip(batch["frames"][:, :, 0, 0, :2].tolist(), batch["actions"].tolist(), strict=True):
            index, start = labels[0]
            assert labels == [[index, start + step] for step in range(4)]
            assert rows == labels[:-1]
            found.append((index, start))
    return found


@pytest.mark.parametrize("shuffle", [False, True])
def test_every_window_once_and_none_across_episodes(labelled, shuffle):
    found = starts(labelled.windows("all", 4, 5, shuffle, hop=1))
    assert sorted(found) == [(index, start) for index, length in enumerate(LENGTHS) for start in range(length - 3)]


def test_epochs_differ_and_a_seed_repeats_them(labelled):
    one, again = (labelled.windows("all", 4, 5, True, seed=3) for _ in range(2))
    epochs = [starts(one), starts(one)]
    assert set(epochs[0]) != set(epochs[1])
    assert [starts(again), starts(again)] == epochs


def test_windows_that_cannot_be_made(labelled):
    with pytest.raises(OatError, match=r"shorter than the window of 31 frames \(the longest has 30\)"):
        labelled.windows("all", 31)
    with pytest.raises(OatError, match="no split 'val'"):
        labelled.windows("val")
