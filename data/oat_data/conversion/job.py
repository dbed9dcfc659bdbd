"""One conversion: it settles the recipe, gathers the decoded episodes, and keeps what the user must be told."""

import collections
import contextlib
import dataclasses
import itertools
import logging
import os
from collections.abc import Generator, Iterable, Sequence
from pathlib import Path
from typing import Any

from tqdm import tqdm

from oat_data import readers, splits
from oat_data.conversion.decode.staging import Outcome, Scratch, Staged
from oat_data.conversion.options import Options
from oat_data.conversion.settle.deciding import make_recipe
from oat_data.conversion.settle.survey import survey
from oat_data.conversion.store import metadata
from oat_data.episode import Episode
from oat_data.source import listing
from oat_runtime.errors import OatError

logger = logging.getLogger("oat_data")
_LOGGED = 20  # warnings about single episodes; the data set keeps them all


class Job:
    """Making one looks at the source and raises if the options leave a doubt; nothing is written yet."""

    def __init__(self, source: str | os.PathLike[str] | Iterable[Episode], options: Options) -> None:
        self.options = options
        if isinstance(source, str | os.PathLike):
            self.source = readers.open_source(Path(source), options.fill_chunks)
            sample = list(self.source.entries)
            self.total: int | None = len(sample)
            found = survey(self.source, sample, options.camera)
        else:
            self.source = readers.episodes.read(source)
            rest = iter(self.source.entries)
            sample = list(itertools.islice(rest, 1))
            self.source = dataclasses.replace(self.source, entries=itertools.chain(sample, rest))
            self.total = len(source) if isinstance(source, Sequence) else None
            found = survey(self.source, sample)
            options = dataclasses.replace(
                options,
                camera=options.camera if options.camera and len(found.cameras) > 1 else tuple(found.cameras),
                joints=found.streams[0].joints or options.joints,
                action_offset=options.action_offset or 0,
            )
        try:
            self.recipe = make_recipe(found, options)
        except OatError as error:
            raise OatError(f"{self.source.label}: {error}") from None
        if self.source.format == "Python" and not options.keep_frozen:  # whoever made these episodes can mend them
            self.recipe = dataclasses.replace(self.recipe, frozen="warn")
        self.warnings: list[str] = []
        self.skipped: list[str] = []
        self._warn(*self.source.warnings, *self.recipe.warnings)

    def gather(self, outcomes: Generator[Outcome, None, None]) -> list[Staged]:
        """The episodes that are ready. A damaged one stops the run, unless the user chose to skip those."""
        by_state: dict[str, list[Outcome]] = collections.defaultdict(list)
        with (
            contextlib.closing(outcomes),
            tqdm(outcomes, "convert", self.total, False, unit="episode", disable=None) as bar,
        ):
            for outcome in bar:
                if outcome.state == "bad" and not self.options.skip_bad:
                    raise OatError(f"{self.source.label}: {outcome.messages[0]}\n--skip-bad leaves such episodes out")
                by_state[outcome.state].append(outcome)
        ready = [staged for outcome in by_state["ready"] for staged in outcome.episodes]
        skipped, absent = by_state["bad"] + by_state["frozen"], by_state["absent"]
        if not ready:
            raise OatError(f"{self.source.label}: no episode could be converted; {(skipped + absent)[0].messages[0]}")
        self.skipped = [outcome.name for outcome in skipped]
        self._warn(*(f"skipped {outcome.messages[0]}" for outcome in skipped))
        self._warn(*(message for outcome in by_state["ready"] for message in outcome.messages))
        if absent:
            first = absent[0].messages[0]
            self._warn(f"a partial download: {len(absent)} of {self.total} episodes are incomplete, first {first}")
        for camera in self.recipe.cameras:
            if blank := [staged.name for staged in ready if camera in staged.blank]:
                self._warn(f"{camera} is blank in {len(blank)} of {len(ready)} episodes: {listing(blank, 5)}")
        if copies := len(ready) - len({staged.digest for staged in ready}):
            self._warn(f"{copies} of {len(ready)} episodes are exact copies of others")
        return ready

    def describe(self, scratch: Scratch, ready: Sequence[Staged]) -> dict[str, Any]:
        """Deals the splits, and gives the data set's metadata.json."""
        families, digests = [staged.family for staged in ready], [staged.digest for staged in ready]
        shares = self.options.split
        assigned = splits.deal(families, digests, shares) if shares else splits.assign(families, digests)
        self._warn(*splits.warnings(assigned, shares))
        described = metadata.describe(scratch, ready, assigned, self.source.format)
        described["source"]["split"] = shares
        return described | {"warnings": self.warnings, "skipped": self.skipped}

    def _warn(self, *warnings: str) -> None:
        for warning in warnings[:_LOGGED]:
            logger.warning("warning: %s", warning)
        if len(warnings) > _LOGGED:
            logger.warning("warning: and %d more, which the data set's metadata.json lists", len(warnings) - _LOGGED)
        self.warnings += warnings
