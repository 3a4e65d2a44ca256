"""`run.json`: what a run was, and which files it wrote.

Its settings are made plain twice: for people to read, and to tell runs apart.
"""

import json
from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from labshift.core.errors import InputError
from labshift.engine.fingerprint import fingerprint

FORMAT = "labshift-run"
FORMAT_VERSION = 1
RECORD = "run.json"

_OPENING = f'{{"format":"{FORMAT}"'.encode()

Record = Mapping[str, Any]


def read_record(folder: Path) -> dict[str, Any] | None:
    """What `run.json` says of the run in a folder, or None if labshift did not write one."""
    path = folder / RECORD
    try:
        content = path.read_bytes()
        record = json.loads(content)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    except (ValueError, RecursionError):
        # A crash may leave any part of a file, and pad it with zeros.
        if _OPENING.startswith(b"".join(content.rstrip(b"\0").split())[: len(_OPENING)]):
            raise _damaged(path, "it is cut short or is not valid JSON") from None
        return None
    if not isinstance(record, dict) or record.get("format") != FORMAT:
        return None
    version, files = record.get("format_version"), record.get("files")
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise InputError(f"A newer labshift wrote the run in {folder}. Upgrade to open it.")
    if version != FORMAT_VERSION:
        raise _damaged(path, "it has no valid format_version")
    if not (isinstance(files, list) and all(isinstance(name, str) for name in files)):
        raise _damaged(path, "its 'files' is not a list of names")
    return record


def record_text(record: Record, files: list[str], complete: bool) -> str:
    content = {"format": FORMAT, "format_version": FORMAT_VERSION, **record}
    content |= {"complete": complete, "files": files}
    # JSON has no NaN or Infinity, so they are written as text.
    valid = json.loads(json.dumps(content), parse_constant=str)
    return json.dumps(valid, indent=2, ensure_ascii=False) + "\n"


def _damaged(path: Path, cause: str) -> InputError:
    return InputError(
        f"{path} is damaged: {cause}. Without it, labshift cannot tell its files from yours. "
        "Restore it from a copy, or run again with another --out."
    )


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
    # An estimator may be a dataclass too, but its fields omit its class and a subclass's options.
    if is_dataclass(value) and not (isinstance(value, type) or hasattr(value, "get_params")):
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
