"""The `oat` command."""
