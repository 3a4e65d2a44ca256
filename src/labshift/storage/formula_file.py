"""Formula files: a published equation, typed as TOML."""

import json
import re
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from labshift.core.errors import InputError, unknown
from labshift.core.names import quoted
from labshift.predictors.formula import Formula
from labshift.storage.toml_file import toml_content, toml_text

FORMAT_VERSION = 1
FILE_NAME = "formula.toml"

_TABLES = ("terms", "categories")
_KEYS = ("version", *Formula.model_fields)
# A number that was copied from a paper has a true minus sign.
_COPIED_MINUS = re.compile(r"(?<=[=\[,])([ \t]*)[−–](?=\d[-−–\d.eE+, \]]*(#.*)?$)", re.M)


def read_formula(path: Path) -> Formula:
    content = toml_content(_COPIED_MINUS.sub(r"\1-", toml_text(path, "formula")), path)
    try:
        return _formula({"name": path.stem} | content)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def formula_text(formula: Formula) -> str:
    def lines(table: dict[str, Any], key: Any = str) -> list[str]:
        return [f"{key(name)} = {_written(value)}" for name, value in table.items()]

    content: dict[str, Any] = {"version": FORMAT_VERSION}
    content |= formula.model_dump(exclude_defaults=True)
    tables = {name: content.pop(name) for name in _TABLES if name in content}
    text = lines(content)
    for name, table in tables.items():
        text += ["", f"[{name}]", *lines(table, _written)]
    return "\n".join(text) + "\n"


def _written(value: object) -> str:
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def _formula(content: dict[str, Any]) -> Formula:
    version = content.pop("version", FORMAT_VERSION)
    if version != FORMAT_VERSION:
        raise InputError(
            f"version must be {FORMAT_VERSION}, not {version!r}. A later one needs an upgrade."
        )
    for key in content.keys() - _KEYS:
        raise InputError(f"{unknown('key', key[:70], _KEYS)} Terms go under a [terms] line.")
    if isinstance(terms := content.get("terms"), dict):
        for key in terms.keys() & {"intercept", "baseline_survival", "link", "threshold"}:
            raise InputError(
                f"{key} belongs at the top of the file, above [terms]. For a marker of that name, "
                f'write "`{key}`".'
            )
    try:
        return Formula.model_validate(content, strict=True)
    except ValidationError as error:
        raise InputError(_fault(error.errors()[0])) from None


def _fault(error: Any) -> str:
    if isinstance(cause := error.get("ctx", {}).get("error"), InputError):
        return str(cause)
    key, *inner = error["loc"]
    if error["type"] == "missing":
        return "It needs " + ('link = "logit" or "cox".' if key == "link" else "a [terms] table.")
    if key == "terms" and inner:
        return (
            f"The coefficient of {quoted(inner[:1])} must be a finite number without quotes. The "
            'term itself goes between double quotes, as in "log(crp)" = 0.4.'
        )
    return f"{key} is not valid: {error['msg'].removeprefix('Input ')}."
