"""Which patients each site chose with `--where`, and whether the sites chose alike."""

from collections.abc import Iterator, Sequence

from labshift.core.errors import InputError, listed
from labshift.core.finding import Finding
from labshift.core.names import category_key, fold
from labshift.evaluation.sharing.summary import SiteFile
from labshift.intake.layout.stacking import SITE_NAME
from labshift.preprocessing.terms.parser import parse_term
from labshift.preprocessing.terms.term import Term

_MIRRORED = {">": "<", ">=": "<="}
_UNORDERED = ("==", "!=", "and", "or", "*", "+")


def conditions(where: str | None, column: str | None, name: str) -> list[str]:
    """The parts of a condition, but for those that cut the site `name` from a larger table."""
    parts = () if where is None else _parts(parse_term(where))
    chosen = (" ".join(part.text.split()) for part in parts if not _cuts_site(part, column, name))
    return list(dict.fromkeys(chosen))


def findings(sites: Sequence[SiteFile]) -> Iterator[Finding]:
    if len(alike := _by_choice(sites)) > 1:
        yield Finding(
            "selections_differ",
            f"The sites chose different patients with --where: {'; '.join(_clauses(alike))}. A "
            "difference between sites may come from that alone.",
            "Have every site summarise with the same --where. A site that only cut its own rows "
            "from a larger table should name that column with --site.",
            urgent=True,
        )


def methods(sites: Sequence[SiteFile]) -> Iterator[str]:
    if any(site.where for site in sites):
        first, *others = alike = _by_choice(sites)
        clauses = _clauses(alike) if others else [f"every site {_kept(first[0])}"]
        yield f"As for eligibility, {'; '.join(clauses)}."


def _parts(term: Term) -> Iterator[Term]:
    """`x not in (1, 2)` is one part, though it is parsed as two."""
    if term.kind == "and" and all(part.text != term.text for part in term.parts):
        for part in term.parts:
            yield from _parts(part)
    else:
        yield term


def _cuts_site(part: Term, column: str | None, name: str) -> bool:
    marker, *others = part.markers or ("",)
    if others:
        return False
    if column is not None and fold(marker) == fold(column):
        return True
    values = (_value(side) for side in part.parts if side.kind != "marker")
    named = part.kind == "==" and category_key(name) in values
    return named or bool(SITE_NAME.fullmatch(marker))


def _by_choice(sites: Sequence[SiteFile]) -> list[list[SiteFile]]:
    """The smallest groups first, since they are the odd ones out."""
    alike: dict[frozenset[str], list[SiteFile]] = {}
    for site in sites:
        alike.setdefault(frozenset(map(_meaning, site.where)), []).append(site)
    return sorted(alike.values(), key=lambda group: (len(group), not group[0].where))


def _clauses(alike: Sequence[Sequence[SiteFile]]) -> Iterator[str]:
    for group in alike:
        yield f"{listed((site.site for site in group), most=5)} {_kept(group[0])}"


def _kept(site: SiteFile) -> str:
    """Version 1 did not say, so no site is said to have kept every row."""
    if not site.where:
        return "recorded no condition"
    parts = (f"({part})" if site.where[1:] and " or " in part else part for part in site.where)
    return f"kept only rows with {' and '.join(parts)}"


def _meaning(condition: str) -> str:
    """The same for `AGE>=65` and `65.0 <= age`."""
    try:
        return _normal_form(parse_term(condition))
    except InputError:
        return condition


def _normal_form(term: Term) -> str:
    if not term.parts:
        return fold(str(term.value)) if term.kind == "marker" else repr(_value(term))
    parts = [_normal_form(part) for part in term.parts]
    if term.kind in _MIRRORED:
        parts.reverse()
    if term.kind in _UNORDERED:
        parts.sort()
    return f"{_MIRRORED.get(term.kind, term.kind)}({', '.join(parts)})"


def _value(constant: Term) -> str:
    return category_key(
        f"{constant.value:.15g}" if constant.kind == "number" else str(constant.value)
    )
