import gc

import pytest

# Tracing makes millions of small objects, and by default the collector would walk all of TensorFlow's again and again.
gc.set_threshold(100_000, 50, 100)


@pytest.fixture(scope="module")
def unoptimised():
    """For graphs that run only a few times, from here to the end of the file. Optimising costs as much as tracing."""
    import tensorflow as tf

    tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})
    yield
    tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": False})
