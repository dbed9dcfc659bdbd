"""The stored results as one Markdown page. A condition that has not run yet says so."""

import statistics
from collections.abc import Iterable, Sequence
from typing import Any

from benchmarks.paper.conditions import CLAIM_2, CORES, MEMORIES, TAKEN_OUT

Results = dict[str, dict[str, Any]]
RIVALS = {"oat": "OAT", "ot": "OT"}
HOUR = {"hour-oat": "OAT", "hour-op3": "OP3"}
_HIDDEN = {
    "same_id": "observing: same id afterwards",
    "awaited": "observing: within 3 pixels just before it reappears",
    "placed": "imagining: within 3 pixels at the end",
    "repeat_placed": "staying put: the same",
}
_MEASURES = ("seeds", "Encoding ARI", "Unroll ARI", "IoU, last step", "Unroll Pixel Error ×1000", "seconds")


def seeds(results: Results, prefix: str) -> list[dict[str, Any]]:
    return [result for name, result in results.items() if name.rpartition("-")[0] == prefix]


def has_learned(result: dict[str, Any]) -> bool:
    """Whether it both tells objects apart and predicts pixels better than repeating the last frame does."""
    return all(result[name] > result["repeat"][name] for name in ("encoding_ari", "iou")) and (
        result["error"] < result["repeat"]["error"]
    )


def verdict(ours: Sequence[dict[str, Any]], theirs: Sequence[dict[str, Any]]) -> str:
    """On Unroll ARI. The spread is the sum of the two standard deviations."""
    if min(len(ours), len(theirs)) < 2:
        return "needs two seeds of each"
    scores = [[result["unroll_ari"] for result in side] for side in (ours, theirs)]
    gap, spread = statistics.mean(scores[0]) - statistics.mean(scores[1]), sum(map(statistics.stdev, scores))
    outcome = "within the spread" if abs(gap) <= spread else "OAT is ahead" if gap > 0 else "OAT is behind"
    return f"{outcome} ({gap:+.2f}, with a spread of {spread:.2f})"


def page(results: Results, worlds: Sequence[str]) -> str:
    def one(name: str) -> list[dict[str, Any]]:
        return [results[name]] if name in results else []

    parts = ["# The paper's claims", "A figure after ± is the standard deviation over seeds.", "## Claim 1"]
    for world in worlds:
        rows = {title: seeds(results, f"{world}-{name}") for name, title in RIVALS.items()}
        parts += [f"### {world.capitalize()}", _scores(rows), f"Against OT: {verdict(*rows.values())}."]
        parts += [f"![Unrolls side by side](unrolls-{world}.png)"] if any(rows.values()) else []
    parts += ["### OP3 on the squares", _scores({"OP3": one("squares-op3")})]
    parts += ["### An hour each on the tabletop", _scores({title: one(name) for name, title in HOUR.items()})]
    for result in one("hour-op3"):
        learned = "OP3 has learned." if has_learned(result) else "Inconclusive: OP3 has not learned in this time."
        parts += [learned, "![Unrolls side by side](unrolls-hour.png)"]
    parts += ["## Claim 2", _scores({name: seeds(results, f"masks-{name}") for name in CLAIM_2})]
    parts += ["![Error against the horizon](horizon.png)", "![Unrolls side by side](unrolls-masks.png)"]
    cores = {core: seeds(results, f"core-{core}") for core in CORES}
    parts += ["## Claim 3", _scores(cores), "## Claim 4", _hidden(results)]
    taken_out = {"fast": one("tabletop-oat-0")} | {f"without {p}": one(f"tabletop-without-{p}") for p in TAKEN_OUT}
    parts += ["## What `fast` adds", _scores(taken_out)]
    parts += ["## The `paper` preset, narrowed, on the squares", _scores({"paper": one("squares-paper")})]
    return "\n\n".join(parts) + "\n"


def _scores(rows: dict[str, list[dict[str, Any]]]) -> str:
    def cells(runs: list[dict[str, Any]]) -> list[str]:
        masks = [_mean([run[name] for run in runs], 2) for name in ("encoding_ari", "unroll_ari", "iou")]
        return [*masks, _mean([1000 * run["error"] for run in runs], 2)]

    lines = [
        [title, str(len(runs)), *cells(runs), _mean([run["seconds"] for run in runs], 0)]
        if runs
        else [title, "not run"]
        for title, runs in rows.items()
    ]
    lines += [["repeating the last frame", "", *cells([runs[0]["repeat"]])] for runs in rows.values() if runs][:1]
    return _table(["", *_MEASURES], lines)


def _hidden(results: Results) -> str:
    lines = [
        [name, str(len(runs)), *(_mean([run["hidden"][key] for run in runs], 2) for key in _HIDDEN)]
        if (runs := seeds(results, name))
        else [name, "not run"]
        for name in MEMORIES
    ]
    return _table(["", "seeds", *_HIDDEN.values()], lines)


def _mean(values: list[float], digits: int) -> str:
    spread = f" ± {statistics.stdev(values):.{digits}f}" if len(values) > 1 else ""
    return f"{statistics.mean(values):.{digits}f}{spread}"


def _table(header: list[str], lines: Iterable[list[str]]) -> str:
    rows = [header, ["---"] * len(header), *(line + [""] * (len(header) - len(line)) for line in lines)]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)
