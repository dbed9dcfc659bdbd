"""Benchmarks of training. Times are the CPU time of the process, so run them on one core."""
