"""The forecast in a few sentences, about the first model."""

import math
from collections.abc import Iterator
from functools import partial

import pandas as pd

from labshift.commands.forecast.remedy_verdict import bridge_claims, remedy_claims
from labshift.commands.forecast.view import View, chance
from labshift.core.claim import Claim
from labshift.evaluation.results.leading import leading_markers
from labshift.metrics.catalogue import PROPORTIONS
from labshift.metrics.grading import TOLERANCES, Grade, graded
from labshift.reporting.leading import leading_claim
from labshift.reporting.metrics import worded_metric
from labshift.reporting.pooling import LEADING, MOSTLY, about_metrics, range_claims, tells_nothing
from labshift.reporting.thresholds import reached_claim

_WIDE = 0.4
_FAILURES = {
    "auc": ("ranked_backwards", "ranked cases below controls", "an AUC of"),
    "sensitivity": ("missed_cases", "missed most cases", "sensitivity"),
    "specificity": ("false_alarms", "called most controls positive", "specificity"),
}


def verdict(view: View, left_out: int) -> list[Claim]:
    answer = [*_worst(view), _answer(view), *_over_time(view), *_target(view), *_reached(view)]
    answer += [*_basis(view), *_compared(view), _stress(view)]
    answer += [*remedy_claims(view), *bridge_claims(view)]
    if markers := leading_markers(view.held_out[0]) if view.trained else ():
        answer.append(leading_claim(markers))
    return [*answer, _terms(view, left_out)]


def _worst(view: View) -> Iterator[Claim]:
    """The worst site is that with the lowest upper limit, so that no small site wins by luck."""
    if not view.has("sites"):
        return
    model = view.models[0]
    rows = view.rows("sites", model=model).dropna(subset="upper")
    rows = rows.sort_values("upper", kind="stable")
    tested = "With each site held out in turn" if view.trained else "Over the sites"
    failures = [claim for metric in LEADING for claim in _failure(view, rows, metric)]
    ranked = rows[rows["metric"].isin(LEADING if view.threshold_chosen else ["auc"])]
    if failures:
        text = tested + ", {model} {failures:; it }."
        yield Claim("failed_at_a_site", text, model=model, failures=failures)
    elif len(ranked):
        text = tested + ", and allowing for their sizes, the weakest result of {model} was "
        text += "{metric:metric} {at:estimate}, at {site}."
        yield _at_site("weakest_site", text, ranked.iloc[0])


def _failure(view: View, rows: pd.DataFrame, metric: str) -> Iterator[Claim]:
    """Calls at a threshold that nobody chose only illustrate risks that are clearly off."""
    sites = [row for _, row in rows[rows["metric"] == metric].iterrows()]
    misses = (graded(row, 0.5, looks=len(sites)) for row in sites)
    failed = [
        row for row, miss in zip(sites, misses, strict=True) if miss.certain and not miss.above
    ]
    code, fault, measure = _FAILURES[metric]
    where = "at every site, and most clearly at" if len(failed) == view.sites else "at"
    text = f"{fault} {where} {{site}}, with {measure} {{at:estimate}}"
    if metric != "auc" and not view.threshold_chosen:
        too_low, off = metric == "sensitivity", _miscalibrated(view)
        failed = [row for row in failed if off.get(row["site"]) == too_low]
        text = f"gave risks that were too {'low' if too_low else 'high'} at {{site}}, and so "
        text += f"{fault} there, with {measure} {{at:estimate}}"
    if failed:
        yield _at_site(code, text, failed[0])


def _miscalibrated(view: View) -> dict[str, bool]:
    """The sites whose risks are clearly off, and whether they are too low."""
    metric = "calibration_intercept"
    rows = view.rows("sites", model=view.models[0], metric=metric).set_index("site")
    misses = {site: graded(row, 0, len(rows), TOLERANCES[metric]) for site, row in rows.iterrows()}
    return {str(site): m.above for site, m in misses.items() if m.grade is Grade.CLEARLY_OFF}


def _at_site(code: str, text: str, row: pd.Series) -> Claim:
    text = text.replace("{site}", "{site:site}")
    return Claim(code, text, model=row["model"], site=row["site"], metric=row["metric"], at=row)


def _answer(view: View) -> Claim:
    rows = {metric: view.forecast(view.models[0], metric) for metric in LEADING}
    claim = partial(Claim, model=view.models[0], tau2=view.options.tau2, range=_worded, **rows)
    text = "At a new lab"
    if view.sites == 1:
        text = "If labs differ by an assumed τ² of {tau2:g}, then at a new lab"
    text += ", expect {model} to have a true AUC of {auc:range}"
    text += f" at time {view.horizon}" if view.timed else ""
    text += ", sensitivity {sensitivity:range}"
    text += " and specificity {specificity:range}."
    if not rows["auc"]["lower"] > 0.5:
        return claim("may_be_chance", text + " It may do no better than chance there.")
    ranking, *calls = (row["upper"] - row["lower"] for row in rows.values())
    if max(calls) > max(_WIDE, 3 * ranking) and _calls_differ(view):
        text += " Its ranking of patients carries over far better than its threshold."
        return claim("threshold_fragile", text)
    return claim("beats_chance", text)


def _over_time(view: View) -> Iterator[Claim]:
    if "uno_c" in view.metrics:
        rows = {metric: view.forecast(view.models[0], metric) for metric in ("uno_c", "oe_ratio")}
        text = "Expect Uno's C of {uno_c:range}"
        if "oe_ratio" in view.metrics:
            text += ", and an observed risk of {oe_ratio:range} times the predicted"
        yield Claim("over_time", text + ".", range=_worded, **rows)


def _compared(view: View) -> Iterator[Claim]:
    if not view.has("contrasts"):
        return
    text = "{gap[estimate]:signed 3} for {gap[model]} (95% CI {gap:span 3})"
    gaps = view.rows("contrasts", metric="auc").dropna(subset="lower").iterrows()
    if each := [Claim("difference", text, gap=gap) for _, gap in gaps]:
        text = "Against {reference} on the same patients, the AUC differs by {each}."
        yield Claim("comparisons", text, reference=view.models[0], each=each)


def _calls_differ(view: View) -> bool:
    """Whether two sites' intervals lie apart, so that a wide range is more than the prior's.

    Case mix alone moves the calls, so at a threshold that nobody chose the risks must be off too.
    """
    if not view.has("sites") or not (view.threshold_chosen or _miscalibrated(view)):
        return False
    rates = (view.rows("sites", model=view.models[0], metric=name) for name in LEADING[1:])
    return any(rate["lower"].max() > rate["upper"].min() for rate in rates)


def _worded(row: pd.Series) -> str:
    return "unknown size" if math.isnan(row["estimate"]) else worded_metric(row["metric"], row)


def _target(view: View) -> Iterator[Claim]:
    if targets := view.options.target:
        text = "{probability:chance}" + " for {model}" * (len(view.models) > 1)
        last = {model: view.rows("targets", model=model).iloc[-1] for model in view.models}
        chances = [
            Claim("chance", text, model=model, probability=row["probability"], chance=chance)
            for model, row in last.items()
        ]
        text = "The chance that the lab has {targets:goal} is {chances}."
        if not view.threshold_chosen and any(one.metric in PROPORTIONS for one in targets):
            option = "--cutoff" if view.held_out[0].is_score else "--threshold"
            text += f" That is at the default threshold, which {option} moves."
        yield Claim("target", text, targets=targets, chances=chances)


def _reached(view: View) -> Iterator[Claim]:
    if view.has("thresholds"):
        rows = view.rows("thresholds", model=view.models[0]).dropna()
        yield from (reached_claim(row) for _, row in rows.iterrows())


def _basis(view: View) -> Iterator[Claim]:
    rows = view.rows("forecast", model=view.models[0])
    if view.sites == 1:
        yield from _assumptions(view, rows[rows["metric"].isin(LEADING)])
        return
    ranges = rows.assign(pi_lower=rows["lower"], pi_upper=rows["upper"], sites=view.sites)
    doubts = list(range_claims(ranges))
    yield from doubts
    source = "sites held out in turn" if view.trained else "sites"
    text = "The ranges are 95% forecast intervals, from {sites:,} " + source + "."
    yield Claim("from_sites" if doubts else "sites_suffice", text, sites=view.sites)


def _assumptions(view: View, rows: pd.DataFrame) -> Iterator[Claim]:
    tau2, auc_sd = view.options.tau2, view.options.auc_sd
    signal = "an assumed SD of {auc_sd:g} in the AUC between labs"
    if auc_sd is None:
        signal = "how much the AUC varies between the sites of public studies"
    text = "One site cannot show how labs differ, so the ranges (95%) rest on that assumed shift "
    text += "(--tau2), on " + signal + " (--auc-sd), and on sampling error."
    yield Claim("shift_assumed", text, tau2=tau2, auc_sd=auc_sd)
    assumed = rows.loc[rows["prior_share"] > MOSTLY, "metric"]
    ranges = rows[["metric", "lower", "upper"]].to_numpy()
    if empty := [metric for metric, *ends in ranges if tells_nothing(metric, *ends)]:
        text = "For {names}, the range is too wide to be of use"
        text += "." if {*empty} <= {*assumed} else "; more patients would narrow it."
        yield about_metrics("range_tells_nothing", text, empty)
    if len(assumed):
        text = "For {names}, the range comes mostly from those assumptions, and not from these "
        text += "data. Only data from more labs, or a smaller assumed spread, would narrow it much."
        yield about_metrics("mostly_prior", text, assumed, sites=1)


def _stress(view: View) -> Claim:
    model = view.models[0]
    if not view.result.markers.continuous.any():
        text = "No marker is continuous, so there was no shift to stress the model with."
        return Claim("nothing_to_shift", text)
    if view.result.harmonised:
        text = "Harmonising removes a lab's offsets, so no size of offset stresses the model."
        return Claim("offsets_removed", text)
    tau2, text = view.assumed_shift, "With simulated shifts, {effect}."
    if view.sites == 1:
        text = "This lab has an offset too, so a new lab's shift from it has twice that variance, "
        text += "τ² = {tau2:g}. " + "With simulated shifts alone, {effect}."
    if not math.isnan(view.result.tau2[model]):
        tau2 = view.result.tau2[model]
        text = "The continuous markers that {model} leans on differ between labs by an estimated "
        if view.result.markers.cohort.names == (model,):
            text = "The values of {model} differ between labs by an estimated "
        text += "τ² = {tau2:variance}. With simulated shifts of these alone, {effect}."
    effect = _limits(view, model) if view.targets_stressed else _falls(view, model, tau2)
    return Claim("stressed", text, model=model, tau2=tau2, effect=effect)


def _falls(view: View, model: str, tau2: float) -> Claim:
    points = dict.fromkeys([0, tau2 if tau2 > 0 else 0, view.curve_end(model)])
    start, *rows = (view.stressed(model, "accuracy", point) for point in points)
    text = "{at[estimate]:percent} at τ² = {at[tau2]:variance}"
    falls = [Claim("shifted_accuracy", text, at=row) for row in rows]
    text = "mean accuracy goes from {start:percent} with none to {falls}"
    return Claim("accuracy_curve", text, start=start["estimate"], falls=falls)


def _limits(view: View, model: str) -> Claim:
    average, most = view.rows("targets", model=model).iloc[-1][["tau2_average", "tau2_most_labs"]]
    claim = partial(Claim, average=average, most=most, end=view.curve_end(model))
    if math.isnan(average):
        return claim("target_missed", "the target is missed even at τ² = 0")
    if math.isinf(most):
        return claim(
            "target_holds", "the target holds at 9 labs in 10 up to τ² = {end:.3g} or more"
        )
    text = "the target holds on average up to τ² = "
    text += "{end:.3g} or more" if math.isinf(average) else "{average:variance}"
    return claim("target_limited", text + ", and at 9 labs in 10 up to τ² = {most:variance}")


def _terms(view: View, left_out: int) -> Claim:
    text = "The positive outcome is '{positive}', at a prevalence of {prevalence:share} "
    text += "as given; " if view.result.prevalence_given else "in the data; "
    if view.timed:
        text = "The event is '{positive}', with a risk of {prevalence:share} by time {horizon}; "
    text += "{left_out:counted row}" if left_out else "no row"
    text += " were left out." if left_out > 1 else " was left out."
    positive, prevalence = view.result.markers.cohort.labels[1], view.options.prevalence
    return Claim(
        "basis",
        text,
        positive=positive,
        prevalence=prevalence,
        left_out=left_out,
        horizon=view.horizon,
    )
