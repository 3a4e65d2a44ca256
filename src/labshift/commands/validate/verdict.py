"""The few sentences that open the report: what went wrong, how well it works, what to do."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from labshift.commands.validate import refitting_page, subgroups_page
from labshift.commands.validate.faults import WEAK_AUC, Faults
from labshift.commands.validate.view import View
from labshift.core.claim import Claim
from labshift.evaluation.results.added_value import ALL_MARKERS
from labshift.metrics.grading import graded
from labshift.reporting.leading import leading_claim
from labshift.reporting.pooling import range_claims
from labshift.reporting.thresholds import reached_claim
from labshift.reporting.words import capitalised, number, p_value

_ROUNDING = 1e-9
_COMPARED = ("auc", "log_loss")


def verdict(view: View, outcome: str, left_out: int) -> list[Claim]:
    answer, faults = _answer(view), Faults(view)
    tested = answer.code not in ("auc_unknown", "nothing_selected")
    claims = [faults.worst, answer, _concordance(view), _leading(view)] if tested else [answer]
    reached = view.rows("thresholds", model=view.lead).dropna()
    claims += [_at_threshold(view), *(reached_claim(row) for _, row in reached.iterrows())]
    if tested:
        claims += [*faults.others(), _proportional(view)]
    if view.scheme == "external":
        claims += [*(_next_site(view) if tested else ()), _fall(view), *_remedies(view, faults)]
    elif "apparent" in view.schemes:
        claims += [_optimism(view), *faults.remedies()]
    claims += [refitting_page.claim(view), subgroups_page.claim(view)]
    if comparisons := [*_added_value(view), *_comparison(view)]:
        claims.append(Claim("comparisons", "{each: }", each=comparisons))
    text = "Cases are the rows where {outcome} is '{positive}' (positive)"
    if followed := view.validation.follow_up:
        text = "Cases are the rows where {outcome} is '{positive}' by time {horizon}, and controls "
        text += "those followed to it" + " or with a competing event" * followed.competing
        text += "; weights make up for those censored earlier"
    text += "; we left out {left_out:counted row} with no {needed}." if left_out else "."
    positive = view.validation.labels[1]
    basis = Claim(
        "basis",
        text,
        outcome=outcome,
        positive=positive,
        left_out=left_out,
        horizon=view.horizon,
        needed=view.needed,
    )
    return [*filter(None, claims), basis]


def _answer(view: View) -> Claim:
    area = view.overall("auc")
    claim = partial(Claim, model=view.lead, auc=area, subject=view.subject, horizon=view.horizon)
    if np.isnan(area["estimate"]):
        text = " ranks patients at a new site is unknown, as no site that it could be tested at"
        return claim("auc_unknown", "How well {subject}" + text + " has both outcomes.")
    if view.trained and (view.rows("fits", model=view.lead)["markers"].fillna(1) == 0).all():
        text = "There is nothing to take to a new site: the {model} model selected no marker"
        return claim("nothing_selected", text + " in any fit.")
    figure = "{auc[estimate]:number} (95% CI {auc:span})"
    if view.scheme == "internal":
        text = "These data cannot say whether {subject} will work at another site. "
        text += "Cross-validated within them, its AUC " + "at time {horizon} " * view.timed
        text += "is " + figure
        text += "." if _discriminates(view) else ", which is not clearly above chance (0.5)."
        return claim("internal_only", text, beats_chance=_discriminates(view))
    alone = len(view.sites("auc")) == 1
    where = "at {auc[sites]:counted " + ("unseen site}" if view.trained else "site}")
    evidence = ": its " + ("AUC there" if alone else "mean AUC " + where) + " was " + figure
    if not _discriminates(view):
        clear = int((view.sites("auc")["lower"] > 0.5).sum())
        text = "It is not shown that {subject} works at a new site" + evidence
        text += ", though it beat chance at {clear_sites} of them." if clear else "."
        return claim("not_shown", text, clear_sites=clear)
    weakly = bool(area["upper"] < WEAK_AUC)
    text = "At the site tested" if alone else "On average at a new site"
    text += ", {subject} " + "only weakly " * weakly + "separates "
    text += (
        "those with the event by time {horizon} from the rest"
        if view.timed
        else "cases from controls"
    )
    text += evidence
    return claim("separates", text + ".", weakly=weakly)


def _concordance(view: View) -> Claim | None:
    if not view.timed or np.isnan((uno := view.overall("uno_c"))["estimate"]):
        return None
    text = "Up to time {horizon}, Uno's C was {uno:estimate}."
    return Claim("concordance", text, horizon=view.horizon, uno=uno)


def _leading(view: View) -> Claim | None:
    if not (markers := view.validation.leading.get(view.lead)):
        return None
    return leading_claim(markers)


def _proportional(view: View) -> Claim | None:
    drifts = view.rows("proportional_hazards", model=view.lead)
    if drifts.empty or not (miss := graded(drift := drifts.iloc[0], 0.0)).certain:
        return None
    text = "The hazards are not proportional: it predicts {better} ones (from time 0 to {horizon}, "
    text += "the hazard slope changes by {drift[estimate]:signed 2}, 95% CI {drift:span}). These "
    text += "results are for time {horizon} alone, so test it again for any other horizon."
    better = "late events better than early" if miss.above else "early events better than late"
    facts = {"way": "grows" if miss.above else "fades", "better": better}
    return Claim("not_proportional", text, drift=drift, horizon=view.horizon, **facts)


def _discriminates(view: View) -> bool:
    return bool(view.overall("auc")["lower"] > 0.5)


def _at_threshold(view: View) -> Claim | None:
    found, cleared = view.overall("sensitivity"), view.overall("specificity")
    rates = [
        Claim(row["metric"], text, rate=row["estimate"])
        for row, text in (
            (found, "found {rate:percent} of cases"),
            (cleared, "cleared {rate:percent} of controls"),
        )
        if not np.isnan(row["estimate"])
    ]
    if not rates:
        return None
    values = None
    ppv, npv = view.overall("ppv"), view.overall("npv")
    if (prevalence := view.options.prevalence) and np.isfinite(ppv["estimate"] + npv["estimate"]):
        text = "At a prevalence of {per_cent:g}%, {ppv:estimate} of positive results and "
        text += "{npv:estimate} of negative ones would be right."
        values = Claim("predictive_values", " " + text, per_cent=100 * prevalence, ppv=ppv, npv=npv)
    several = view.scheme == "external" and min(found["sites"], cleared["sites"]) > 1
    text = "With {rule}, it {rates}" + " on average" * bool(several) + ".{ppv}"
    if several and prevalence:  # The pooled rates follow the case mix, so they are not the counts.
        text = "With {rule}, it would have {rates} on average at the given prevalence.{ppv}"
    return Claim("at_threshold", text, rule=view.threshold, rates=rates, ppv=values)


def _next_site(view: View) -> list[Claim]:
    """The range that `forecast` gives too."""
    metrics = ("auc", "sensitivity", "specificity")
    ends = {name: tuple(view.overall(name)[["pi_lower", "pi_upper"]]) for name in metrics}
    if np.isnan(list(ends.values())).any():
        return []
    text = "The next site could see an AUC of {auc[0]:number} to {auc[1]:number}"
    if ends["auc"][0] <= 0.5 <= ends["auc"][1]:
        text += ", which includes chance"
    text += ", a sensitivity of {sensitivity[0]:percent} to {sensitivity[1]:percent}"
    text += " and a specificity of {specificity[0]:percent} to {specificity[1]:percent}"
    doubts = range_claims(view.rows("summary", model=view.lead, scheme=view.scheme))
    return [Claim("next_site_range", text + " (95% ranges).", **ends), *doubts]


def _fall(view: View) -> Claim | None:
    if not view.trained:
        return None
    parts = view.parts("auc")
    internal, within, external = parts["estimate"][["internal", "internal_within", "external"]]
    if np.isnan([internal, within, external]).any():
        return None
    text = "Ordinary cross-validation gives an AUC of {internal:number}"
    if mixing := bool(internal - within > 0.02 and _prevalences_differ(view)):
        text += " but only {within:number} within a site, as it also rewards telling sites apart"
    elif number(internal) != number(within):
        text += ", and {within:number} within a site"
    claim = partial(Claim, internal=internal, within=within, external=external, mixing=mixing)
    change = round(external, 2) - round(within, 2)
    if abs(change) < 0.005 or not parts.loc["rest", "lower"] * parts.loc["rest", "upper"] > 0:
        return claim("site_mixing", text + ".") if mixing else None
    code, direction = ("auc_rises", "higher") if change > 0 else ("auc_falls", "lower")
    text += "; at an unseen site it is {by:number} " + direction + " than that."
    return claim(code, text, by=abs(change))


def _prevalences_differ(view: View) -> bool:
    """By enough to matter, and by more than small sites do by chance."""
    sites = view.rows("cohorts", role="development")
    if not sites["prevalence"].max() - sites["prevalence"].min() > 0.1:
        return False
    share = sites["events"].sum() / sites["n"].sum()
    yates = 0.5 * (len(sites) == 2)
    gaps = ((sites["events"] - share * sites["n"]).abs() - yates).clip(lower=0)
    return bool(chdtrc(len(sites) - 1, (gaps**2 / sites["n"]).sum() / (share - share**2)) < 0.05)


def _remedies(view: View, faults: Faults) -> list[Claim]:
    if _discriminates(view):
        return faults.remedies()
    text = "Do not use it at a new site before more patients or more sites have tested it."
    return [Claim("do_not_use", text)]


def _optimism(view: View) -> Claim:
    schemes = [scheme for scheme in ("apparent", "bootstrap") if scheme in view.schemes]
    areas = {scheme: view.overall("auc", scheme=scheme)["estimate"] for scheme in schemes}
    text = "On its own training rows its AUC is {apparent:number}"
    text += ", or {bootstrap:number} less the bootstrap's optimism" if "bootstrap" in areas else ""
    text += ". Test it on patients from another lab before relying on it."
    return Claim("optimism", text, **areas)


def _gaps(view: View, model: str, reference: str) -> list[Claim]:
    rows = (view.contrast(model, reference, metric) for metric in _COMPARED)
    text = "in {gap[metric]:metric} {gap[estimate]:signed 3}, CI {gap:span 3}"
    return [Claim("difference", text, gap=row) for row in rows if not np.isnan(row["lower"])]


def _judged(view: View, model: str, reference: str) -> list[Claim]:
    """'a better AUC', or nothing where neither interval shows a difference."""
    claim = partial(Claim, model=model, reference=reference)
    return [
        claim(way, "a " + way + " {metric:metric}", metric=metric)
        for metric in _COMPARED
        if (way := _way(view.contrast(model, reference, metric)))
    ]


def _way(gap: pd.Series) -> str:
    higher = int(gap["lower"] > _ROUNDING) - int(gap["upper"] < -_ROUNDING)
    return {1: "better", 0: "", -1: "worse"}[higher if gap["metric"] == "auc" else -higher]


def _added_value(view: View) -> Iterator[Claim]:
    """Whether the markers add information, and then how much that gains in held-out rows."""
    if not (reference := view.validation.comparators.get(view.lead)):
        return
    test = view.rows("added_value", model=view.lead).iloc[0]
    code, text = "no_added_value", "It is not shown that the markers add information"
    if test["p"] < 0.05:
        code, text = "markers_matter", "The markers add information"
    text += " to the clinical covariates"
    if view.validation.separate:
        text += " in the development data"
    if not np.isnan(test["p"]):
        of = "" if test["of"] == ALL_MARKERS else " of their {test[of]}"
        text += " ({test[test]} test" + of + ", p {test[p]:stated})"
    judged, gaps = _judged(view, view.lead, reference), _gaps(view, view.lead, reference)
    if gaps:
        text += (
            ". In held-out rows they give {judged}" if judged else ". Their gain in held-out rows"
        )
        text += (
            " (difference {gaps:; })" if judged else " is small or uncertain (difference {gaps:; })"
        )
    yield Claim(code, text + ".", test=test, judged=judged, gaps=gaps, stated=_stated)


def _stated(p: float) -> str:
    return text.replace("<", "< ") if (text := p_value(p)).startswith("<") else f"= {text}"


def _comparison(view: View) -> Iterator[Claim]:
    reference = view.validation.models[0]
    if reference != view.lead or len(view.models) < 2:
        return
    claim = partial(Claim, reference=reference)
    judged = {model: _judged(view, model, reference) for model in view.models[1:]}
    if len(judged) == 1:
        ((model, ways),) = judged.items()
        claim = partial(claim, subject=capitalised(view.called(model)))
        text = "{subject} " + ("has {ways} than" if ways else "cannot be told apart from")
        text += " {reference} (difference {gaps:; })."
        gaps = _gaps(view, model, reference)
        yield claim("differs" if ways else "alike", text, model=model, ways=ways, gaps=gaps)
        return
    each = [claim("differs", "{model} has {ways}", model=m, ways=w) for m, w in judged.items() if w]
    if alike := [model for model, ways in judged.items() if not ways]:
        each.append(claim("all_alike", "{models} cannot be told apart from it", models=alike))
    text = "Against {reference}, {each:; } (95% intervals, not adjusted for making {count}"
    yield claim("several_compared", text + " comparisons).", each=each, count=len(judged))
