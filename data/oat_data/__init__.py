"""Robot recordings as TFDS data sets, and those as `tf.data` windows. Importing this does not import TensorFlow."""

from oat_data.converter import convert
from oat_data.dataset import Dataset, load
from oat_data.episode import Episode

__all__ = ["Dataset", "Episode", "convert", "load"]
