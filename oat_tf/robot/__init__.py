"""The model for a robot that measures its joints: the robot is one slot, and objects move only by contact."""
