"""Train, save and export a model whose transition has a core of your own.

oat simulate tabletop --out tabletop
python -m examples.own_core tabletop --out mine
"""

from pathlib import Path
from typing import Any

import keras
import tyro
from keras import ops

import oat_data
import oat_export
import oat_tf


@keras.saving.register_keras_serializable("examples")
class MeanCore(oat_tf.Core):
    """Every slot sees the mean of the slots in use."""

    def __init__(self, width: int, **kwargs: Any) -> None:
        super().__init__(width, **kwargs)
        self.mix = keras.layers.Dense(width, "tanh")

    def call(self, tokens: Any, centroids: Any, used: Any, recurrent: Any) -> tuple[Any, Any]:
        mean = ops.sum(used * tokens, 1, keepdims=True) / (ops.sum(used, 1, keepdims=True) + 1e-6)
        return tokens + self.mix(tokens + mean), recurrent


def main(dataset: Path, /, out: Path, steps: int = 2000, preset: str = "fast") -> None:
    data = oat_data.load(dataset)
    model = oat_tf.OAT.from_preset(preset, data.spec, core=MeanCore(64))
    model.compile(optimizer="adam")
    model.fit(data.windows("train"), warmup=oat_tf.Warmup(steps=steps), epochs=0)
    out.mkdir(parents=True, exist_ok=True)
    model.save(out / "model.keras")  # opening it again needs this module to be imported; the bundle does not
    oat_export.export(model, out / "bundle")
    print(f"Next: oat evaluate {out / 'bundle'} {dataset} --out {out / 'report'}")


if __name__ == "__main__":
    tyro.cli(main, description=__doc__)
