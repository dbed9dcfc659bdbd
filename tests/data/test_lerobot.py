import json
import shutil

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from oat_runtime.errors import OatError
from tests.data.recordings import H264, LOSSY, actions, assert_holds, encoded, frames, made, video

CAMERA = "observation.images.top"
FIRST_CATALOGUE = "meta/episodes/chunk-000/file-000.parquet"


def write_info(root, version, kind, count, **templates):
    features = {
        CAMERA: {"dtype": kind, "shape": [16, 24, 3], "names": ["height", "width", "channel"]},
        "action": {"dtype": "float32", "shape": [2], "names": {"motors": ["pan", "lift"]}},
        "observation.state": {"dtype": "float32", "shape": [2], "names": [["elbow", "wrist"]]},
        "timestamp": {"dtype": "float32", "shape": [1], "names": None},
    }
    info = {"codebase_version": version, "fps": 10, "total_episodes": count, "chunks_size": 2, "features": features}
    made(root / "meta/info.json").write_text(json.dumps(info | templates))


def rows(index, kind, start=0.0):
    columns = {
        "action": actions(index).tolist(),
        "observation.state": (actions(index) + 100).tolist(),
        "frame_index": range(6),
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


def write_v3(root, kind="video", film=frames, codec=H264, start=0.0):
    """Five episodes. The tables, the videos and the catalogue each roll over to a second file at a different one."""
    data = "data/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet"
    videos = "videos/{video_key}/chunk-{chunk_index:03d}/file-{file_index:03d}.mp4"
    write_info(root, "v3.0", kind, 5, data_path=data, video_path=videos if kind == "video" else None)
    catalogue = [{"episode_index": index, "length": 6} for index in range(5)]
    for file, held in enumerate([(0, 1), (2, 3, 4)]):
        joined = pa.concat_tables(rows(index, kind, start) for index in held)
        pq.write_table(joined, made(root / data.format(chunk_index=0, file_index=file)), row_group_size=8)
        for index in held:
            catalogue[index] |= {"data/chunk_index": 0, "data/file_index": file}
    for chunk, held in enumerate([(0, 1, 2), (3, 4)] if kind == "video" else []):
        data = video(np.concatenate([film(index) for index in held]), codec=codec)
        ends = np.cumsum([0, *(len(film(index)) for index in held)]) / 10
        made(root / videos.format(video_key=CAMERA, chunk_index=chunk, file_index=0)).write_bytes(data)
        for place, index in enumerate(held):
            where = {
                "chunk_index": chunk,
                "file_index": 0,
                "from_timestamp": ends[place],
                "to_timestamp": ends[place + 1],
            }
            catalogue[index] |= {f"videos/{CAMERA}/{key}": value for key, value in where.items()}
    for file, part in enumerate([catalogue[:4], catalogue[4:]]):
        pq.write_table(pa.Table.from_pylist(part), made(root / f"meta/episodes/chunk-000/file-{file:03d}.parquet"))
    return root


def change_info(root, change):
    info = json.loads((root / "meta/info.json").read_text())
    change(info)
    (root / "meta/info.json").write_text(json.dumps(info))


def change_table(path, keep=None, **columns):
    table = pq.read_table(path)
    table = table.take(keep) if keep else table
    pq.write_table(pa.table(table.to_pydict() | columns), path)


@pytest.mark.parametrize(("kind", "tolerance"), [("video", LOSSY), ("image", 0)])
def test_v2(source, convert, kind, tolerance):
    dataset = convert(write_v2(source, kind), joints="state")
    episode = next(dataset.episodes())
    np.testing.assert_array_equal(episode.joints, actions() + 100)
    np.testing.assert_allclose(episode.times, np.arange(6) / 10, atol=1e-6)
    assert dataset.spec.joint_names == ("elbow", "wrist")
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


def test_a_shared_video_with_open_groups_of_pictures(source, convert):
    codec = ("libx265", "yuv444p", {"x265-params": "log-level=none:keyint=4:bframes=3:b-adapt=0:crf=0:pools=none"})
    assert_holds(convert(write_v3(source, codec=codec)), range(5), LOSSY)


def test_a_late_clock_takes_no_frame_from_the_next_episode(source, convert):
    assert_holds(convert(write_v3(source, start=0.1)), range(5), LOSSY)


@pytest.mark.parametrize("overlap", [False, True], ids=["as it ends", "where the next begins"])
def test_a_short_part_of_a_shared_video_takes_no_frame_from_the_next(source, convert, overlap):
    write_v3(source, film=lambda index: frames(index)[: 4 if index == 1 else 6])
    if overlap:
        change_table(source / FIRST_CATALOGUE, **{f"videos/{CAMERA}/to_timestamp": [0.6, 1.2, 1.6, 0.6]})
    dataset = convert(source, skip_bad=True)
    assert_holds(dataset, [0, 2, 3, 4], LOSSY)
    assert "episode_000001: it has 6 rows" in dataset.warnings[0]
    assert "after 4 frames" in dataset.warnings[0]


@pytest.mark.parametrize("renumbered", [{}, {"frame_index": range(5)}, {"timestamp": np.arange(5) / 10}])
def test_a_row_cut_out_splits_the_episode(source, convert, renumbered):
    change_table(next(write_v2(source, count=1).rglob("*.parquet")), [0, 1, 2, 4, 5], **renumbered)
    dataset = convert(source)
    for episode, steps in zip(dataset.episodes(), ([0, 1, 2], [4, 5]), strict=True):
        np.testing.assert_allclose(episode.frames.astype(int), frames()[steps], atol=LOSSY)
        np.testing.assert_array_equal(episode.actions, actions()[steps[:-1]])
    assert any("jumps at row 3" in warning for warning in dataset.warnings)


@pytest.mark.parametrize(
    "name", [FIRST_CATALOGUE, "data/chunk-000/file-001.parquet", f"videos/{CAMERA}/chunk-001/file-000.mp4"]
)
def test_a_file_that_was_never_closed_is_named(source, convert, name):
    path = write_v3(source) / name
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(OatError, match=f"{path.parent.name}/{path.name} is damaged, or was never closed"):
        convert(source)


def test_a_cut_line_of_the_catalogue_is_named(source, convert):
    (write_v2(source, "image") / "meta/episodes.jsonl").write_text('{"episode_index": 0}\n\n{"episode_in')
    with pytest.raises(OatError, match=r"meta/episodes\.jsonl: line 3"):
        convert(source)


@pytest.mark.parametrize("listed", [[0, 0, 0, 0], [7, 7, 1, 1]], ids=["another file", "no file"])
def test_rows_are_found_despite_a_stale_file_index(source, convert, listed):
    change_table(write_v3(source, "image") / FIRST_CATALOGUE, **{"data/file_index": listed})
    assert_holds(convert(source), range(5))


@pytest.mark.parametrize("listed", [[0, 0, 0, 0], [0, 0, 7, 1]], ids=["another file", "no file"])
def test_a_stale_index_of_videos_is_blamed_on_the_metadata(source, convert, listed):
    change_table(write_v3(source) / FIRST_CATALOGUE, **{f"videos/{CAMERA}/chunk_index": listed})
    with pytest.raises(OatError, match="meta/episodes"):
        convert(source)


def test_without_a_catalogue_only_videos_cannot_be_placed(source, convert):
    for kind in ("image", "video"):
        shutil.rmtree(write_v3(source / kind, kind) / "meta/episodes")
    assert_holds(convert(source / "image"), range(5))
    with pytest.raises(OatError, match="meta/episodes is missing"):
        convert(source / "video")


def test_rows_that_the_catalogue_lacks_are_no_partial_download(source, convert):
    (write_v3(source, "image") / "meta/episodes/chunk-000/file-001.parquet").unlink()
    dataset = convert(source)
    assert_holds(dataset, range(4))
    assert dataset.warnings == ["left out 1 episode(s) that have rows but no entry in meta/episodes, first 4"]


@pytest.mark.parametrize("mark", [{"info": {"is_depth_map": True}}, {"video_info": {"video.is_depth_map": True}}])
def test_a_depth_map_is_read_only_on_request(source, convert, mark):
    for folder in list(write_v2(source, count=1).glob(f"videos/*/{CAMERA}")):
        shutil.copytree(folder, folder.with_name("range"))
    change_info(source, lambda info: info["features"].update(range={"dtype": "video", **mark}))
    assert convert(source).spec.camera_names == (CAMERA,)
    assert convert(source, camera=["range", "top"]).spec.camera_names == ("range", CAMERA)


@pytest.mark.parametrize("field", ["chunk_index", "episode_index"])
def test_paths_that_misname_the_chunk(source, convert, field):
    path = write_v2(source) / "meta/info.json"
    path.write_text(path.read_text().replace("episode_chunk", field))
    assert_holds(convert(source), tolerance=LOSSY)


def test_a_missing_video_is_named_with_its_folder(source, convert):
    path = next(write_v2(source).rglob("episode_000002.mp4"))
    path.unlink()
    assert f"episode_000002.mp4 is missing in {path.parent}" in convert(source).warnings[0]


def test_missing_metadata_is_named(source, convert):
    (write_v2(source, "image") / "meta/info.json").unlink()
    with pytest.raises(OatError, match=f"meta/info.json is missing in {source}"):
        convert(source)
