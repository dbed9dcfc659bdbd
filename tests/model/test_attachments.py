import keras
import numpy as np
import tensorflow as tf

from oat_tf.layers.attachments import Attachments
from oat_tf.noise import Noise

SIZE = (8, 16)
GREY, BLUE, RED = (0.6, 0.65, 0.7), (0.4, 0.55, 0.95), (0.9, 0.1, 0.1)


def scene(colour, touching):
    """A grey part and a smaller one, which is a shade darker when it touches, as its blurred rim would make it."""
    parts = np.zeros((2, *SIZE), "float32")
    parts[0, :, :6] = parts[1, :, slice(6, 10) if touching else slice(12, 16)] = 1
    pixels = parts[0, ..., None] * GREY + parts[1, ..., None] * (np.array(colour) - 0.03 * touching)
    return parts.reshape(2, -1), pixels.reshape(-1, 3).astype("float32")


def test_only_parts_that_always_touch_are_joined():
    keras.utils.set_random_seed(0)
    scenes = [scene(RED, True), scene(BLUE, True), scene(BLUE, False)] * 16
    parts, pixels = map(np.stack, zip(*scenes, strict=True))
    layer, optimizer, noise = Attachments(SIZE, 16), keras.optimizers.Adam(1e-2), Noise(keras.random.SeedGenerator(0))
    layer.join(parts, pixels)

    @tf.function(autograph=False)
    def step():
        with tf.GradientTape() as tape:
            error = tf.reduce_mean(layer.join(parts, pixels, noise).error)
        optimizer.apply(tape.gradient(error, layer.trainable_weights), layer.trainable_weights)

    for _ in range(400):
        step()
    assert np.asarray(layer.join(parts, pixels).groups)[:3, 0, 1].tolist() == [1, 0, 0]
