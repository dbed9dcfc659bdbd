"""Raises an alarm when what is seen differs from what was imagined by more than in sound episodes."""
