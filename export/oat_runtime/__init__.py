"""Runs an exported OAT world model on a robot's host, with NumPy, SciPy, Pillow and ONNX Runtime alone."""

from oat_runtime.actions import ActionRangeWarning
from oat_runtime.errors import BundleError, CalibrationWarning, OatError, StreamWarning
from oat_runtime.results import Alarm, Future, Objects, Picture, Plan, Ranking, State
from oat_runtime.settings import Settings
from oat_runtime.spec import Spec
from oat_runtime.world import WorldModel

__all__ = [
    "ActionRangeWarning",
    "Alarm",
    "BundleError",
    "CalibrationWarning",
    "Future",
    "OatError",
    "Objects",
    "Picture",
    "Plan",
    "Ranking",
    "Settings",
    "Spec",
    "State",
    "StreamWarning",
    "WorldModel",
]
