"""A claim as a sentence.

In a template, `{gap:number 3}` is `number(gap, 3)` and `{rows:counted row}` is
`counted(rows, "row")`; other formats are Python's. A fact that is None reads as nothing. A list
reads as 'a, b and c', or with its format between the items, as in `{clauses:; }`.
"""

import re
import tomllib
from collections.abc import Callable
from functools import cache
from importlib.resources import files
from string import Formatter
from typing import Any

from jinja2 import Environment, FunctionLoader, StrictUndefined

from labshift.core.claim import Claim
from labshift.core.errors import counted, listed
from labshift.reporting import metrics, words

_FORMATS: dict[str, Callable[..., str]] = {
    "capitalised": lambda claim: words.capitalised(sentence(claim)),
    "counted": counted,
    "estimate": lambda row: metrics.worded_metric(row["metric"], row),
    "goal": metrics.goal,
    "listed": lambda items, most: listed(map(_Wording({}).format_field, items), most),
    "metric": metrics.metric_name,
    "number": words.number,
    "percent": words.percent,
    "share": words.share,
    "shortened": words.shortened,
    "signed": lambda value, digits: words.number(value, digits, signed=True),
    "site": words.quoted_site,
    "span": lambda row, digits=2: words.span(row["lower"], row["upper"], digits),
    "variance": words.variance,
}


def sentence(claim: Claim) -> str:
    if "." in claim.key:
        return say(claim.key, **claim.facts, **claim.formats)
    return _Wording(_FORMATS | claim.formats).vformat(claim.template, (), claim.facts)


def say(key: str, /, **facts: Any) -> str:
    """The sentence `topic.name`, from `sentences/topic.toml`.

    That of `family/topic.name` is in the `sentences` of that family's own folder.
    """
    return _JINJA.get_template(key).render(facts)


def _text(value: Any) -> str:
    if isinstance(value, list):
        return listed(map(_text, value))
    if isinstance(value, Claim):
        return sentence(value)
    return "" if value is None else str(value)


@cache
def _sentences(topic: str) -> dict[str, str]:
    family, _, name = topic.rpartition("/")
    folder = files(f"labshift.outcomes.{family}" if family else "labshift.reporting")
    return tomllib.loads((folder / "sentences" / f"{name}.toml").read_text("utf-8"))


def _template(key: str) -> str:
    topic, _, name = key.partition(".")
    return re.sub(r"\s*\n\s*", " ", _sentences(topic)[name])


_JINJA = Environment(
    loader=FunctionLoader(_template), cache_size=-1, undefined=StrictUndefined, finalize=_text
)
_JINJA.filters |= _FORMATS | {
    "capitalised": lambda value: words.capitalised(_text(value)),
    "ci": lambda row, digits=2: words.with_ci(row["estimate"], row["lower"], row["upper"], digits),
    "ci_inside": lambda row: f"{words.number(row['estimate'])}, 95% CI {_FORMATS['span'](row)}",
    "risk": words.risk,
    "rough": words.rough,
    "g": "{:g}".format,
    "given_percent": words.given_percent,
    "metrics": lambda names: listed(map(metrics.metric_name, names)),
    "p": words.p_stated,
    "time": words.time_words,
    "joined": lambda items, between: between.join(map(_text, items)),
    "listed": lambda items, *most: listed(map(_text, items), *most),
}


class _Wording(Formatter):
    def __init__(self, formats: dict[str, Callable[..., str]]) -> None:
        self.formats = formats

    def format_field(self, value: Any, format_spec: str = "") -> str:
        name, *option = format_spec.split(" ", 1)
        if name in self.formats:
            return self.formats[name](value, *(int(o) if o.isdigit() else o for o in option))
        if isinstance(value, list):
            items = map(self.format_field, value)
            return format_spec.join(items) if format_spec else listed(items)
        if isinstance(value, Claim):
            return sentence(value)
        return "" if value is None else format(value, format_spec)
