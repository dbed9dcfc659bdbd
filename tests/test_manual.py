"""Runs the manual's examples, on a small model and a small recording."""

import importlib
import re
from pathlib import Path

import numpy as np
import pytest

import oat_tf
from examples.own_core import MeanCore
from tests.model import tiny
from tests.training import toy

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def python_of(page):
    code = "\n".join(re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL))
    return code.replace('"fast"', '"debug"').replace("minutes=20", "steps=3").replace("(96, 128)", str(tiny.SIZE))


@pytest.mark.slow
def test_the_first_model_runs_with_a_core_of_ones_own(tmp_path, monkeypatch, unoptimised):
    monkeypatch.chdir(tmp_path)
    Path("recording").mkdir()
    for index, (frames, actions, _) in enumerate(zip(*tiny.windows(6, 20, seed=0), strict=True)):
        np.savez(f"recording/{index}.npz", frames=frames, actions=actions, joints=np.insert(actions, 0, 0, axis=0))
    names = {"core": MeanCore(16)}
    code = python_of("first-model.md").replace("dataset.spec)", 'dataset.spec, core=core, monet="fast")')
    code = code.replace("observation.state", "joints")
    training, export, rest = code.partition("oat_export.export(")
    with toy.eagerly():
        exec(training, names)
    exec(export + rest, names)
    assert names["picture"].frames.shape == (5, *tiny.SIZE, 3)
    assert type(oat_tf.load("arm.keras").dynamics.transition.core) is MeanCore


def test_every_name_in_the_api_page_exists():
    names = re.findall(r"`(oat_\w+(?:\.\w+)*)\.(\w+)`", (ROOT / "docs" / "api.md").read_text())
    assert len(names) > 15
    assert [name for module, name in names if not hasattr(importlib.import_module(module), name)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
