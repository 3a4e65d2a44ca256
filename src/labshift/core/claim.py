"""One thing that a verdict asserts, apart from how it is worded."""

from collections.abc import Iterable, Iterator
from typing import Any

import pandas as pd


class Claim:
    """A decision that was taken, with the numbers and names that it rests on.

    Attributes:
        code: Names the decision, such as `separates` or `no_gain`.
        facts: By name, at full precision; `claim["auc"]` is `claim.facts["auc"]`. A table's row
            is a dict, and a clause is a claim of its own. Users' text is only ever a fact.
    """

    def __init__(self, key: str, /, **facts: Any) -> None:
        """`key` is `topic.code` or `topic.code.variant`, and names a sentence of the report."""
        self.key, self.code = key, key.split(".")[1]
        self.facts = {
            name: value.to_dict() if isinstance(value, pd.Series) else value
            for name, value in facts.items()
        }

    def __getitem__(self, name: str) -> Any:
        return self.facts[name]

    def __repr__(self) -> str:
        return f"Claim({self.code!r}, {self.facts})"


def plain(sentences: Iterable[str]) -> list[Claim]:
    """Sentences that give an account of what was done, and decide nothing."""
    return [Claim("common.account", text=sentence) for sentence in sentences]


def sites_named(claims: Iterable[Claim]) -> list[str]:
    """Each claim that names a site has it as the fact `site`."""
    names = (claim.facts.get("site") for claim in with_clauses(claims))
    return list(dict.fromkeys(filter(None, names)))


def with_clauses(parts: Iterable[object]) -> Iterator[Claim]:
    """Each claim among the parts, followed by the claims within it."""
    for part in parts:
        if isinstance(part, Claim):
            yield part
            yield from with_clauses(part.facts.values())
        elif isinstance(part, list):
            yield from with_clauses(part)
