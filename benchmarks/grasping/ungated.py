"""python -m benchmarks.grasping.ungated DATASET --out ungated.keras"""

import dataclasses
from pathlib import Path

import tyro

import oat_data
import oat_tf

NO_GATE = {"reach_radii": 1e3, "carry_band": (2.0, 3.0), "miss_share": 0.0}
"""Everything is in reach, nothing is carried along by the hand, and no miss is invented. So the core moves objects."""


def main(dataset: Path, /, out: Path, model: str = "builtin:cubes", minutes: float = 4) -> None:
    """Keeps a model's perception and arm, and trains its contacts anew without the gate.

    Args:
        dataset: what `model` was trained on.
        minutes: by default, what the contacts get in a run of 20 minutes.
    """
    trained, data = oat_tf.load(model), oat_data.load(dataset)
    robot = dataclasses.replace(trained.settings.robot, **NO_GATE)
    ungated = oat_tf.OAT(trained.spec, dataclasses.replace(trained.settings, robot=robot))
    ungated.monet.set_weights(trained.monet.get_weights())
    for part in "arm", "hands":
        getattr(ungated.dynamics, part).set_weights(getattr(trained.dynamics, part).get_weights())
    ungated.finished = tuple(stage.title for stage in ungated.warmup_stages()[:-1])
    ungated.compile("adam")
    ungated.fit(data.windows("train"), warmup=oat_tf.Warmup(minutes=minutes), epochs=0, verbose=0)
    ungated.save(out)


if __name__ == "__main__":
    tyro.cli(main)
