"""The subcommands of `oat-runtime`, each a function that returns a report. Only `ros2` runs until interrupted."""
