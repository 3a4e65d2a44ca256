"""Moved."""

from labshift.commands.lineup import chosen_models
from labshift.storage.model_file import opened

__all__ = ["chosen_models", "opened"]
