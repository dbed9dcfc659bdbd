import numpy as np
import pytest
from PIL import Image

from oat_runtime.spec import FILTERS, Geometry


@pytest.mark.parametrize("height, rows", [(480, 64), (480, 48), (1080, 64), (301, 47), (1024, 4), (100, 48)])
def test_frames_are_averaged_as_pillow_averages_them(height, rows):
    frame = np.random.default_rng(0).integers(0, 256, (height + 3, 50, 3), np.uint8)
    frame[:, :20] = 255
    prepared = Geometry(frame.shape[:2], (2, 5, height, 40), (rows, 10)).prepare_frame(frame)
    expected = np.asarray(Image.fromarray(frame[2 : 2 + height, 5:45]).resize((10, rows), FILTERS.BOX))
    assert np.abs(prepared.astype(int) - expected).max() <= 1
