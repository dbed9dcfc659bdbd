"""Finds the subcommand, parses its arguments and prints errors as one line."""

import importlib
import os
import sys
import warnings
from collections.abc import Sequence

import tyro

from oat_cli import quiet
from oat_runtime.errors import OatError

# Each is a module of this package with a dataclass `Arguments` and a function `run(arguments)`.
COMMANDS = {
    "demo": "convert, fine-tune, export and unroll, with no data of your own",
    "simulate": "write a data set from a built-in world",
    "inspect": "say what a recording holds and how to convert it",
    "convert": "turn a recording into a data set",
    "train": "train a model on a data set, or resume a run",
    "calibrate": "set a trained model's alarms, doubt and proposals from sound episodes",
    "evaluate": "score a model or a bundle and draw its predictions",
    "export": "write the bundle that the robot's host runs",
    "audit": "list a data set's episodes from the most suspect to the least",
}
_USE_TENSORFLOW = ("demo", "train", "calibrate", "evaluate", "export")


def main(argv: Sequence[str] | None = None) -> int:
    name, *rest = (sys.argv[1:] if argv is None else argv) or ["--help"]
    if name in ("-h", "--help"):
        print("usage: oat COMMAND [--help]\n")
        print("\n".join(f"  {command:10}{summary}" for command, summary in COMMANDS.items()))
        return 0
    if name not in COMMANDS:
        print(f"oat: there is no command {name!r}; choose from {', '.join(COMMANDS)}", file=sys.stderr)
        return 2
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    warnings.formatwarning = lambda message, *_, **__: f"warning: {message}\n"  # a user has no use for our line numbers
    command = importlib.import_module(f"oat_cli.{name}")
    arguments = tyro.cli(command.Arguments, args=rest, prog=f"oat {name}", config=(tyro.conf.FlagCreatePairsOff,))
    try:
        if name in _USE_TENSORFLOW:
            quiet.import_tensorflow()
        command.run(arguments)
    except (OatError, OSError) as error:
        print(f"oat {name}: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print(f"oat {name}: interrupted", file=sys.stderr)
        return 130
    return 0
