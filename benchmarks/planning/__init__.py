"""Closed-loop success of the planner's default settings, beside random actions and standing still."""
