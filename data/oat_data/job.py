"""One conversion, from a source and options to staged episodes and the metadata that describes them."""

import collections
import contextlib
import dataclasses
import hashlib
import itertools
import json
import logging
import os
from collections.abc import Generator, Iterable, Sequence
from pathlib import Path
from typing import Any

from tqdm import tqdm

from oat_data import readers, splits
from oat_data.dataset import FORMAT
from oat_data.episode import Episode
from oat_data.options import Options
from oat_data.recipe import make_recipe
from oat_data.source import listing
from oat_data.staging import Stage, Staged
from oat_data.statistics import action_statistics
from oat_data.survey import survey
from oat_runtime.errors import OatError
from oat_runtime.spec import Spec

logger = logging.getLogger("oat_data")


class Job:
    """Making one looks at the source and raises if the options leave a doubt; nothing is written yet."""

    def __init__(self, source: str | os.PathLike[str] | Iterable[Episode], options: Options) -> None:
        self.options = options
        if isinstance(source, str | os.PathLike):
            self.source = readers.open_source(Path(source), options.fill_chunks)
            sample = list(self.source.entries)
        else:
            self.source = readers.episodes.read(source)
            rest = iter(self.source.entries)
            sample = list(itertools.islice(rest, 1))
            self.source = dataclasses.replace(self.source, entries=itertools.chain(sample, rest))
            self.total = len(source) if isinstance(source, Sequence) else None
            options = dataclasses.replace(options, camera="frames", action_offset=options.action_offset or 0)
        if isinstance(self.source.entries, list):
            self.total = len(sample)
        found = survey(self.source, sample, options.camera)
        try:
            self.recipe = make_recipe(found, options)
        except OatError as error:
            raise OatError(f"{self.source.label}: {error}") from None
        self.warnings: list[str] = []
        self.skipped: list[str] = []
        self._warn(*self.source.warnings, *self.recipe.warnings)

    def gather(self, results: Generator[Staged, None, None]) -> list[Staged]:
        """The episodes that are ready. A damaged one stops the run, unless the user chose to skip those."""
        by_state: dict[str, list[Staged]] = collections.defaultdict(list)
        with (
            contextlib.closing(results),
            tqdm(results, "convert", self.total, False, unit="episode", disable=None) as bar,
        ):
            for staged in bar:
                if staged.state == "bad" and not self.options.skip_bad:
                    raise OatError(f"{self.source.label}: {staged.fault}\n--skip-bad leaves such episodes out")
                by_state[staged.state].append(staged)
        ready, absent, bad = by_state["ready"], by_state["absent"], by_state["bad"]
        if not ready:
            raise OatError(f"{self.source.label}: no episode could be converted; {(bad + absent)[0].fault}")
        self.skipped = [staged.name for staged in bad]
        self._warn(*(f"skipped {staged.fault}" for staged in bad))
        if absent:
            self._warn(
                f"a partial download: {len(absent)} of {self.total} episodes are incomplete, first {absent[0].fault}"
            )
        if blank := [staged.name for staged in ready if staged.blank]:
            self._warn(f"{self.recipe.camera} is blank in {len(blank)} of {len(ready)} episodes: {listing(blank, 5)}")
        if copies := len(ready) - len({staged.digest for staged in ready}):
            self._warn(f"{copies} of {len(ready)} episodes are exact copies of others")
        if len(ready) < len(splits.SPLITS):
            self._warn(f"three splits need three episodes: {' and '.join(splits.SPLITS[len(ready) :])} will be empty")
        return ready

    def describe(self, stage: Stage, ready: Sequence[Staged]) -> dict[str, Any]:
        """The data set's metadata.json."""
        recipe = self.recipe
        names, digests = [staged.name for staged in ready], [staged.digest for staged in ready]
        assigned = splits.assign(names, digests)
        training = (
            stage.get(staged, "actions")["actions"]
            for staged, split in zip(ready, assigned, strict=True)
            if split == "train"
        )
        statistics = action_statistics(training, len(recipe.action_names))
        spec = Spec(
            recipe.geometry, statistics, recipe.combine, recipe.stride, recipe.step_seconds, recipe.action_names
        )
        return {
            "oat_format": FORMAT,
            "fingerprint": hashlib.sha256(json.dumps([spec.to_dict(), digests, assigned]).encode()).hexdigest()[:16],
            "spec": spec.to_dict(),
            "has_masks": recipe.has_masks,
            "source": {
                "format": self.source.format,
                "camera": recipe.camera,
                "action_keys": recipe.action_keys,
                "action_offset": recipe.action_offset,
                "actions_per_frame": recipe.actions_per_frame,
                "bgr": self.options.bgr,
                "pixel_range": recipe.pixels.range,
            },
            "warnings": self.warnings,
            "skipped": self.skipped,
            "episodes": {"names": names, "splits": assigned, "lengths": [staged.length for staged in ready]},
        }

    def _warn(self, *warnings: str) -> None:
        for warning in warnings:
            logger.warning("warning: %s", warning)
        self.warnings += warnings
