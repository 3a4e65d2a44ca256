"""`model.json`: a saved model with a format version and a checksum."""

import json
import re
from functools import singledispatch
from pathlib import Path

from pydantic import ValidationError

from labshift.core.errors import InputError
from labshift.predictors.formula import Formula
from labshift.predictors.predictor import Saved
from labshift.predictors.saved_model import SavedModel
from labshift.storage.envelope import checksum, unwrapped, wrapped
from labshift.storage.formula_file import FILE_NAME as FORMULA_FILE
from labshift.storage.formula_file import formula_text, read_formula

FORMAT = "labshift-model"
FORMAT_VERSION = 3
FILE_NAME = "model.json"
MOST_BYTES = 500 * 2**20

_SPREAD_NUMBERS = re.compile(r"\[\n[-+\d.e,\s]+\]")
_REMEDY = "Copy it again from where it was fitted, or run labshift fit again."


def model_text(model: Saved) -> str:
    text = json.dumps(wrapped(model, FORMAT, FORMAT_VERSION), indent=2, ensure_ascii=False)
    return _SPREAD_NUMBERS.sub(lambda found: json.dumps(json.loads(found[0])), text) + "\n"


@singledispatch
def model_files(model: Saved) -> dict[str, str]:
    """The text of each file, by its name."""
    return {FILE_NAME: model_text(model)}


@model_files.register
def _(formula: Formula) -> dict[str, str]:
    return {FILE_NAME: model_text(formula), FORMULA_FILE: formula_text(formula)}


def open_model(path: Path) -> Saved:
    """A formula file or a saved model. An editor may have put .txt after a formula's .toml."""
    typed = path.name.lower().endswith((".toml", ".txt")) and not path.is_dir()
    return read_formula(path) if typed and ".json" not in path.suffixes else read_model(path)


def read_model(path: Path) -> Saved:
    """Read a model file, or the one in a run's folder."""
    path = path / FILE_NAME if path.is_dir() else path
    content = _content(path)
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise InputError(f"{path} is not a labshift model. Give the model.json that fit wrote.")
    version = content.get("format_version")
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {version}, and this labshift reads up to "
            f"{FORMAT_VERSION}. Upgrade to a newer labshift to use it."
        )
    if version not in range(1, FORMAT_VERSION + 1):
        raise InputError(f"{path} is damaged: it has no valid format_version. {_REMEDY}")
    try:
        kind = Formula if "link" in content else SavedModel
        model = kind.model_validate(unwrapped(content))
    except ValidationError as error:
        first = error.errors()[0]
        where = "".join(f"{part}: " for part in first["loc"][:1])
        raise InputError(f"{path} is damaged ({where}{first['msg']}). {_REMEDY}") from None
    if content.get("sha256") != checksum(model):
        raise InputError(
            f"{path} is damaged or was edited: it does not match its checksum. {_REMEDY} "
            "To change the threshold, use --threshold."
        )
    return model


def _content(path: Path) -> object:
    try:
        if path.stat().st_size > MOST_BYTES:
            raise InputError(f"{path} is past the limit of {MOST_BYTES >> 20} MB for a model.")
        return json.loads(path.read_bytes())
    except OSError as error:
        raise InputError(f"The model file {path} cannot be read: {error.strerror}.") from None
    except (json.JSONDecodeError, UnicodeDecodeError, RecursionError):
        raise InputError(
            f"{path} is damaged or is not a model: it is not valid JSON. The model comes first, "
            f"and then the data. {_REMEDY}"
        ) from None
