"""The stored version 1 bundle: it still runs, every kind of damage is named, and the commands work on it."""

import contextlib
import json
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnxruntime
import pytest
from PIL import Image

from oat_runtime import BundleError, OatError, WorldModel
from oat_runtime.bundle import open_bundle, write_manifest
from oat_runtime.cli import main
from tests.runtime.discs import BUNDLE, draw, on_camera


def run(capsys, *arguments):
    assert main([*map(str, arguments), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def refusal(capsys, *arguments):
    assert main(list(map(str, arguments))) == 1
    out, error = capsys.readouterr()
    assert not out and error.count("\n") == 1
    return error


def test_selftest_passes_without_loading_tensorflow():
    script = "import sys, oat_runtime.cli as c; sys.exit(c.main(sys.argv[1:]) or 'tensorflow' in sys.modules)"
    done = subprocess.run([sys.executable, "-c", script, "selftest", str(BUNDLE)], capture_output=True, text=True)
    assert done.returncode == 0 and "passed: True" in done.stdout, done.stderr


def test_selftest_fails_when_the_host_computes_something_else(bundle, capsys):
    description = open_bundle(bundle, "onnx")
    with np.load(bundle / "sample.npz") as stored:
        arrays = dict(stored)
    arrays["imagined_centroids"] += 1
    np.savez(bundle / "sample.npz", **arrays)
    write_manifest(bundle, description)
    assert "imagined centroids differ" in refusal(capsys, "selftest", bundle)


@pytest.mark.parametrize("name", ["manifest.json", "sample.npz", "onnx/encode.onnx", "onnx/decode.onnx"])
@pytest.mark.parametrize("damage", ["cut", "altered", "missing"])
def test_a_damaged_file_is_refused_by_name(bundle, name, damage):
    path = bundle / name
    content = path.read_bytes()
    path.unlink()
    if damage != "missing":
        path.write_bytes(content[:-100] if damage == "cut" else content.replace(b"2", b"3", 1))
    with pytest.raises(BundleError, match=f"{path.name} (is|was) {damage}|has no {path.name}"):
        WorldModel(bundle)


def test_a_newer_bundle_is_refused(bundle):
    (bundle / "manifest.json").write_text(json.dumps({"format": "oat-bundle", "version": 3}))
    with pytest.raises(BundleError, match=r"version 3.*upgrade"):
        WorldModel(bundle)


def test_windows_line_ends_and_stray_files_do_no_harm(bundle, capsys):
    manifest = bundle / "manifest.json"
    manifest.write_bytes(b"\xef\xbb\xbf" + manifest.read_bytes().replace(b"\n", b"\r\n"))
    (bundle / "onnx" / "._encode.onnx").write_bytes(b"a file manager's")
    assert run(capsys, "selftest", bundle)["passed"]


def test_a_running_model_outlives_its_folder(bundle):
    world = WorldModel(bundle)
    (bundle / "onnx" / "decode.onnx").unlink()
    np.testing.assert_array_equal(world.decode(world.observe(draw(red=(9, 9)))).frames, draw(red=(9, 9)))


def test_a_wrong_path_is_named(tmp_path, capsys):
    assert "nowhere does not exist" in refusal(capsys, "bench", tmp_path / "nowhere")
    assert "not a bundle" in refusal(capsys, "bench", tmp_path)
    assert "saved_model" in refusal(capsys, "bench", BUNDLE, "--backend", "saved_model")


def test_a_provider_that_is_absent_is_an_error():
    with pytest.raises(OatError, match=r"NoSuchExecutionProvider is not in this build.*CPUExecutionProvider"):
        WorldModel(BUNDLE, providers=["NoSuchExecutionProvider", "CPUExecutionProvider"])


@pytest.mark.parametrize(("provider", "overlaps"), [("DmlExecutionProvider", False), ("CUDAExecutionProvider", True)])
def test_directml_alone_gets_one_run_at_a_time_and_no_memory_pattern(monkeypatch, provider, overlaps):
    """The CPU stands in for the provider. A run waits a while for a second one to join it."""
    meeting, met, patterns = [], [], set()

    class Session(onnxruntime.InferenceSession):
        def __init__(self, model, options, providers):
            super().__init__(model, options, providers=["CPUExecutionProvider"])
            patterns.add(options.enable_mem_pattern)

        def get_providers(self):
            return [provider]

        def run(self, *arguments):
            with contextlib.suppress(threading.BrokenBarrierError):
                met.extend(barrier.wait(30 if overlaps else 0.2) for barrier in meeting)
            return super().run(*arguments)

    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [provider, "CPUExecutionProvider"])
    monkeypatch.setattr(onnxruntime, "InferenceSession", Session)
    world = WorldModel(BUNDLE, providers=provider)
    world.observe(draw(red=(4, 4)))
    meeting.append(threading.Barrier(2))
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(world.imagine, [[(5, 5)]] * 2))
    assert bool(met) == overlaps and patterns == {overlaps}


def test_a_provider_that_falls_back_to_the_cpu_is_an_error(monkeypatch):
    """As a GPU build does on a host without the drivers."""
    session = onnxruntime.InferenceSession
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: ["CUDAExecutionProvider"])
    monkeypatch.setattr(
        onnxruntime,
        "InferenceSession",
        lambda model, options, providers: session(model, options, providers=["CPUExecutionProvider"]),
    )
    with pytest.raises(OatError, match="CUDAExecutionProvider failed to start"):
        WorldModel(BUNDLE, providers="CUDAExecutionProvider")


def test_bench_reports_the_tick_the_plan_and_the_memory(capsys):
    report = run(capsys, "bench", BUNDLE, "--ticks", 20, "--plans", 2)
    assert (report["camera"], report["objects"]) == ("64x96", 3)
    assert 0 < report["of_which_observe_ms"]["p50"] < report["tick_ms"]["p50"] <= report["tick_ms"]["p99"]
    assert 0 < report["plan_ms"]["p50"] <= report["plan_ms"]["p99"]
    assert sys.platform != "linux" or report["peak_memory_mb"] > 10


def test_unroll_predicts_the_bundles_own_episode(tmp_path, capsys):
    report = run(capsys, "unroll", BUNDLE, "--out", tmp_path)
    assert report["pixel_error"] == 0 < report["pixel_error_of_repeating_the_last_frame"]
    with np.load(tmp_path / "future.npz") as future, Image.open(tmp_path / "future.gif") as film:
        np.testing.assert_array_equal(future["frames"][-1], draw(red=(13, 16), green=(18, 16), blue=(24, 6)))
        assert film.n_frames == report["imagined"] == 6


PATH = np.array([(4 + step, 9) for step in range(8)])
FRAMES = np.stack([on_camera(draw(red=point)) for point in PATH])


@pytest.mark.parametrize("actions", [PATH[1:], np.append(PATH[1:], [(0, 0)], 0).astype(">f8")])
def test_unroll_reads_a_users_episode(tmp_path, capsys, actions):
    np.savez(tmp_path / "mine.npz", frames=FRAMES, actions=actions)
    report = run(capsys, "unroll", BUNDLE, tmp_path / "mine.npz", "--out", tmp_path)
    assert (report["imagined"], report["pixel_error"]) == (4, 0)


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"images": FRAMES, "actions": PATH}, "no array 'frames'; it has images"),
        ({"frames": FRAMES, "actions": PATH[:3]}, "need 7 actions"),
        ({"frames": FRAMES, "actions": PATH[:, :1]}, "width 1"),
        ({"frames": FRAMES / 255, "actions": PATH}, "uint8"),
        ({"frames": FRAMES[:3], "actions": PATH[:3]}, "lower --seen"),
        ({"frames": FRAMES, "actions": PATH.astype(object)}, "plain arrays"),
    ],
)
def test_unroll_names_what_is_wrong_with_an_episode(tmp_path, capsys, arrays, cause):
    np.savez(tmp_path / "mine.npz", **arrays)
    error = refusal(capsys, "unroll", BUNDLE, tmp_path / "mine.npz", "--out", tmp_path / "out")
    assert "mine.npz" in error and cause in error and not (tmp_path / "out").exists()
