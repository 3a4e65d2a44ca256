"""Moved."""

from labshift.storage.run_record import described, identified

__all__ = ["described", "identified"]
