"""Watches every episode of a data set, and lists them from the most suspect to the least."""

from oat_runtime.audit.report import audit
from oat_runtime.audit.review import Finding

__all__ = ["Finding", "audit"]
