import itertools

import pytest

import oat_data


@pytest.fixture
def source(tmp_path):
    folder = tmp_path / "démo récente"
    folder.mkdir()
    return folder


@pytest.fixture
def convert(tmp_path):
    """`oat_data.convert`, into a new folder each time."""
    numbers = itertools.count()
    return lambda source, **options: oat_data.convert(source, tmp_path / f"set {next(numbers)}", **options)
