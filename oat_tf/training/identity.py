"""Whether a run is being resumed as it was started."""

import json
from typing import Any

_TOO_LONG_TO_SHOW = ("data", "init")


def difference(stored: dict[str, Any], present: dict[str, Any]) -> str | None:
    """What a run was started with that has changed since, in words.

    A field that only one side has, at any depth, came or went with a release, and is no change.
    """
    present = json.loads(json.dumps(present))
    for name, value in stored.items():
        now = present.get(name, value)
        if isinstance(value, dict) and isinstance(now, dict):
            change = (inner := difference(value, now)) and f"{name}.{inner}"
        else:
            change = None if now == value else f"{name} {value}, not {now}"
        if change:
            return f"other {name}" if name in _TOO_LONG_TO_SHOW else change
    return None
