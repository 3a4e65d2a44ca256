"""The one policy for the encoding of users' text files."""

import codecs
import math
from collections.abc import Iterator

from charset_normalizer import from_bytes

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # in order of preference
_NAMES = {"utf-16": "UTF-16", "cp1252": "Windows-1252"}


def encoding_of(data: bytes) -> str:
    # Tables look like noise to a judge of prose, so we ask only which encodings are valid.
    valid = from_bytes(
        data, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False
    )
    names = (name for match in valid for name in match.could_be_from_charset)
    return min(names, key=_ENCODINGS.index, default="utf_8")


def describe_encoding(encoding: str, file: str) -> Iterator[str]:
    if not (name := codecs.lookup(encoding).name).startswith("utf-8"):
        yield (
            f"Read {file} in the encoding {_NAMES.get(name, name)}, not UTF-8. If any letters look "
            "wrong, name the right one with --encoding."
        )
