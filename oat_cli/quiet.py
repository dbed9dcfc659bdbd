"""Keeps TensorFlow's start-up banner off the terminal."""

import importlib
import os


def import_tensorflow() -> None:
    """Its C++ writes the banner before it reads the log level, so stderr itself is shut during the import."""
    kept = os.dup(2)
    try:
        with open(os.devnull, "w") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        importlib.import_module("tensorflow")
    finally:
        os.dup2(kept, 2)
        os.close(kept)
