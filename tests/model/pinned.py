"""What `tabletop_v1/outputs.npz` holds. Version 0.1.0 computed it, with that release's `builtin:tabletop`."""

import keras
import numpy as np

import oat_export
from oat_tf.noise import Noise

SEEN = 8


def streamed(model, frames, actions):
    """The tracks of the first frames, and the unroll of the others."""
    world = oat_export.live(model)
    tracks = [world.observe(frame, action) for frame, action in zip(frames[:SEEN], [None, *actions], strict=False)]
    future = world.imagine(actions[SEEN - 1 :])
    return {
        **{name: np.stack([getattr(objects, name) for objects in tracks]) for name in ("ids", "slots", "centroids")},
        "future_slots": future.slots,
        "future_centroids": future.centroids,
        "last_picture": np.asarray(model.decode(model.encode(frames[-1:])["detections"])["pixels"]),
    }


def losses(model, frames, actions):
    batch = {"frames": frames[None, 3 : SEEN + 1], "actions": actions[None, 3:SEEN]}
    terms = model.loss_terms(batch, Noise(keras.random.SeedGenerator(0)), False)
    return {f"loss_{name}": np.asarray(term) for name, term in terms.items()}
