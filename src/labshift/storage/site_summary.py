"""`site-summary.json`: writing it for a person to read, and reading one that came from others."""

import json
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from labshift.core.errors import InputError
from labshift.evaluation.sharing.results import require
from labshift.evaluation.sharing.summary import FORMAT_VERSION, SiteFile
from labshift.storage.envelope import checksum, unwrapped, wrapped
from labshift.storage.small_file import read_small

FORMAT = "labshift-site-summary"
FILE_NAME = "site-summary.json"
MOST_BYTES = 10 * 2**20

_REMEDY = "Ask the site to run labshift summarise again, and to send the file unchanged."


def summary_text(summary: SiteFile) -> str:
    return _laid_out(wrapped(summary, FORMAT, summary.version)) + "\n"


def _laid_out(value: Any, indent: str = "\n") -> str:
    """Each metric, band and difference on a line of its own, for a person to read."""
    flat, inner = json.dumps(value, ensure_ascii=False), indent + "  "
    if isinstance(value, list) and value and isinstance(value[0], dict):
        return "[" + ",".join(inner + _laid_out(item, inner) for item in value) + indent + "]"
    if isinstance(value, dict) and flat.count("{") > 1 + ("likelihood" in value):
        lines = (f"{inner}{_laid_out(k)}: {_laid_out(v, inner)}" for k, v in value.items())
        return "{" + ",".join(lines) + indent + "}"
    return flat


def first_fault(error: ValidationError) -> str:
    first = error.errors()[0]
    where = "".join(f"{str(part)[:40]}: " for part in first["loc"])
    return where + first["msg"].removeprefix("Value error, ")


def read_summary(path: Path) -> SiteFile:
    content = _content(path)
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise InputError(
            f"{path} is not a site summary. Give the {FILE_NAME} that summarise wrote."
        )
    version = content.get("format_version")
    if type(version) is not int or version < 1:
        raise InputError(f"{path} is damaged: it has no valid format_version. {_REMEDY}")
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path} has a later format than version {FORMAT_VERSION}, which this labshift reads. "
            "Upgrade to a newer labshift to use it."
        )
    try:
        summary = SiteFile.model_validate(unwrapped(content) | {"version": version})
    except ValidationError as error:
        raise InputError(f"{path} is damaged ({first_fault(error)}). {_REMEDY}") from None
    if content.get("sha256") != checksum(summary):
        raise InputError(f"{path} is damaged or was edited: it fails its checksum. {_REMEDY}")
    return summary


def _content(path: Path) -> object:
    too_long = f"{path} is past the limit of {MOST_BYTES >> 20} MB for a site summary."
    data = read_small(path, MOST_BYTES, f"The summary {path}", too_long)
    try:
        return json.loads(data, object_pairs_hook=_once_each)
    except (ValueError, RecursionError):
        raise InputError(
            f"{path} is not a site summary, or is damaged: it is not plain JSON. Give the "
            f"{FILE_NAME} that labshift summarise wrote at each site."
        ) from None


def _once_each(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A key that came twice could show a reader one value, and give the pooling another."""
    require(len(found := dict(pairs)) == len(pairs), "a key comes twice")
    return found
