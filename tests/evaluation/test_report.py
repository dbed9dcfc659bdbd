import base64
import dataclasses
import io
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from oat_runtime.pictures import GAP
from oat_tf.evaluation import evaluate, filmstrip, report
from oat_tf.evaluation.pictures import film
from oat_tf.evaluation.rollout import roll_out
from tests.evaluation import fakes

MARKUP = '<b id="injected">café & "co"</b>'
STORED = json.loads(Path(__file__).with_name("figures_v1.json").read_text())


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    dataset = fakes.Recording([dataclasses.replace(fakes.wandering(seed), name=MARKUP) for seed in range(2)])
    return evaluate(fakes.Repeater(), dataset, windows=3).save(tmp_path_factory.mktemp("out") / "new", MARKUP)


def keys(figures):
    nested = {f"{key}/{inner}" for key, value in figures.items() if isinstance(value, dict) for inner in keys(value)}
    return nested | set(figures)


def test_the_page_is_self_contained_and_ends_on_the_verdict(page):
    html = page.read_text("utf-8")
    assert all(link.startswith(("data:", "#")) for link in re.findall(r'(?:src|href)="([^"]*)"', html))
    films = [Image.open(io.BytesIO(base64.b64decode(text))) for text in re.findall('image/gif;base64,([^"]*)', html)]
    assert [film.n_frames > 15 for film in films] == [True] * 3
    assert "no better than repeating the last frame" in html.split("<h2")[-1]


def test_names_stay_text(page):
    html = page.read_text("utf-8")
    assert "<b " not in html
    assert html.count("&lt;b id=&quot;injected&quot;&gt;café &amp;") == 2 + 3


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
def test_a_browser_draws_every_image(page, tmp_path):
    probe = tmp_path / "probe.html"
    script = "onload = () => document.body.textContent = 'drawn ' + [...document.images].map(i => i.naturalWidth > 0)"
    probe.write_bytes(page.read_bytes() + f"<script>{script}</script>".encode())
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    flags += " --disable-component-update --disable-sync --dump-dom" + " --no-sandbox" * (os.geteuid() == 0)
    command = ["chromium", *flags.split(), f"--user-data-dir={tmp_path / 'profile'}", probe.as_uri()]
    assert "drawn true,true,true,true,true<" in subprocess.check_output(command, text=True, timeout=120)


def test_the_figures_keep_the_keys_of_version_one(page):
    written = json.loads(page.with_name("figures.json").read_text())
    assert written["version"] == STORED["version"]
    assert keys(written) >= keys(STORED)
    assert "it works" in report.as_text(STORED)


def test_the_smallest_evaluation_without_masks_writes_strict_json(tmp_path):
    still = dataclasses.replace(fakes.episode([(5, 5)] * 2), masks=None)
    evaluate(fakes.Oracle(), fakes.Recording([still], train=[]), seen=1, horizon=1).save(tmp_path)
    figures = json.loads((tmp_path / "figures.json").read_text(), parse_constant=pytest.fail)
    assert figures["shuffled_rise"] is figures["masks"] is figures["pixels"]["prediction"]["moving_error"] is None
    assert sorted(path.name for path in tmp_path.iterdir()) == [
        "figures.json",
        "report.html",
        "unroll.gif",
        "unroll.png",
    ]


def test_a_filmstrip_has_truth_above_prediction_above_slots():
    truth, predicted = fakes.wandering(0, 3), fakes.wandering(1, 3)
    strip = filmstrip(truth.frames, predicted.frames / 255, predicted.masks * 100, zoom=1)
    height, width = fakes.SIZE
    first, second, slots = strip.reshape(3, height + GAP, 3, width + GAP, 3).swapaxes(1, 2)[:, :, :height, :width]
    np.testing.assert_array_equal(first, truth.frames)
    np.testing.assert_array_equal(second, predicted.frames)
    colours = [np.unique(slots[predicted.masks == label], axis=0) for label in range(3)]
    assert len(np.concatenate(colours)) == len(np.unique(np.concatenate(colours), axis=0)) == 3


def test_a_film_of_unequal_rollouts_lasts_as_long_as_the_longest():
    rollouts = [roll_out(fakes.Oracle(), fakes.wandering(0, length), 4) for length in (6, 9)]
    assert Image.open(io.BytesIO(film(rollouts))).n_frames == 9
