"""The OAT world model in Keras. Importing this lets `keras.saving.load_model` open its files."""

from oat_tf.layers import fast_monet, paper_monet  # noqa: F401  (a MONet registers itself)
from oat_tf.layers.cores import Core
from oat_tf.layers.monet import MONet
from oat_tf.learner import NonFiniteLoss
from oat_tf.loading import adapt, load
from oat_tf.model import OAT
from oat_tf.robot import perception  # noqa: F401
from oat_tf.runs.train import train
from oat_tf.settings import Settings
from oat_tf.training.budget import Warmup
from oat_tf.training.callback import Checkpoint

__all__ = ["OAT", "Checkpoint", "Core", "MONet", "NonFiniteLoss", "Settings", "Warmup", "adapt", "load", "train"]
