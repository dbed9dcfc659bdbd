"""Processes that start with TensorFlow imported, though not yet running."""

import multiprocessing

CHILDREN = multiprocessing.get_context("forkserver")
CHILDREN.set_forkserver_preload(["oat_tf"])
