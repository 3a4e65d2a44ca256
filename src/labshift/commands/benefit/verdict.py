"""The answer: whether a rule beats both treating everyone and treating no one."""

import math
from functools import partial
from typing import Any

from labshift.commands.benefit.site_verdict import across_sites, harm_at_site, worst_site
from labshift.commands.benefit.view import POLICIES, View, p_value
from labshift.core.claim import Claim
from labshift.evaluation.treatment.trial import Trial
from labshift.outcomes.survival.outcome import TimeToEvent

_BOTH = "both treating everyone and treating no one"
_ENDS = ("", "_lower", "_upper")


def verdict(view: View) -> list[Claim]:
    if view.judged.empty:
        text = "No marker could be judged, so this trial cannot say whether any beats " + _BOTH
        unjudged = Claim("none_judged", text + ". The notes say why.")
        return [unjudged, _average_effect(view), *_horizon(view), _assumptions(view)]
    best = next(view.judged.itertuples())
    middle = (
        [_rule(view, best), _multiplicity(view, best)]
        if best.beats_both
        else [_what_is_ruled_out(view, best), _average_effect(view)]
    )
    harm = harm_at_site(view, best, _name(best))
    sites = [None if harm else worst_site(view, best), across_sites(view, best)]
    if best.treats in (0, 1):  # It is no rule, so there is nothing to carry to another site.
        sites = []
    claims = [harm, _answer(view, best, bool(harm)), _gains(view, best), *middle, *sites]
    return [*filter(None, claims), *_horizon(view), _assumptions(view)]


def negligible_gain(trial: Trial) -> float:
    """10 per 1,000, or less where the outcome is so rare or so common that this would matter."""
    rate = float(trial.stands_for @ trial.bad / trial.stands_for.sum())
    return min(0.01, min(rate, 1 - rate) / 20)


def _ceiling(view: View) -> float:
    """The most that any rule could gain, or NaN if some were not examined that closely."""
    return float(view.judged["ceiling"].max(skipna=False))


def _name(rule: Any) -> Claim:
    if rule.kind == "model":
        return Claim("model", "the {name:shortened 40} rule from all the markers", name=rule.rule)
    return Claim("marker", "'{name:shortened 40}'", name=rule.rule)


def _answer(view: View, best: Any, after_harm: bool) -> Claim:
    rules = len(view.judged)
    claim = partial(Claim, best=_name(best), rules=rules)
    if best.beats_both:
        opening = "Over the trial as a whole, " if after_harm else "Yes: "
        return claim("beats_both", opening + "choosing treatment by {best} beats " + _BOTH + ".")
    tried = {1: "{best}", 2: "either of the 2 rules tried"}
    subject = "choosing treatment by " + tried.get(rules, "any of the {rules:,} rules tried")
    if _ceiling(view) < negligible_gain(view.result.trial):
        text = "No: " + subject + " is not shown to beat " + _BOTH + ", and the trial rules out a "
        text += "gain as large as {per_thousand:.2g} events per 1,000"
        text += " from any one marker" * (rules > 1)
        text += " or fitted model." if (view.judged["kind"] == "model").any() else "."
        return claim("no_gain", text, per_thousand=1000 * negligible_gain(view.result.trial))
    return claim("no_evidence", "There is no evidence that " + subject + " beats " + _BOTH + ".")


def _gains(view: View, best: Any) -> Claim:
    several = len(view.judged) > 1 and not best.beats_both
    if best.treats in (0, 1):  # Its gain over that policy would be 0, with an interval of 0 to 0.
        text = "The best of them, {best}, " if several else "Its rule "
        text += "comes to " + POLICIES["all" if best.treats else "none"] + "."
        return Claim("same_as_policy", text, best=_name(best), treats=best.treats)
    text = "Per 1,000 patients" + " with a usable value" * (best.n != len(view.result.trial))
    text += ", judged on those it was not fitted to, "
    text += "the best of them, {best}, " if several else "it "
    text += "gives " if best.beats_both else "is estimated to give "
    facts = {"best": _name(best), "patients": best.n, "cost": view.result.options.least_benefit}
    for policy in POLICIES:
        facts[f"events_{policy}"] = _events(view, getattr(best, f"events_over_{policy}"), policy)
        facts[f"over_{policy}"] = tuple(getattr(best, f"over_{policy}{end}") for end in _ENDS)
    if not facts["cost"]:
        text += (
            "{events_all} (95% interval {over_all:range}) and {events_none} ({over_none:range})."
        )
        return Claim("gains", text, range=partial(_range, view), **facts)
    text += "{events_all} and {events_none}; with each treatment costing {cost:g} of an event, "
    text += "the net gains and their 95% intervals are {over_all:net} and {over_none:net}."
    return Claim("net_gains", text, net=lambda gain: view.per_thousand(*gain), **facts)


def _change(view: View, gain: float) -> tuple[str, str]:
    """A gain as a number of the user's events, and whether they are fewer, more or neither."""
    size, fewer = view.per_thousand(abs(gain)), (gain > 0) == view.result.options.event_is_bad
    return size, "" if not size.strip("0.") else "fewer" if fewer else "more"


def _events(view: View, gain: float, policy: str) -> Claim:
    size, way = _change(view, gain)
    text = "{gain:size} " + way + (" event than " if size == "1" else " events than ")
    text = (text if way else "as many events as ") + POLICIES[policy]
    return Claim(f"{way or 'same'}_events", text, gain=gain, over=policy, size=lambda _: size)


def _range(view: View, gain: tuple[float, float, float]) -> str:
    _, lower, upper = gain
    if upper <= 0:
        lower, upper = upper, lower
    (first, way), (last, last_way) = _change(view, lower), _change(view, upper)
    return " ".join(filter(None, [first, way * (way != last_way), "to", last, last_way]))


def _rule(view: View, best: Any) -> Claim | None:
    if best.kind == "model":
        term = next(iter(view.table("modifiers", rule=best.rule)["term"]), None)
        text = "It treats {treats:percent} of patients"
        text += "." if term is None else ", and its strongest term is '{term:shortened}'."
        return Claim("model_rule", text, treats=best.treats, term=term)
    treats = view.share_treated(best.rule)
    if treats in (0, 1):
        return None
    text = "The rule is to treat when {best} is {when}, which is {treats:percent} of patients."
    when = view.who_is_treated(best.rule)
    return Claim("marker_rule", text, best=_name(best), when=when, treats=treats)


def _multiplicity(view: View, best: Any) -> Claim | None:
    if len(view.judged) == 1:
        return None
    others = [_name(rule) for rule in view.judged[view.judged["beats_both"]][1:].itertuples()]
    text = "This holds after allowing for the {rules:,} rules tried "
    text += "(p < 0.001), " if best.p_adjusted < 0.001 else "(p = {p:p_value}), "
    text += "as it does for {others:listed 3}." if others else "and is shown for no other rule."
    claim = partial(Claim, rules=len(view.judged), p=best.p_adjusted, p_value=p_value)
    return claim("holds_when_adjusted", text, others=others)


def _what_is_ruled_out(view: View, best: Any) -> Claim:
    ceiling = _ceiling(view)
    code, text = (
        "gain_possible",
        "the trial cannot rule out a {kind} of up to {most:size} per 1,000",
    )
    if math.isnan(ceiling):
        code, text = "gain_unbounded", "among so many markers, a real gain is easily missed"
    elif ceiling < negligible_gain(view.result.trial):
        code = "gain_ruled_out"
        text = "no rule's {kind} has an upper 95% limit above {most:size} per 1,000"
    bound = Claim(code, text, kind=view.gain_name, most=max(ceiling, 0), size=view.per_thousand)
    claim = partial(Claim, bound=bound, rules=len(view.judged), p=best.p_adjusted, p_value=p_value)
    if best.p_value < 0.05:
        text = "The best of {rules:,} rules can look as good as that by chance "
        return claim("best_by_chance", text + "(adjusted p = {p:p_value}), and {bound}.")
    if code == "gain_ruled_out":
        return claim("conclusive", "In this trial, {bound}.")
    return claim("inconclusive", "That is not evidence of no gain: {bound}.")


def _average_effect(view: View) -> Claim:
    effect = view.result.effect
    gain = effect.estimate, effect.lower, effect.upper
    verb = "is estimated to give" if effect.lower <= 0 <= effect.upper else "gives"
    text = "Per 1,000 patients, treating everyone " + verb + " {events} ({gain:range})."
    events = _events(view, effect.estimate, "none")
    return Claim("average_effect", text, events=events, gain=gain, range=partial(_range, view))


def _horizon(view: View) -> list[Claim]:
    outcome, trial = view.intake.cohort.outcome, view.result.trial
    if not isinstance(outcome, TimeToEvent):
        return []
    censored = [float(1 - trial.known[trial.arm == arm].mean()) for arm in (0, 1)]
    text = "Events are counted up to {horizon:g} in '{time:shortened}'"
    text += ", with a competing event as no event" * bool(outcome.competing.any())
    if trial.censoring is None:
        text += ", and nobody was censored before then."
    else:
        text += "; {treated:percent} of the treated and {untreated:percent} of the untreated were "
        text += "censored before then"
        if cox := view.arms_weighted(by_cox=True):
            text += f". The markers predict that in {cox}, and the weights allow for it."
        else:
            text += ", which is taken to be unrelated to their risk."
    facts = {"horizon": outcome.horizon, "time": view.result.options.time}
    return [Claim("horizon", text, untreated=censored[0], treated=censored[1], **facts)]


def _assumptions(view: View) -> Claim:
    intake, left_out = view.intake, view.intake.dropped + view.result.left_out
    assert intake.arms is not None
    event, other = ("bad", "good") if view.result.options.event_is_bad else ("good", "bad")
    text = "This takes the outcome '{positive:shortened}' as the event and as {event} (if not, use "
    text += "--event " + other + "), arm '{treated:shortened}' as treated and "
    text += (
        "'{untreated:shortened}' as untreated, and " + POLICIES[view.default] + " as the default"
    )
    text += "; {left_out:counted row} could not be used." if left_out else "."
    claim = partial(Claim, positive=intake.cohort.labels[1], event=event, left_out=left_out)
    return claim("basis", text, untreated=intake.arms[0], treated=intake.arms[1])
