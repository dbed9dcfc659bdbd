"""One episode of noise, which no format can compress, saved in each format. Each writer imports its own library."""

import io
import json
from pathlib import Path

import numpy as np
from PIL import Image

SIDE, FPS, ACTION_WIDTH = 64, 10, 7


def write(name: str, folder: Path, length: int) -> None:
    random = np.random.default_rng(0)
    frames = random.integers(0, 256, (length, SIDE, SIDE, 3), np.uint8)
    WRITERS[name](folder, frames, random.normal(size=(length, ACTION_WIDTH)).astype(np.float32))


def _npz(folder: Path, frames: np.ndarray, actions: np.ndarray) -> None:
    np.savez(folder / "0.npz", frames=frames, actions=actions)


def _hdf5(folder: Path, frames: np.ndarray, actions: np.ndarray) -> None:
    import h5py

    with h5py.File(folder / "0.hdf5", "w") as file:
        file.update({"frames": frames, "actions": actions})


def _zarr(folder: Path, frames: np.ndarray, actions: np.ndarray) -> None:
    import zarr

    group = zarr.open_group(folder / "0.zarr", mode="w")
    group.create_array("frames", data=frames)
    group.create_array("actions", data=actions)


def _images(folder: Path, frames: np.ndarray, actions: np.ndarray) -> None:
    for step, frame in enumerate(frames):
        (folder / f"frame_{step}.png").write_bytes(_png(frame))
    np.savetxt(folder / "actions.csv", actions, delimiter=",")


def _video(folder: Path, frames: np.ndarray, actions: np.ndarray) -> None:
    import av

    with av.open(folder / "0.mp4", "w") as container:
        stream = container.add_stream("libx264", FPS, {"preset": "ultrafast"})
        stream.height = stream.width = SIDE
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
        container.mux(stream.encode())
    np.save(folder / "0.npy", actions)


def _lerobot(folder: Path, frames: np.ndarray, actions: np.ndarray) -> None:
    """With the images in Parquet, which costs more than with videos."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    images = [{"bytes": _png(frame), "path": ""} for frame in frames]
    columns = {"image": images, "action": actions.tolist(), "timestamp": np.arange(len(frames)) / FPS}
    pq.write_table(pa.table(columns), folder / "episode_0.parquet")
    features = {key: {"dtype": "image" if key == "image" else "float32"} for key in columns}
    info = {"codebase_version": "v2.1", "fps": FPS, "total_episodes": 1, "features": features}
    (folder / "meta").mkdir()
    (folder / "meta/info.json").write_text(json.dumps(info | {"data_path": "episode_{episode_index}.parquet"}))


def _rlds(folder: Path, frames: np.ndarray, actions: np.ndarray) -> None:
    import tensorflow_datasets as tfds

    from oat_data import records

    step = {
        "image": tfds.features.Image(shape=(SIDE, SIDE, 3)),
        "action": tfds.features.Tensor(shape=(ACTION_WIDTH,), dtype=np.float32),
    }
    features = tfds.features.FeaturesDict({"steps": tfds.features.Dataset(step)})
    steps = [
        {"image": io.BytesIO(_png(frame)), "action": action} for frame, action in zip(frames, actions, strict=True)
    ]
    with (folder / "arm-train.tfrecord-00000-of-00001").open("wb") as file:
        records.write(file, [features.serialize_example({"steps": steps})])
    features.save_config(folder)
    splits = [{"name": "train", "shardLengths": ["1"]}]
    (folder / "dataset_info.json").write_text(json.dumps({"name": "arm", "version": "1.0.0", "splits": splits}))


def _sketchy(folder: Path, frames: np.ndarray, actions: np.ndarray) -> None:
    from tensorflow_datasets.proto import tf_example_pb2

    from oat_data import records

    steps = (
        {"pixels/front": {"bytes_list": {"value": [_png(frame)]}}, "actions": {"float_list": {"value": action}}}
        for frame, action in zip(frames, actions.tolist(), strict=True)
    )
    with (folder / "episode_0").open("wb") as file:
        records.write(file, (tf_example_pb2.Example(features={"feature": step}).SerializeToString() for step in steps))


def _png(frame: np.ndarray) -> bytes:
    file = io.BytesIO()
    Image.fromarray(frame).save(file, "PNG", compress_level=0)
    return file.getvalue()


WRITERS = {
    "npz": _npz,
    "hdf5": _hdf5,
    "zarr": _zarr,
    "images": _images,
    "video": _video,
    "lerobot": _lerobot,
    "rlds": _rlds,
    "sketchy": _sketchy,
}
