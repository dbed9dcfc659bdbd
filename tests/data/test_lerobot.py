import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from oat_runtime.errors import OatError
from tests.data.recordings import LOSSY, actions, assert_holds, encoded, frames, made, video

CAMERA = "observation.images.top"


def write_info(root, version, kind, count, **templates):
    features = {
        CAMERA: {"dtype": kind, "shape": [16, 24, 3], "names": ["height", "width", "channel"]},
        "action": {"dtype": "float32", "shape": [2], "names": {"motors": ["pan", "lift"]}},
        "timestamp": {"dtype": "float32", "shape": [1], "names": None},
    }
    info = {"codebase_version": version, "fps": 10, "total_episodes": count, "chunks_size": 2, "features": features}
    made(root / "meta/info.json").write_text(json.dumps(info | templates))


def rows(index, kind, start=0.0):
    columns = {
        "action": actions(index).tolist(),
        "timestamp": np.float32(start + np.arange(6) / 10),
        "episode_index": [index] * 6,
    }
    if kind == "image":
        columns[CAMERA] = [{"bytes": encoded(frame, "PNG"), "path": "gone.png"} for frame in frames(index)]
    return pa.table(columns)


def write_v2(root, kind="video", count=3, start=0.0, film=frames):
    data = "data/chunk-{episode_chunk:03d}/episode_{episode_index:06d}.parquet"
    videos = "videos/chunk-{episode_chunk:03d}/{video_key}/episode_{episode_index:06d}.mp4"
    write_info(root, "v2.1", kind, count, data_path=data, video_path=videos)
    for index in range(count):
        fields = {"episode_chunk": index // 2, "episode_index": index, "video_key": CAMERA}
        pq.write_table(rows(index, kind, start), made(root / data.format(**fields)))
        if kind == "video":
            made(root / videos.format(**fields)).write_bytes(video(film(index)))
    return root


def write_v3(root, kind="video"):
    """Five episodes. The tables, the videos and the catalogue each roll over to a second file at a different one."""
    data = "data/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet"
    videos = "videos/{video_key}/chunk-{chunk_index:03d}/file-{file_index:03d}.mp4"
    write_info(root, "v3.0", kind, 5, data_path=data, video_path=videos if kind == "video" else None)
    catalogue = [{"episode_index": index, "length": 6} for index in range(5)]
    for file, held in enumerate([(0, 1), (2, 3, 4)]):
        joined = pa.concat_tables(rows(index, kind) for index in held)
        pq.write_table(joined, made(root / data.format(chunk_index=0, file_index=file)), row_group_size=8)
        for index in held:
            catalogue[index] |= {"data/chunk_index": 0, "data/file_index": file}
    for chunk, held in enumerate([(0, 1, 2), (3, 4)] if kind == "video" else []):
        film = video(np.concatenate([frames(index) for index in held]))
        made(root / videos.format(video_key=CAMERA, chunk_index=chunk, file_index=0)).write_bytes(film)
        for place, index in enumerate(held):
            where = {"chunk_index": chunk, "file_index": 0, "from_timestamp": place * 0.6}
            catalogue[index] |= {f"videos/{CAMERA}/{key}": value for key, value in where.items()}
    for file, part in enumerate([catalogue[:4], catalogue[4:]]):
        pq.write_table(pa.Table.from_pylist(part), made(root / f"meta/episodes/chunk-000/file-{file:03d}.parquet"))
    return root


@pytest.mark.parametrize(("kind", "tolerance"), [("video", LOSSY), ("image", 0)])
def test_v2(source, convert, kind, tolerance):
    dataset = convert(write_v2(source, kind))
    assert_holds(dataset, tolerance=tolerance)
    assert (dataset.spec.action_names, dataset.spec.step_seconds) == (("pan", "lift"), 0.1)


@pytest.mark.parametrize(("kind", "tolerance"), [("video", LOSSY), ("image", 0)])
def test_v3_across_files(source, convert, kind, tolerance):
    assert_holds(convert(write_v3(source, kind)), range(5), tolerance)


def test_a_clock_that_starts_late_does_not_shift_a_video_with_a_frame_for_each_row(source, convert):
    assert_holds(convert(write_v2(source, start=0.1)), tolerance=LOSSY)


def test_a_video_longer_than_its_table_is_read_by_timestamp(source, convert):
    write_v2(source, start=0.1, film=lambda index: np.concatenate([frames(9)[:1], frames(index)]))
    assert_holds(convert(source), tolerance=LOSSY)


def test_a_short_video_is_named(source, convert):
    write_v2(source, film=lambda index: frames(index)[: 4 if index == 1 else 6])
    with pytest.raises(OatError, match=r"episode_000001.* no frame at 0\.400 s"):
        convert(source)


def test_a_partial_download_is_counted(source, convert):
    write_v2(source, count=6)
    next(source.rglob("episode_000001.parquet")).unlink()
    next(source.rglob("episode_000002.parquet")).unlink()
    next(source.rglob("episode_000004.mp4")).unlink()
    dataset = convert(source)
    assert_holds(dataset, [0, 3, 5], LOSSY)
    assert "2 of the 6 episodes listed are missing" in dataset.warnings[0]
    assert "1 of 4 episodes are incomplete" in dataset.warnings[1]


def test_git_lfs_pointers_count_as_not_downloaded(source, convert):
    write_v2(source, count=5)
    for name in ("episode_000001.parquet", "episode_000003.mp4"):
        next(source.rglob(name)).write_text("version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n")
    dataset = convert(source)
    assert_holds(dataset, [0, 2, 4], LOSSY)
    assert "1 of the 5 episodes listed are missing" in dataset.warnings[0]
    assert "1 of 4 episodes are incomplete" in dataset.warnings[1]


def test_rows_out_of_order_are_not_paired_with_frames_in_order(source, convert):
    table = next(write_v2(source).rglob("episode_000001.parquet"))
    pq.write_table(pq.read_table(table).take([0, 2, 1, 3, 4, 5]), table)
    with pytest.raises(OatError, match=r"episode_000001.*go backwards"):
        convert(source)


@pytest.mark.parametrize(("text", "cause"), [("{", "is not valid JSON"), ('{"codebase_version": "v2.1"}', "lacks")])
def test_damaged_metadata_is_named(source, convert, text, cause):
    (write_v2(source, "image") / "meta/info.json").write_text(text)
    with pytest.raises(OatError, match=f"info.json {cause}"):
        convert(source)


def test_v1_is_refused(source, convert):
    write_info(source, "v1.6", "video", 1)
    with pytest.raises(OatError, match=r"LeRobot v1\.6"):
        convert(source)
