"""One thing that a verdict asserts, apart from how it is worded."""

from collections.abc import Iterable, Iterator
from typing import Any

import pandas as pd


class Claim:
    """A decision that was taken, with the numbers and names that it rests on.

    Attributes:
        code: Names the decision, such as `separates` or `no_gain`.
        facts: By name, at full precision; `claim["auc"]` is `claim.facts["auc"]`. A table's row
            is a dict, and a clause is a claim of its own.
    """

    def __init__(self, key: str, template: str = "", /, **given: Any) -> None:
        """`key` is `topic.code` or `topic.code.variant`, and names a sentence of the report."""
        # Users' text is only ever a fact. A function is no fact, but a format for the sentence.
        self.key, self.code, self.template = key, key.split(".")[:2][-1], template
        self.formats = {name: value for name, value in given.items() if callable(value)}
        self.facts = {
            name: value.to_dict() if isinstance(value, pd.Series) else value
            for name, value in given.items()
            if not callable(value)
        }

    def __getitem__(self, name: str) -> Any:
        return self.facts[name]

    def __repr__(self) -> str:
        return f"Claim({self.code!r}, {self.facts})"


def plain(sentences: Iterable[str]) -> list[Claim]:
    """Sentences that give an account of what was done, and decide nothing."""
    return [Claim("common.account", text=sentence) for sentence in sentences]


def sites_named(claims: Iterable[Claim]) -> list[str]:
    """By a claim's `site`, or by the `worst_site` of a row that it rests on."""
    names: list[str | None] = []
    for claim in with_clauses(claims):
        rows = (fact for fact in claim.facts.values() if isinstance(fact, dict))
        told = "worst_site" in claim.template
        names += [claim.facts.get("site"), *(row.get("worst_site") for row in rows if told)]
    return list(dict.fromkeys(filter(None, names)))


def with_clauses(parts: Iterable[object]) -> Iterator[Claim]:
    """Each claim among the parts, followed by the claims within it."""
    for part in parts:
        if isinstance(part, Claim):
            yield part
            yield from with_clauses(part.facts.values())
        elif isinstance(part, list):
            yield from with_clauses(part)
