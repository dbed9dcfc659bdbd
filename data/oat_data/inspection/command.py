"""The `oat convert` command that `oat inspect` suggests."""

import shlex
from pathlib import Path

from oat_data.conversion.options import Options
from oat_data.conversion.settle.recipe import Recipe


def command(path: Path, options: Options, recipe: Recipe) -> str:
    name = path.resolve().name.partition(".")[0] or "recording"
    out = Path(f"{name}-oat")
    if out.resolve().is_relative_to(path.resolve()):
        out = path.resolve().parent / out
    words = ["oat", "convert", _positional(path), "--out", _positional(out)]
    for camera in recipe.cameras.values():
        words += ["--size", "x".join(map(str, camera.geometry.size))]
    words += ["--camera", *recipe.cameras] if options.camera else []
    words += ["--action", *options.action] if options.action else []
    words += ["--joints", *options.joints] if options.joints else []
    words += ["--action-from-joints"] if options.action_from_joints else []
    words += ["--actions-per-frame", str(options.actions_per_frame)] if options.actions_per_frame else []
    words += ["--stride", str(options.stride)] if options.stride > 1 else []
    words += [] if options.bgr is None else ["--bgr" if options.bgr else "--rgb"]
    words += ["--skip-bad"] if options.skip_bad else []
    return shlex.join(words)


def _positional(path: Path) -> str:
    return f"./{path}" if str(path).startswith("-") else str(path)
