"""A run's `run.json`: what it was started with, and at the end what came of it."""

import importlib.metadata
import json
import platform
from pathlib import Path
from typing import Any

import tensorflow as tf

from oat_runtime.errors import OatError
from oat_runtime.publishing import new_file

FORMAT = 2
RECORD = "run.json"


def read(out: Path) -> dict[str, Any] | None:
    """None if `out` is free for a new run."""
    names = [path.name for path in out.glob("[!.]*")]  # listed once, since the chief may be writing
    if RECORD not in names:
        if names or out.is_file():
            raise OatError(f"{out} exists and is not a run folder; choose another --out")
        return None
    try:
        record = json.loads((out / RECORD).read_bytes())
        version, _ = record["format"], dict(record["settings"])
    except (ValueError, KeyError, TypeError) as error:
        raise OatError(f"{out / RECORD} is not the record of a run; choose another --out") from error
    if version > FORMAT:
        raise OatError(f"{out} has format {version} and this release reads {FORMAT}; upgrade OAT")
    return record


def new(identity: dict[str, Any]) -> dict[str, Any]:
    versions = {name: importlib.metadata.version(name) for name in ("oat", "keras", "numpy")}
    versions |= {"tensorflow": tf.__version__, "python": platform.python_version()}
    return {"format": FORMAT, "settings": identity, "versions": versions}


def write(out: Path, record: dict[str, Any]) -> None:
    with new_file(out / RECORD) as path:
        path.write_text(json.dumps(record, indent=2) + "\n")
