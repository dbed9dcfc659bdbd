"""Writes an evaluation as text, and as one HTML page that needs no other file, no script and no network."""

import base64
import io
import json
from collections.abc import Sequence
from html import escape
from pathlib import Path
from typing import Any

import numpy as np

from oat_runtime.publishing import new_file
from oat_tf.evaluation import pictures, tables
from oat_tf.evaluation.rollout import Rollout

STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1c1e21; background: #fff; max-width: 70rem; margin: 2rem auto;
       padding: 0 1rem; overflow-wrap: break-word }
h1 { font-size: 1.6rem } h2 { margin-top: 2.2rem; font-size: 1.25rem }
img { max-width: 100% } figure { margin: 0 } .scroll { overflow-x: auto }
.films { display: grid; gap: 1rem; grid-template-columns: repeat(auto-fill, minmax(min(26rem, 100%), 1fr)) }
table { border-collapse: collapse; margin-top: 1rem; font-variant-numeric: tabular-nums }
th, td { padding: .25rem .8rem; text-align: right; border-bottom: 1px solid #ddd }
th:first-child, td:first-child { text-align: left; padding-left: 0 }
.note, figcaption { color: #555; font-size: .9rem; max-width: 48rem }
.good, .bad { padding: .6rem 1rem; border-left: 5px solid }
.good { background: #e9f6ec; border-color: #23803a } .bad { background: #fdeeea; border-color: #c0361b }
"""


def as_text(figures: dict[str, Any]) -> str:
    shown = [tables.pixel_table(figures), tables.slot_table(figures)]
    if figures.get("causes"):
        shown.append(tables.cause_table(figures["causes"]))
    if figures["masks"]:
        shown.append(tables.mask_table(figures["masks"]))
    verdict = "\n  ".join(["Verdict:", *tables.verdict(figures)])
    return "\n\n".join([tables.setting(figures), *(tables.aligned(table.rows) for table in shown), verdict])


def write(figures: dict[str, Any], examples: Sequence[Rollout], out: Path, title: str) -> Path:
    sheet = io.BytesIO()
    pictures.sheet(examples).save(sheet, "PNG")
    contents = {
        "figures.json": (json.dumps(figures, indent=2) + "\n").encode(),
        "unroll.png": sheet.getvalue(),
        "unroll.gif": pictures.film(examples, figures["step_seconds"]),
        "report.html": _page(figures, examples, sheet.getvalue(), title).encode("utf-8", "replace"),
    }
    for name, content in contents.items():
        with new_file(out / name) as path:
            path.write_bytes(content)
    return out / "report.html"


def _page(figures: dict[str, Any], examples: Sequence[Rollout], sheet: bytes, title: str) -> str:
    films = "".join(
        f"<figure>{_image(pictures.film([example], figures['step_seconds']), 'gif', 'Truth, prediction and slots')}"
        f"<figcaption>{escape(example.window.name or '')}</figcaption></figure>"
        for example in examples
    )
    masks = figures["masks"]
    objects = _table(tables.mask_table(masks)) + _table(tables.object_table(masks)) if masks else ""
    causes = _table(tables.cause_table(figures["causes"])) if figures.get("causes") else ""
    mood = "bad" if figures["warnings"] else "good"
    verdict = "".join(f'<p class="{mood}">{escape(line)}</p>' for line in tables.verdict(figures))
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>{escape(title)}</title>
<style>{STYLE}</style>
<h1>{escape(title)}</h1>
<p>{escape(tables.setting(figures))} <a href="#verdict">Go to the verdict</a>.</p>
<h2>Predictions</h2>
<p class="note">After the seen frames the model gets only the actions. Each object should keep one colour under
"slots". These are the windows in which most happens, however well they were predicted.</p>
<div class="films">{films}</div>
<h2>Error against the horizon</h2>
{_image(_plot(figures), "svg+xml", "Error against imagined step, on all pixels and on moving pixels")}
{_table(tables.pixel_table(figures))}
<h2>Slots and objects</h2>
{_table(tables.slot_table(figures))}
{objects or '<p class="note">The data set has no true masks, so there is no ARI or IoU.</p>'}
<h2>Cause and effect</h2>
{causes or '<p class="note">Not tested: that takes a camera that keeps still.</p>'}
<h2>Step by step</h2>
{_image(sheet, "png", "Truth, prediction and slots at several steps")}
<h2 id="verdict">Verdict</h2>
{verdict}
</html>
"""


def _table(table: tables.Table) -> str:
    rows = "".join(
        "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in row) + "</tr>"
        for tag, row in zip(["th", *["td"] * len(table.rows)], table.rows, strict=False)
    )
    return f'<div class="scroll"><table>{rows}</table></div><p class="note">{escape(table.note)}</p>'


def _image(content: bytes, kind: str, description: str) -> str:
    return f'<img alt="{description}" src="data:image/{kind};base64,{base64.b64encode(content).decode()}">'


def _plot(figures: dict[str, Any]) -> bytes:
    # Matplotlib takes a second to import, which training should not pay for `diagnose`.
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator

    figure = Figure((11, 3.8), layout="constrained")
    steps = np.arange(figures["horizon"]) + 1
    panels = {"error_by_step": "all pixels", "moving_error_by_step": "moving pixels"}
    for axes, (field, title) in zip(figure.subplots(1, 2), panels.items(), strict=True):
        for index, (key, name) in enumerate(tables.SOURCES.items()):
            if key in figures["pixels"]:
                errors = np.array(figures["pixels"][key][field], float)
                line, width = (".-", 2.5) if key == "prediction" else (".--", 1.2)
                axes.plot(steps, errors, line, color=f"C{index}", linewidth=width, label=name)
        axes.set(title=title, xlabel="imagined step", ylabel="mean squared error", ylim=(0, None))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside right center", frameon=False)
    buffer = io.BytesIO()
    figure.savefig(buffer, format="svg", metadata={"Date": None, "Creator": None})
    return buffer.getvalue()
