"""What `oat inspect` finds out about a recording, from a few of its episodes."""

from oat_data.inspection.findings import Report
from oat_data.inspection.report import inspect

__all__ = ["Report", "inspect"]
