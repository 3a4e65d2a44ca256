"""The few sentences that open the report: what went wrong, how well it works, what to do."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from labshift.commands.validate import refitting_page, subgroups_page
from labshift.commands.validate.faults import Faults
from labshift.commands.validate.misses import Misses
from labshift.commands.validate.view import ValidationView
from labshift.core.claim import Claim
from labshift.evaluation.results.added_value import ALL_MARKERS
from labshift.pooling.classical import shares_differ
from labshift.reporting import panels
from labshift.reporting.metrics import metric_name
from labshift.reporting.pooling import range_claims
from labshift.reporting.thresholds import reached_claim
from labshift.reporting.words import percent

_ROUNDING = 1e-9


def verdict(view: ValidationView, outcome: str, left_out: int) -> list[Claim]:
    answer, own = _answer(view), view.sections
    faults = Faults(view) if view.has_thresholds else Misses(view)
    tested = answer.code not in ("auc_unknown", "nothing_selected")
    claims: list[Claim | None] = [answer]
    if tested:
        claims = [faults.worst, answer, *own.measures(view), _against_guess(view), _leading(view)]
    claims.append(panels.claim(view.tables, view.lead) if tested else None)
    reached = view.rows("thresholds", model=view.lead).dropna()
    claims += [_at_threshold(view) if view.has_thresholds else None]
    claims += [reached_claim(row) for _, row in reached.iterrows()]
    if tested:
        claims += [*faults.others(), *own.doubts(view)]
    if view.scheme == "external":
        if view.external.new:
            claims += [*(_next_site(view) if tested else ()), _fall(view)]
        claims += faults.remedies() if _discriminates(view) else [Claim("validate.do_not_use")]
    else:
        claims += [_optimism(view), *faults.remedies()]
    claims += [*_asked_for(view), refitting_page.claim(view), subgroups_page.claim(view)]
    if comparisons := [*_added_value(view), *_comparison(view)]:
        claims.append(Claim("validate.comparisons", each=comparisons))
    return [*filter(None, claims), _basis(view, outcome, left_out)]


def _asked_for(view: ValidationView) -> Iterator[Claim]:
    """The first model's results at any further horizons, and in the user's own risk groups."""
    horizons = view.tables["horizons"].horizon.unique() if "horizons" in view.tables else ()
    for horizon in horizons[1:]:
        rows = view.rows("horizons", model=view.lead, scheme=view.scheme, horizon=horizon)
        known = {row["metric"]: row for _, row in rows.dropna(subset="estimate").iterrows()}
        leading = known.get(view.leading)
        sites = int(leading["sites"]) if leading is not None and view.several else 0
        facts = {"row": leading, "ratio": known.get("oe_ratio"), "sites": sites}
        yield Claim("validate.other_horizon", horizon=horizon, **facts)
    if "up_to" in (groups := view.rows("risk_groups", model=view.lead)):
        seen = ["too few to tell" if np.isnan(risk) else percent(risk) for risk in groups.observed]
        yield Claim("validate.risk_groups", seen=seen, by=view.nouns.by)


def _basis(view: ValidationView, outcome: str, left_out: int) -> Claim:
    *_, positive = "", *view.validation.labels
    return Claim(
        "validate.basis",
        outcome=outcome,
        positive=positive,
        definition=view.sections.basis(view, outcome, positive),
        left_out=left_out,
        needed=[*view.nouns.needed, "site", *dict.fromkeys(one.value for one in view.existing)],
    )


def _answer(view: ValidationView) -> Claim:
    found, fits = view.overall(view.leading), view.rows("fits", model=view.lead)
    claim = partial(view.claim, model=view.lead, subject=view.subject, **{view.leading: found})
    if np.isnan(found["estimate"]):
        return claim("validate.auc_unknown")
    if len(fits) and (fits["markers"].fillna(1) == 0).all():
        return claim("validate.nothing_selected")
    if view.scheme == "internal":
        return claim("validate.internal_only", beats_chance=_discriminates(view), at=view.nouns.at)
    measure = f"{view.averaged} at {view.counted_sites}"
    if not view.several:
        measure = f"{metric_name(view.leading)} there"
    claim = partial(claim, several=view.several, measure=measure)
    if not _discriminates(view):
        clear = int((view.sites(view.ranking)["lower"] > view.chance).sum())
        return claim("validate.not_shown", clear_sites=clear)
    weakly = bool(view.overall(view.ranking)["upper"] < view.sections.weak)
    return claim(
        "validate.separates", weakly=weakly, classes=view.nouns.classes, new=view.external.new
    )


def _leading(view: ValidationView) -> Claim | None:
    markers = view.validation.leading.get(view.lead)
    return Claim("common.leading_markers", markers=list(markers)) if markers else None


def _discriminates(view: ValidationView) -> bool:
    gaps = view.rows("baseline", model=view.lead).get("upper", ())
    return bool(view.overall(view.ranking)["lower"] > view.chance or any(gap < 0 for gap in gaps))


def _against_guess(view: ValidationView) -> Claim | None:
    for _, gap in view.rows("baseline", model=view.lead).dropna().iterrows():
        code = {"better": "beats_guess", "worse": "guess_wins", "": "like_guess"}[_way(view, gap)]
        return Claim(f"validate.{code}", how=view.say("guess"), gap=gap)
    return None


def _at_threshold(view: ValidationView) -> Claim | None:
    found, cleared = view.overall("sensitivity"), view.overall("specificity")
    rates = [
        Claim(f"validate.{row['metric']}", rate=row["estimate"])
        for row in (found, cleared)
        if not np.isnan(row["estimate"])
    ]
    if not rates:
        return None
    values = None
    ppv, npv = view.overall("ppv"), view.overall("npv")
    if (prevalence := view.options.prevalence) and np.isfinite(ppv["estimate"] + npv["estimate"]):
        values = Claim("validate.predictive_values", per_cent=100 * prevalence, ppv=ppv, npv=npv)
    several = view.scheme == "external" and bool(min(found["sites"], cleared["sites"]) > 1)
    # The pooled rates follow the case mix, so at a given prevalence they are not the counts.
    facts = {"several": several, "restated": several and bool(prevalence)}
    return Claim("validate.at_threshold", rule=view.threshold, rates=rates, ppv=values, **facts)


def _next_site(view: ValidationView) -> list[Claim]:
    """The range that `forecast` gives too."""
    metrics = view.sections.drawn
    ends = {name: tuple(view.overall(name)[["pi_lower", "pi_upper"]]) for name in metrics}
    if np.isnan(list(ends.values())).any():
        return []
    doubts = range_claims(view.rows("summary", model=view.lead, scheme=view.scheme), metrics)
    return [view.claim("validate.next_site_range", **ends), *doubts]


def _fall(view: ValidationView) -> Claim | None:
    if not view.cross_validated(view.lead) or "losses" not in view.tables:
        return None
    parts = view.parts(view.ranking)
    internal, within, external = parts["estimate"][["internal", "internal_within", "external"]]
    if np.isnan([internal, within, external]).any():
        return None
    clear = (
        _prevalences_differ(view)
        if view.has_thresholds
        else parts.loc["internal", "lower"] > within
    )
    mixing = bool(internal - within > 0.02 and clear)
    claim = partial(Claim, internal=internal, within=within, external=external, mixing=mixing)
    claim = partial(claim, metric=view.ranking)
    change = round(external, 2) - round(within, 2)
    if abs(change) < 0.005 or not parts.loc["rest", "lower"] * parts.loc["rest", "upper"] > 0:
        return claim("validate.site_mixing") if mixing else None
    return claim("validate.auc_rises" if change > 0 else "validate.auc_falls", by=abs(change))


def _prevalences_differ(view: ValidationView) -> bool:
    """By enough to matter, and by more than small sites do by chance."""
    sites = view.rows("cohorts", role="development")
    spread = sites["prevalence"].max() - sites["prevalence"].min()
    return bool(spread > 0.1) and shares_differ(sites["events"], sites["n"])


def _optimism(view: ValidationView) -> Claim:
    had = set(view.tables["summary"]["scheme"])
    schemes = [scheme for scheme in ("apparent", "bootstrap") if scheme in had]
    areas = {scheme: view.overall(view.leading, scheme=scheme)["estimate"] for scheme in schemes}
    return Claim("validate.optimism", metric=view.leading, **areas)


def _gaps(view: ValidationView, model: str, reference: str) -> list[Claim]:
    rows = (view.contrast(model, reference, metric) for metric in view.sections.compared)
    return [Claim("validate.difference", gap=row) for row in rows if not np.isnan(row["lower"])]


def _judged(view: ValidationView, model: str, reference: str) -> list[Claim]:
    """'a better AUC', or nothing where neither interval shows a difference."""
    return [
        Claim(f"validate.{way}", model=model, reference=reference, metric=metric)
        for metric in view.sections.compared
        if (way := _way(view, view.contrast(model, reference, metric)))
    ]


def _way(view: ValidationView, gap: pd.Series) -> str:
    rounding = _ROUNDING * min(abs(view.overall(gap["metric"])["estimate"]), 1)
    higher = int(gap["lower"] > rounding) - int(gap["upper"] < -rounding)
    return {1: "better", 0: "", -1: "worse"}[higher * view.metrics[gap["metric"]].better]


def _added_value(view: ValidationView) -> Iterator[Claim]:
    """Whether the markers add information, and then how much that gains in held-out rows."""
    if not (reference := view.validation.comparators.get(view.lead)):
        return
    if "added_value" not in view.tables:
        yield Claim(
            "validate.beyond_entry",
            alone=view.overall("auc", reference)["estimate"],
            judged=_judged(view, view.lead, reference),
            gaps=_gaps(view, view.lead, reference),
        )
        return
    test = view.rows("added_value", model=view.lead).iloc[0]
    yield Claim(
        "validate.markers_matter" if test["p"] < 0.05 else "validate.no_added_value",
        test=test,
        tested=not np.isnan(test["p"]),
        of=None if test["of"] == ALL_MARKERS else test["of"],
        separate=view.validation.separate,
        judged=_judged(view, view.lead, reference),
        gaps=_gaps(view, view.lead, reference),
    )


def _comparison(view: ValidationView) -> Iterator[Claim]:
    reference = next(iter(view.about))
    if reference != view.lead or len(view.models) < 2:
        return
    claim = partial(Claim, reference=reference)
    judged = {model: _judged(view, model, reference) for model in view.models[1:]}
    if len(judged) == 1:
        ((model, ways),) = judged.items()
        claim = partial(claim, model=model, subject=view.about[model].called, ways=ways)
        gaps = _gaps(view, model, reference)
        yield claim("validate.differs" if ways else "validate.alike", gaps=gaps)
        return
    each = [claim("validate.differs.briefly", model=m, ways=w) for m, w in judged.items() if w]
    if alike := [model for model, ways in judged.items() if not ways]:
        each.append(claim("validate.all_alike", models=alike))
    yield claim("validate.several_compared", each=each, count=len(judged))
