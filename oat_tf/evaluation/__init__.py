"""Scores a world model on held-out episodes, with or without true masks, and says whether it worked."""

from oat_runtime.pictures import filmstrip
from oat_tf.evaluation.scoring import Evaluation, evaluate
from oat_tf.evaluation.verdict import diagnose

__all__ = ["Evaluation", "diagnose", "evaluate", "filmstrip"]
