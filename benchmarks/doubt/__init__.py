"""Doubt, the radius and ranking."""
