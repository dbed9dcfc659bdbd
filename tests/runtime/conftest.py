import shutil

import pytest

from oat_runtime import WorldModel
from tests.runtime.discs import BUNDLE


@pytest.fixture
def world():
    return WorldModel(BUNDLE)


@pytest.fixture
def bundle(tmp_path):
    """A copy of the stored bundle, to damage."""
    return shutil.copytree(BUNDLE, tmp_path / "my bundle")
