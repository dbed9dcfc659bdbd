"""HDF5 links, and Zarr stores in archives."""

import shutil
import zipfile

import h5py
import numpy as np
import pytest

from oat_runtime.errors import OatError
from tests.data.recordings import actions, assert_holds, frames
from tests.data.test_arrays import write_replay_buffer


def soft(file, demo, index):
    file[f"takes/{index}"] = frames(index)
    demo["obs/image"] = h5py.SoftLink(f"/takes/{index}")


def soft_group(file, demo, index):
    file[f"takes/{index}/image"] = frames(index)
    demo["obs"] = h5py.SoftLink(f"/takes/{index}")


def second_names(file, demo, index):
    demo["obs/image"] = frames(index)
    demo["obs/front"], demo["next_obs/image"] = h5py.SoftLink(f"{demo.name}/obs/image"), demo["obs/image"]
    demo["action"], demo["up"] = h5py.SoftLink(f"{demo.name}/actions"), h5py.SoftLink("/data")


def side_file(file, index):
    with h5py.File(f"{file.filename}.{index}.h5", "w") as other:
        other["image"] = frames(index)
    return f"demos.h5.{index}.h5"


def external(file, demo, index):
    demo["obs/image"] = h5py.ExternalLink(side_file(file, index), "/image")


def virtual(file, demo, index):
    layout = h5py.VirtualLayout(frames().shape, np.uint8)
    layout[:] = h5py.VirtualSource(side_file(file, index), "image", frames().shape)
    demo.create_virtual_dataset("obs/image", layout)


def write(folder, link):
    with h5py.File(folder / "demos.h5", "w") as file:
        for index in range(3):
            file[f"data/demo_{index}/actions"] = actions(index)
            link(file, file[f"data/demo_{index}"], index)
    return folder


@pytest.mark.parametrize("link", [soft, soft_group, second_names, external, virtual])
def test_linked_images_are_read_as_if_they_lay_in_the_episode(source, convert, link):
    dataset = convert(write(source, link))
    assert_holds(dataset)
    assert (dataset.spec.camera_names, dataset.warnings) == (("obs/image",), [])


@pytest.mark.parametrize("link", [external, virtual])
def test_a_linked_file_that_is_missing_is_named_with_its_folder(source, convert, link):
    (write(source, link) / "demos.h5.1.h5").unlink()
    with pytest.raises(OatError, match=rf"demo_1.*demos\.h5\.1\.h5, which is missing in {source}"):
        convert(source)


@pytest.mark.parametrize(("name", "folder"), [("a.zarr", "buffer.zarr"), ("a", "out/run/buffer.zarr")])
def test_an_archive_that_holds_the_store_s_folder(source, convert, name, folder):
    write_replay_buffer(source / folder, 2)
    archive = shutil.make_archive(str(source / name), "zip", source, folder)
    with zipfile.ZipFile(archive, "a") as file:
        file.writestr("__MACOSX/other/.zgroup", "")
    assert_holds(convert(archive))
