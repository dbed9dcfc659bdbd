"""`oat export`: write the bundle that the robot's host runs."""

import dataclasses
import json
from pathlib import Path

import tyro


@dataclasses.dataclass(frozen=True)
class Arguments:
    """Write a model as ONNX and SavedModel graphs, and check each against Keras."""

    model: tyro.conf.Positional[str]
    """A run folder, a .keras file or builtin:NAME."""
    out: Path
    """The bundle's folder. An earlier bundle there is replaced."""
    episode: Path | None = None
    """An .npz with `frames`, `actions` and any `joints`, to check the graphs on and keep. By default, the model's."""
    json: bool = False
    """Print only JSON."""


def run(arguments: Arguments) -> None:
    import oat_export
    import oat_tf
    from oat_runtime.bundle import read_manifest
    from oat_runtime.episodes import read_episode

    model = oat_tf.load(arguments.model)
    episode = read_episode(model.spec, arguments.episode) if arguments.episode else None
    parity = read_manifest(oat_export.export(model, arguments.out, episode=episode))["parity"]
    if arguments.json:
        print(json.dumps({"bundle": str(arguments.out), "parity": parity}))
    else:
        print(f"Wrote {arguments.out}. Its graphs differ from Keras by at most {max(parity.values()):.1e}.")
