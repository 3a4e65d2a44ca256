"""The answer: whether a rule beats both treating everyone and treating no one, and where."""

import math
from functools import partial
from typing import Any

import pandas as pd

from labshift.commands.benefit.view import POLICIES, TrialView, gain_over
from labshift.core.claim import Claim
from labshift.evaluation.treatment.design import Treatment
from labshift.evaluation.treatment.ranking import clear_losses, negligible_gain
from labshift.reporting.claims import say


def verdict(view: TrialView) -> list[Claim]:
    cohort = view.intake.cohort
    basis = [*Treatment.of(cohort).claims(cohort, view.trial, view.options), _basis(view)]
    if view.judged.empty:
        return [Claim("benefit.none_judged"), _average_effect(view), *basis]
    best = next(view.judged.itertuples())
    middle = (
        [_rule(view, best), _multiplicity(view, best)]
        if best.beats_both
        else [_what_is_ruled_out(view, best), _average_effect(view)]
    )
    measured = view.table("sites", rule=best.rule).dropna(subset="upper")
    measured = measured.sort_values(["estimate", "lower"])
    harm = _harm_at_site(view, best, clear_losses(measured))
    sites = [None if harm else _worst_site(view, measured), _across_sites(view, best)]
    if best.treats in (0, 1):  # It is no rule, so there is nothing to carry to another site.
        sites = []
    claims = [harm, _answer(view, best, bool(harm)), _gains(view, best), *middle, *sites]
    return [*filter(None, claims), *basis]


def _ceiling(view: TrialView) -> float:
    """The most that any rule could gain, or NaN if some were not examined that closely."""
    return float(view.judged["ceiling"].max(skipna=False))


def _name(rule: Any) -> Claim:
    return Claim(f"benefit.{rule.kind}", name=rule.rule)


def _answer(view: TrialView, best: Any, after_harm: bool) -> Claim:
    claim = partial(Claim, best=_name(best), rules=len(view.judged))
    if best.beats_both:
        return claim("benefit.beats_both", after_harm=after_harm)
    tried = say("benefit.tried", best=_name(best), rules=len(view.judged))
    if _ceiling(view) < (negligible := negligible_gain(view.trial)):
        models = (view.judged["kind"] == "model").any()
        return claim("benefit.no_gain", tried=tried, per_thousand=1000 * negligible, models=models)
    return claim("benefit.no_evidence", tried=tried)


def _gains(view: TrialView, best: Any) -> Claim:
    facts = {"best": _name(best), "several": len(view.judged) > 1 and not best.beats_both}
    if best.treats in (0, 1):  # Its gain over that policy would be 0, with an interval of 0 to 0.
        policy = POLICIES["all" if best.treats else "none"]
        return Claim("benefit.same_as_policy", treats=best.treats, policy=policy, **facts)
    lacking, cost = best.n != len(view.trial), view.options.least_benefit
    opening = say("benefit.held_out", lacking=lacking, shown=best.beats_both, **facts)
    for policy in POLICIES:
        gain = gain_over(best, policy)
        facts[f"events_{policy}"] = _events(view, getattr(best, f"events_over_{policy}"), policy)
        facts[f"over_{policy}"] = gain
        facts[f"range_{policy}"] = view.per_thousand(*gain) if cost else _range(view, *gain[1:])
    key = "benefit.net_gains" if cost else "benefit.gains"
    return Claim(key, opening=opening, patients=best.n, cost=cost, **facts)


def _change(view: TrialView, gain: float) -> tuple[str, str]:
    """A gain as a number of the user's events, and whether they are fewer, more or neither."""
    size, fewer = view.per_thousand(abs(gain)), (gain > 0) == view.options.event_is_bad
    return size, "" if not size.strip("0.") else "fewer" if fewer else "more"


def _events(view: TrialView, gain: float, policy: str) -> Claim:
    size, way = _change(view, gain)
    key = f"benefit.{way or 'same'}_events"
    return Claim(key, gain=gain, over=policy, size=size, policy=POLICIES[policy])


def _range(view: TrialView, lower: float, upper: float) -> str:
    if upper <= 0:
        lower, upper = upper, lower
    (first, way), (last, last_way) = _change(view, lower), _change(view, upper)
    return " ".join(filter(None, [first, "" if way == last_way else way, "to", last, last_way]))


def _rule(view: TrialView, best: Any) -> Claim | None:
    if best.kind == "model":
        term = next(iter(view.table("modifiers", rule=best.rule)["term"]), None)
        return Claim("benefit.model_rule", treats=best.treats, term=term)
    if (treats := view.share_treated(best.rule)) in (0, 1):
        return None
    when = view.who_is_treated(best.rule)
    return Claim("benefit.marker_rule", best=_name(best), when=when, treats=treats)


def _multiplicity(view: TrialView, best: Any) -> Claim | None:
    if (rules := len(view.judged)) == 1:
        return None
    others = [_name(rule) for rule in view.judged[view.judged["beats_both"]][1:].itertuples()]
    return Claim("benefit.holds_when_adjusted", rules=rules, p=best.p_adjusted, others=others)


def _what_is_ruled_out(view: TrialView, best: Any) -> Claim:
    most = max(_ceiling(view), 0)
    ruled_out = most < negligible_gain(view.trial)
    code = "unbounded" if math.isnan(most) else "ruled_out" if ruled_out else "possible"
    size = view.per_thousand(most)
    bound = Claim(f"benefit.gain_{code}", kind=view.gain_name, most=most, size=size)
    code = "conclusive" if ruled_out else "inconclusive"
    if best.p_value < 0.05:
        code = "best_by_chance"
    return Claim(f"benefit.{code}", bound=bound, rules=len(view.judged), p=best.p_adjusted)


def _average_effect(view: TrialView) -> Claim:
    estimate, _, lower, upper = view.effect
    events, limits = _events(view, estimate, "none"), _range(view, lower, upper)
    gain = estimate, lower, upper
    return Claim("benefit.average_effect", events=events, gain=gain, range=limits)


def _gain_facts(view: TrialView, row: pd.Series) -> dict[str, Any]:
    """From a row of `sites` or `pooled`."""
    gain, over = tuple(row[["estimate", "lower", "upper"]]), row["over"]
    worded = {"policy": POLICIES[over], "kind": view.gain_name, "size": view.per_thousand(*gain)}
    return {"over": over, "gain": gain} | worded


def _harm_at_site(view: TrialView, best: Any, harmed: pd.DataFrame) -> Claim | None:
    """The worst site at which the rule clearly lost to a policy."""
    if harmed.empty:
        return None
    worst, more = harmed.iloc[0], harmed["site"].nunique() - 1
    facts = _gain_facts(view, worst)
    return Claim("benefit.harm_at_site", site=worst["site"], best=_name(best), more=more, **facts)


def _worst_site(view: TrialView, measured: pd.DataFrame) -> Claim | None:
    """The lowest gain at any site, where none shows harm."""
    if not measured["se"].any():
        return None
    worst = measured.iloc[0]
    return Claim("benefit.worst_site", site=worst["site"], **_gain_facts(view, worst))


def _across_sites(view: TrialView, best: Any) -> Claim | None:
    pooled = view.table("pooled", rule=best.rule).set_index("over", drop=False)
    if pooled.empty:
        return None
    gains, policies = [], list(dict.fromkeys([view.default, view.better]))
    for _, row in pooled.loc[policies].iterrows():
        new_site, facts = (row["pi_lower"], row["pi_upper"]), _gain_facts(view, row)
        ends = [] if math.isnan(new_site[0]) else list(map(view.per_thousand, new_site))
        gains.append(Claim("benefit.pooled_gain", new_site=new_site, ends=ends, **facts))
    sites = int(pooled["sites"].iloc[0])
    doubt = bool(best.beats_both and not (pooled["pi_lower"][policies] > 0).all())
    facts = {"sites": sites, "kind": view.gain_name, "gains": gains}
    key = "benefit.too_few_sites" if sites < 2 else "benefit.across_sites"
    return Claim(key, opening=say("benefit.pooled", **facts), may_not_help=doubt, **facts)


def _basis(view: TrialView) -> Claim:
    intake, left_out = view.intake, view.intake.dropped + view.left_out
    assert intake.arms is not None
    arms = {"untreated": intake.arms[0], "treated": intake.arms[1]}
    outcome = {"positive": intake.cohort.labels[1], "event": view.options.event}
    policy = POLICIES[view.default]
    return Claim("benefit.basis", left_out=left_out, policy=policy, **outcome, **arms)
