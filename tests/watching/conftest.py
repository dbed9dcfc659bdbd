import shutil

import pytest

from oat_runtime import WorldModel, bundle
from tests.runtime.discs import ROBOT_BUNDLE
from tests.watching import scenes


@pytest.fixture(scope="session")
def watching_bundle(tmp_path_factory):
    """The toy robot, calibrated on nine sound episodes."""
    folder = shutil.copytree(ROBOT_BUNDLE, tmp_path_factory.mktemp("watching") / "bundle")
    bundle.replace_description(folder, scenes.calibrated(WorldModel(folder)).description)
    return folder


@pytest.fixture
def watching(watching_bundle):
    return WorldModel(watching_bundle)
