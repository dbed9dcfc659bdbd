"""Whether ROS bags convert rightly, and at what cost."""
