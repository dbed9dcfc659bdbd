"""What `oat inspect` reports."""

import dataclasses
from typing import Any


@dataclasses.dataclass
class Report:
    """Of `episodes`, only `sampled` were opened: the ranges and the warnings come from those.

    Attributes:
        cameras: for each, its stored `shape` and `dtype` and whether it is `blank`; or else its `fault`.
        signals: every key that `--action` could name.
        actions: the `name`, `low` and `high` of each dimension of the action that `command` would take.
        damaged: the episodes looked at that would stop the conversion.
        questions: what the source leaves open. `command` has one possible answer to each, for the user to check.
        refusal: why the source cannot be converted; `command` is then None.
        joints: the candidates for `--joints`, the likeliest first, each with the names of its values.
        streams: in the first episode, a few words on each stream with stamps of its own, such as a bag's topics.
        advice: why `command` has a flag that is not needed.
    """

    source: str
    format: str
    episodes: int
    sampled: int
    fps: float | None
    cameras: dict[str, dict[str, Any]]
    signals: list[str]
    actions: list[dict[str, Any]] = dataclasses.field(default_factory=list)
    warnings: list[str] = dataclasses.field(default_factory=list)
    damaged: list[str] = dataclasses.field(default_factory=list)
    questions: list[str] = dataclasses.field(default_factory=list)
    refusal: str | None = None
    command: str | None = None
    joints: dict[str, list[str]] = dataclasses.field(default_factory=dict)
    streams: dict[str, str] = dataclasses.field(default_factory=dict)
    advice: list[str] = dataclasses.field(default_factory=list)
