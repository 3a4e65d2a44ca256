"""Output that keeps its meaning where it is not UTF-8, as in a redirect on Windows."""

import codecs
import sys
import unicodedata
from io import TextIOWrapper

_HANDLER = "labshift-spell"
_SPELT = {
    "−": "-",
    "–": "-",
    "≥": ">=",
    "≤": "<=",
    "±": "+/-",
    "×": "x",
    "²": "^2",
    "½": "1/2",
    "∞": "inf",
    "√": "sqrt",
    "→": "->",
    "←": "<-",
    "’": "'",
    "′": "'",
}


def spell_what_cannot_be_encoded() -> None:
    codecs.register_error(_HANDLER, _respell)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, TextIOWrapper):
            stream.reconfigure(errors=_HANDLER)


def _respell(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    return "".join(map(in_ascii, error.object[error.start : error.end])), error.end


def in_ascii(character: str) -> str:
    if character in _SPELT:
        return _SPELT[character]
    name = unicodedata.name(character, "").replace("LAMDA", "LAMBDA").split()
    if name[:1] == ["GREEK"] and name[-2] == "LETTER":
        return name[-1].lower() if "SMALL" in name else name[-1].capitalize()
    return unicodedata.normalize("NFKD", character).encode("ascii", "ignore").decode() or "?"
