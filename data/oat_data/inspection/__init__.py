"""What `oat inspect` finds out about a recording, from a few of its episodes."""

from oat_data.inspection.report import Report, inspect

__all__ = ["Report", "inspect"]
