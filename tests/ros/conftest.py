import pytest

from oat_runtime import WorldModel
from tests.runtime.discs import ROBOT_BUNDLE


@pytest.fixture(scope="session")
def toy():
    return WorldModel(ROBOT_BUNDLE, threads=1)
