"""A study's answer in a few sentences, and what casts doubt on it."""

import math
from functools import partial
from typing import Any

import pandas as pd

from labshift.commands.simulate.outline import Results
from labshift.commands.simulate.remedies import samples_needed
from labshift.commands.simulate.wording import (
    amount,
    cell,
    factor_name,
    gap,
    scenario_name,
    title_of,
)
from labshift.core.claim import Claim
from labshift.core.errors import listed
from labshift.core.finding import Finding
from labshift.reporting.words import percent
from labshift.simulation.fitted import NEED_PROBABILITIES
from labshift.simulation.runner import worst_error
from labshift.simulation.schemes import scheme_metric
from labshift.stats.estimate import Z

_MOST_COMPARISONS = 3
_WORRYING_SHARE = 0.05


def verdict(results: Results) -> list[Claim]:
    outline = results.outline
    estimates = results.wide(outline.lead).dropna(axis=1, how="all").dropna()
    if estimates.empty:
        text = "There is no estimate of {metric:title} to compare."
        return [about(results, "no_estimate", text), precision(results)]
    rivals = [name for name in _ranked(results, estimates).index if name != outline.reference]
    rivals = rivals[: _MOST_COMPARISONS - bool(outline.schemes)]
    claims = [*samples_needed(results), _optimism(results), _ranking(results, estimates)]
    claims += [*(_comparison(results, name) for name in rivals), _main_factor(results, estimates)]
    return [*filter(None, claims), precision(results)]


def about(results: Results, code: str, template: str, /, **facts: Any) -> Claim:
    """A claim about the study's leading metric, which can word amounts of it."""
    lead = results.outline.lead
    metric = results.outline.metrics[lead]
    formats = {"amount": partial(amount, metric), "gap": partial(gap, metric), "cell": cell}
    formats |= {"title": title_of, "scenario": partial(scenario_name, results)}
    return Claim(code, template, metric=lead, **formats, **facts)


def precision(results: Results) -> Claim:
    lead, target = results.outline.lead, results.target_mcse
    worst = worst_error(results.tables["summary"], lead)
    code, text = "precision", "Each scenario had {replications:counted replication}"
    if not math.isnan(worst):
        text += ", and the largest Monte Carlo error of {metric:title} is {mcse:gap}"
        if target is not None:
            code, verb = ("target_met", "meets") if worst <= target else ("target_missed", "misses")
            text += ", which " + verb + " the target"
    failing = [name for name, counts in results.wide(lead, "failures").items() if counts.any()]
    text += "; some fits of {failing} failed." if failing else "; no fit failed."
    return about(
        results, code, text, replications=results.replications, mcse=worst, failing=failing
    )


def findings(results: Results) -> list[Finding]:
    outline = results.outline
    found = [finding for model in outline.models for finding in _troubles(results, model)]
    if outline.without_risks and set(outline.metrics) & set(NEED_PROBABILITIES):
        explanation = (
            f"The outputs of {listed(outline.without_risks)} are not probabilities, so Brier "
            "score, log loss and calibration are left undefined there."
        )
        found.append(Finding("not_probabilities", explanation))
    worst = worst_error(results.tables["summary"], outline.lead)
    if results.target_mcse is not None and worst > results.target_mcse:
        explanation = "The run reached its most replications before the target Monte Carlo error."
        found.append(Finding("target_missed", explanation, "Raise --replications to go on."))
    return found + _undefined(results)


def _ranked(results: Results, estimates: pd.DataFrame) -> pd.Series:
    better = results.outline.metrics[results.outline.lead].better
    return estimates.mean().sort_values(ascending=better < 0, kind="stable")


def _ranking(results: Results, estimates: pd.DataFrame) -> Claim:
    means = [
        about(results, "mean", "{value:amount} for {model}", model=model, value=value)
        for model, value in _ranked(results, estimates).items()
    ]
    text = "{metric:title 1}"
    if results.outline.scenarios > 1:
        some = "" if len(estimates) == results.outline.scenarios else " that every model has"
        text = "Averaged over the {scenarios:counted scenario}" + some + ", {metric:title}"
    text += " is {means:listed 6}."
    return about(results, "ranking", text, scenarios=len(estimates), means=means)


def _comparison(results: Results, model: str) -> Claim | None:
    outline, claim = results.outline, partial(about, results, model=model)
    metric = outline.metrics[outline.lead]
    difference, lower, upper = (
        results.wide(outline.lead, column, "contrasts")[model]
        for column in ("estimate", "lower", "upper")
    )
    words = {1: ("better", "worse"), -1: ("worse", "better"), 0: ("higher", "lower")}[metric.better]
    sides = dict(zip(words, (difference[lower > 0], difference[upper < 0]), strict=True))
    clauses = []
    for word, side in sorted(sides.items(), key=lambda item: -len(item[1])):
        if len(side):
            most = side.abs().idxmax()
            text = (
                " in {count} of {of} (by "
                + "up to " * (len(side) > 1)
                + "{by:gap}, at {at:scenario})"
            )
            text = word + (" by {by:gap}" if outline.scenarios == 1 else text)
            facts = {"count": len(side), "of": outline.scenarios, "by": side[most], "at": most}
            clauses.append(claim(word, text, **facts))
    if unclear := int(lower.notna().sum()) - sum(map(len, sides.values())):
        text = "within Monte Carlo error" + " in {count}" * bool(clauses)
        clauses.append(claim("alike", text, count=unclear))
    text = "Against {reference}, {model} is {how}."
    return claim("compared", text, reference=outline.reference, how=clauses) if clauses else None


def _main_factor(results: Results, estimates: pd.DataFrame) -> Claim | None:
    outline, means = results.outline, estimates.mean(axis=1)
    effects = {name: means.groupby(results.grid[name]).mean() for name in outline.factors}
    spans = {name: effect.max() - effect.min() for name, effect in effects.items()}
    noise = 4 * worst_error(results.tables["summary"], outline.lead)
    if not spans or not max(spans.values()) > noise:
        return None
    name = max(spans, key=spans.__getitem__)
    ends = [
        about(results, "level", "{mean:amount} at {at:cell}", mean=effects[name][at], at={name: at})
        for at in (effects[name].idxmax(), effects[name].idxmin())
    ]
    text = "Of the factors, {factor:name} matters most: the" if len(spans) > 1 else "The"
    text += " mean {metric:title} goes from {ends: to }."
    return about(results, "main_factor", text, factor=name, ends=ends, name=factor_name)


def _optimism(results: Results) -> Claim | None:
    outline, claim, clauses = results.outline, partial(about, results), []
    for scheme in outline.schemes:
        name = scheme_metric(scheme, outline.lead, "bias")
        bias, error = (results.wide(name, part)[outline.reference] for part in ("estimate", "mcse"))
        clear = bias[bias.abs() > Z * error]
        subject = "within-site" if scheme == "internal_within" else "{scheme}"
        if len(clear):
            worst = clear[clear.abs().idxmax()]
            text = subject + " validation is " + "up to " * (outline.scenarios > 1)
            text += "{bias:gap} too high" if worst > 0 else "{bias:gap} too low"
            clauses.append(claim("biased", text, scheme=scheme, bias=worst))
        elif error.notna().any():
            text = subject + " validation is within Monte Carlo error of the truth"
            clauses.append(claim("no_clear_bias", text, scheme=scheme))
    text = "As an estimate of the {metric:title} of {model} at a new lab, {each}."
    return claim("optimism", text, model=outline.reference, each=clauses) if clauses else None


def _troubles(results: Results, model: str) -> list[Finding]:
    found, lead = [], results.outline.lead
    failed, stalled = (
        results.wide(lead, column)[model] / results.replications
        for column in ("failures", "not_converged")
    )
    if failed.any():
        reasons = results.tables["failures"].query("model == @model").groupby("reason")["count"]
        explanation = (
            f"{model} failed in {_share(results, failed)}, most often with "
            f'"{reasons.sum().idxmax()}". Its results are for the other replications, which may '
            "be the easier ones."
        )
        urgent = bool(failed.max() > _WORRYING_SHARE)
        found.append(Finding("failed_fits", explanation, "See failures.csv.", urgent))
    if stalled.any():
        explanation = (
            f"{model} stopped before it converged in {_share(results, stalled)}. "
            "Those fits were scored as they stood."
        )
        found.append(Finding("not_converged", explanation))
    return found


def _share(results: Results, shares: pd.Series) -> str:
    worst = shares.idxmax()
    count = round(shares[worst] * results.replications)
    text = f"{count:,} of {results.replications:,} replications ({percent(shares[worst], 1)})"
    return f"up to {text}, at {scenario_name(results, worst)}" if len(shares) > 1 else text


def _undefined(results: Results) -> list[Finding]:
    summary = results.tables["summary"]
    used, tried = summary["replications"], results.replications - summary["failures"]
    partly = summary.loc[(used > 0) & (used < tried), "metric"].unique()
    if not len(partly):
        return []
    explanation = (
        f"In some replications there was no value of {listed(partly)}, as when a model selects "
        "nothing or calls nobody positive. Those means are over the other replications."
    )
    return [Finding("undefined_metric", explanation, "summary.csv has the counts.")]
