"""A run's settings as JSON: once for people to read, and once to tell runs apart."""

import json
from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from labshift.engine.fingerprint import fingerprint


def described(value: Any) -> Any:
    """Estimators by their class and options, and other objects by name."""
    return _plain(value, _description)


def identified(value: Any) -> Any:
    """Estimators and other objects by their fingerprint, which covers all that is nested."""
    return _plain(value, fingerprint)


def _plain(value: Any, stand_in: Callable[[Any], Any]) -> Any:
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Path):
        return value.name  # Folders often hold a person's name, and run.json gets shared.
    if isinstance(value, np.generic | np.ndarray | pd.Series | pd.Index):
        return _plain(value.tolist(), stand_in)
    if isinstance(value, list | tuple):
        return [_plain(item, stand_in) for item in value]
    if is_dataclass(value) and not isinstance(value, type):
        value = {item.name: getattr(value, item.name) for item in fields(value) if item.compare}
    if isinstance(value, Mapping):
        return {_key(_plain(key, stand_in)): _plain(value[key], stand_in) for key in value}
    return stand_in(value)


def _key(key: Any) -> str:
    return key if isinstance(key, str) else json.dumps(key)


def _description(value: Any) -> Any:
    if hasattr(value, "get_params") and not isinstance(value, type):
        return described({"class": type(value).__name__, **value.get_params(deep=False)})
    return getattr(value, "__qualname__", type(value).__name__)
