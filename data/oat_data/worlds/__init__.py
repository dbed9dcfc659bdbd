"""Built-in simulated worlds with true masks. They need neither OpenGL nor TensorFlow."""

from oat_data.worlds.hidden import HiddenTrial, hidden_trials
from oat_data.worlds.record import STEP_SECONDS, simulate
from oat_data.worlds.table import OBJECT_IDS
from oat_data.worlds.tabletop import Tabletop, TabletopState

__all__ = ["OBJECT_IDS", "STEP_SECONDS", "HiddenTrial", "Tabletop", "TabletopState", "hidden_trials", "simulate"]
