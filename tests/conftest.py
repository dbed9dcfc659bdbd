import gc

gc.set_threshold(50_000)  # as `oat` does: importing TensorFlow and tracing make millions of objects that last
