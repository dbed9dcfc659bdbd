import shutil

import pytest

from oat_runtime import WorldModel
from tests.runtime.discs import BUNDLE, ROBOT_BUNDLE


@pytest.fixture
def world():
    return WorldModel(BUNDLE)


@pytest.fixture
def robot():
    """Reads joints, has two cameras, and keeps slot 0 for the red disc."""
    return WorldModel(ROBOT_BUNDLE)


@pytest.fixture
def bundle(tmp_path):
    """A copy of the stored bundle, to damage."""
    return shutil.copytree(BUNDLE, tmp_path / "my bundle")
