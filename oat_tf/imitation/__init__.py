"""Learns the planner's proposals: `tracks`, `demonstrations`, `examples` and `networks`, in `fit`."""
