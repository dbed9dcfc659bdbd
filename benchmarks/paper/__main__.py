"""python -m benchmarks.paper [--quick] --out DIR"""

import fnmatch
import sys
from pathlib import Path

import tyro

from benchmarks.paper import figures, tables
from benchmarks.paper.conditions import CLAIM_2, QUICK, Scale
from benchmarks.paper.study import Study
from benchmarks.training.children import CHILDREN
from oat_runtime.errors import OatError


def main(out: Path, quick: bool = False, only: tuple[str, ...] = ("*",)) -> None:
    """Trains and scores each condition that has no stored result, and writes tables and figures from all that have.

    Args:
        out: the folder. The same command, run again, resumes.
        quick: tiny models for a few steps, which shows only that everything runs.
        only: patterns of the names to run, such as 'room-*', with what they need. Give none to write only the report.
    """
    study = Study(out, QUICK if quick else Scale())
    chosen = {pattern: fnmatch.filter(study.conditions, pattern) for pattern in only}
    for pattern, names in chosen.items():
        if not names:
            raise OatError(f"no condition matches {pattern!r}; they are {', '.join(study.conditions)}")
    for name in (name for names in chosen.values() for name in names):
        if study.stored(name) is None:
            print(name, flush=True)
            child = CHILDREN.Process(target=study.result, args=(name,))  # TensorFlow never frees what it has traced
            child.start()
            child.join()
            if child.exitcode:
                raise OatError(f"{name} failed; the same command resumes from it")
    print(f"Wrote {report(study)}")


def report(study: Study) -> Path:
    results = {name: result for name in study.conditions if (result := study.stored(name))}
    out, worlds = study.out, study.scale.worlds
    out.mkdir(parents=True, exist_ok=True)
    for world in worlds:
        strips = {title: out / "results" / f"{world}-{name}-0.png" for name, title in tables.RIVALS.items()}
        figures.side_by_side(strips, out / f"unrolls-{world}.png")
    strips = {title: out / "results" / f"{name}.png" for name, title in tables.HOUR.items()}
    figures.side_by_side(strips, out / "unrolls-hour.png")
    figures.side_by_side({name: out / "results" / f"masks-{name}-0.png" for name in CLAIM_2}, out / "unrolls-masks.png")
    figures.horizon(results, out / "horizon.png")
    (out / "report.md").write_text(tables.page(results, worlds), encoding="utf-8")
    return out / "report.md"


if __name__ == "__main__":
    try:
        tyro.cli(main, config=(tyro.conf.FlagCreatePairsOff,))
    except OatError as error:
        sys.exit(str(error))
