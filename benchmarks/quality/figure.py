"""A measured figure beside its targets."""

import dataclasses
from typing import Any

from oat_tf.evaluation.tables import aligned, number


@dataclasses.dataclass(frozen=True)
class Figure:
    """`baseline` is the score of repeating what was last seen. `count` is how many cases the value rests on."""

    name: str
    value: float | None
    must: float | None = None
    aim: float | None = None
    baseline: float | None = None
    count: int | None = None
    lower_is_better: bool = False

    @classmethod
    def of_masks(cls, name: str, scores: dict[str, Any], must: float | None = None, aim: float | None = None):
        return cls(name, scores["model"], must, aim, scores["repeat"], scores["count"])

    @property
    def met(self) -> bool | None:
        """None without a target. A figure that could not be measured has not met its target."""
        if self.must is None:
            return None
        return self.value is not None and (self.value <= self.must if self.lower_is_better else self.value >= self.must)


def table(figures: list[Figure]) -> str:
    rows = [["figure", "value", "repeat", "cases", "must", "aim", ""]]
    for figure in figures:
        measured = number(figure.value, ".3f"), number(figure.baseline, ".3f"), number(figure.count, "d")
        outcome = {None: "", True: "met", False: "MISSED"}[figure.met]
        rows.append([figure.name, *measured, number(figure.must), number(figure.aim), outcome])
    return aligned(rows)


def error_share(figures: dict[str, Any], must: float | None = None, aim: float | None = None) -> Figure:
    name = f"error, as a share of the best baseline's ({figures['best_baseline']})"
    return Figure(name, figures["error_share"], must, aim, count=figures["windows"], lower_is_better=True)
