"""ROS messages, as conversion and the robot both read them, and the node. Only `node` imports rclpy."""
