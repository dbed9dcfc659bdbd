import numpy as np
import pytest
from skimage.metrics import peak_signal_noise_ratio, structural_similarity
from sklearn.metrics import adjusted_rand_score

from oat_tf.evaluation import metrics
from oat_tf.evaluation.mask_scores import identity_switches, match


def table(*videos):
    """Each video is a list of frames, and each frame a string of one-digit labels."""
    return metrics.overlaps(*(np.array([[[int(digit) for digit in frame]] for frame in video]) for video in videos))


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [("0011", "1100", 1), ("0011", "0012", 4 / 7), ("0011", "0101", -0.5), ("0000", "0123", 0), ("111", "222", 1)],
)
def test_ari_check_values(first, second, expected):
    assert metrics.ari(table([first], [second])[0]) == pytest.approx(expected)


@pytest.mark.parametrize("shape", [(1, 1, 3), (2, 3, 3), (5, 16, 16), (19, 128, 128)])
def test_foreground_ari_equals_scikit_learn(shape):
    rng = np.random.default_rng(0)
    truth = rng.integers(0, 4, shape).astype(np.uint8) * 85
    labels = np.where(rng.random(shape) < 0.7, truth // 85, rng.integers(0, 6, shape))
    expected = adjusted_rand_score(truth[truth > 0], labels[truth > 0])
    assert metrics.ari(metrics.overlaps(truth, labels).sum(0)[1:]) == pytest.approx(expected)


def test_ari_without_foreground_is_left_out_of_the_average():
    assert metrics.average([metrics.ari(table(["00"], ["01"])[0, 1:]), 0.5]) == 0.5


@pytest.mark.parametrize("size", [(16, 16), (48, 64)])
def test_ssim_and_psnr_equal_scikit_image(size):
    rng = np.random.default_rng(0)
    truth = metrics.blur(rng.random((2, *size, 3), np.float32), 1)
    noisy = (0.8 * truth + rng.normal(0, 0.05, truth.shape)).clip(0, 1).astype(np.float32)
    settings = dict(data_range=1, channel_axis=-1, gaussian_weights=True, use_sample_covariance=False)
    expected = [structural_similarity(first, second, **settings) for first, second in zip(truth, noisy, strict=True)]
    assert metrics.ssim(truth, noisy) == pytest.approx(expected, abs=1e-4)
    assert metrics.psnr(np.square(truth - noisy).mean()) == pytest.approx(peak_signal_noise_ratio(truth, noisy))


def test_iou_of_a_worked_case():
    assert metrics.iou(table(["01110"], ["00111"]))[0] == pytest.approx(np.array([[1 / 3, 1 / 4], [1 / 4, 2 / 4]]))


def test_matching_is_one_to_one_and_never_to_the_background():
    assert match(table(["1112233"], ["4444400"])[0]) == {1: 4}


@pytest.mark.parametrize(
    ("truth", "labels", "expected"),
    [
        (["11", "00", "11"], ["22", "00", "22"], (0, 1)),
        (["11", "00", "11"], ["22", "00", "33"], (1, 1)),
        (["11111"] * 3, ["22233", "22333", "22233"], (0, 2)),
        (["12"] * 3, ["12", "21", "21"], (2, 4)),
    ],
    ids=["kept while hidden", "changed while hidden", "shared by two slots", "swapped"],
)
def test_identity_switches(truth, labels, expected):
    assert identity_switches(table(truth, labels)) == expected
