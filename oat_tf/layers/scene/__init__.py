"""What a scene without joints needs besides the transition. The slot that moves by itself stands in for the robot."""
