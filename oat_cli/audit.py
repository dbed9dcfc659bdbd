"""`oat audit`."""

import dataclasses
from pathlib import Path
from typing import Literal

from tyro.conf import Positional

_MOST_PRINTED = 20


@dataclasses.dataclass(frozen=True)
class Arguments:
    """Watch every episode of a data set, and write a page that lists them from the most suspect to the least."""

    bundle: Positional[Path]
    """A folder that `oat export` wrote."""
    dataset: Positional[Path]
    """A folder that `oat convert` or `oat simulate` wrote."""
    out: Path = Path("audit")
    """The folder for audit.html, audit.json and the clips. An earlier audit there is replaced."""
    split: Literal["train", "validation", "test", "all"] = "all"
    false_alarms: float | None = None
    """The share of sound episodes that may raise an alarm. By default the bundle's, which is 0.1."""
    json: bool = False
    """Print only JSON."""


def run(arguments: Arguments) -> None:
    import sys

    from tqdm import tqdm

    import oat_data
    from oat_runtime import WorldModel
    from oat_runtime.audit import audit, report
    from oat_runtime.compatibility import check_fit

    dataset, world = oat_data.load(arguments.dataset), WorldModel(arguments.bundle, false_alarms=arguments.false_alarms)
    check_fit(world, dataset.spec)
    count = len(dataset.lengths(arguments.split))
    episodes = tqdm(dataset.episodes(arguments.split), total=count, unit="episode", disable=not sys.stderr.isatty())
    findings = audit(world, episodes, arguments.out, f"Audit of {arguments.dataset} with {arguments.bundle}")
    if arguments.json:
        print((arguments.out / report.FINDINGS).read_text(encoding="utf-8"), end="")
        return
    print(f"Wrote {arguments.out / report.PAGE}\n{report.summary(world, findings)}")
    for finding in findings[:_MOST_PRINTED]:
        if finding.cause:
            print(f"  {finding.name!r}: {report.describe(finding)}")
