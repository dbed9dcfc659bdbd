"""Grasping in scenes that we did not write: public simulators, and real footage."""
