"""Moved."""

from labshift.commands.saved import remembering

__all__ = ["remembering"]
