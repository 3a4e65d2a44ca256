"""A study's answer in a few sentences, and what casts doubt on it."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import pandas as pd

from labshift.commands.simulate.outline import Results
from labshift.commands.simulate.tables import (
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
from labshift.reporting.claims import say
from labshift.reporting.words import percent
from labshift.simulation.fitted import NEED_PROBABILITIES
from labshift.simulation.runner import worst_error
from labshift.simulation.schemes import scheme_metric
from labshift.stats.estimate import Z

_MOST_COMPARISONS = 3
_WORRYING_SHARE = 0.05
_NEAR_ENOUGH = 0.005
_SAMPLES = {"bridge": "bridging samples", "controls": "controls"}


def verdict(results: Results) -> list[Claim]:
    outline = results.outline
    estimates = results.wide(outline.lead).dropna(axis=1, how="all").dropna()
    if estimates.empty:
        return [about(results, "no_estimate"), precision(results)]
    rivals = [name for name in _ranked(results, estimates).index if name != outline.reference]
    rivals = rivals[: _MOST_COMPARISONS - bool(outline.schemes)]
    claims = [*_samples_needed(results), _optimism(results), _ranking(results, estimates)]
    claims += [*(_comparison(results, name) for name in rivals), _main_factor(results, estimates)]
    return [*filter(None, claims), precision(results)]


def about(results: Results, code: str, /, **facts: Any) -> Claim:
    """A claim about the study's leading metric."""
    lead = results.outline.lead
    return Claim(f"simulate.{code}", metric=lead, title=title_of(lead), **facts)


def precision(results: Results) -> Claim:
    lead, target, count = results.outline.lead, results.target_mcse, results.replications
    worst, code, error = worst_error(results.tables["summary"], lead), "precision", ""
    if not math.isnan(worst):
        error = gap(results.outline.leading, worst)
        if target is not None:
            code = "target_met" if worst <= target else "target_missed"
    failing = [name for name, counts in results.wide(lead, "failures").items() if counts.any()]
    extent = say("simulate.extent", replications=count, title=title_of(lead), gap=error)
    worded = {"extent": extent, "failures": say("simulate.failures", failing=failing)}
    return about(results, code, replications=count, mcse=worst, failing=failing, **worded)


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
    return estimates.mean().sort_values(ascending=results.outline.leading.better < 0, kind="stable")


def _ranking(results: Results, estimates: pd.DataFrame) -> Claim:
    outline = results.outline
    means = [
        about(results, "mean", model=model, value=value, amount=amount(outline.leading, value))
        for model, value in _ranked(results, estimates).items()
    ]
    return about(results, "ranking", scenarios=len(estimates), of=outline.scenarios, means=means)


def _comparison(results: Results, model: str) -> Claim | None:
    outline, claim = results.outline, partial(about, results, model=model)
    metric = outline.leading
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
            facts = {"count": len(side), "of": outline.scenarios, "by": side[most], "at": most}
            worded = {"gap": gap(metric, side[most]), "where": scenario_name(results, most)}
            clauses.append(claim(word, margin=say("simulate.margin", **facts, **worded), **facts))
    if unclear := int(lower.notna().sum()) - sum(map(len, sides.values())):
        clauses.append(claim("alike", count=unclear, everywhere=not clauses))
    return claim("compared", reference=outline.reference, how=clauses) if clauses else None


def _main_factor(results: Results, estimates: pd.DataFrame) -> Claim | None:
    outline, means = results.outline, estimates.mean(axis=1)
    effects = {name: means.groupby(results.grid[name]).mean() for name in outline.factors}
    spans = {name: effect.max() - effect.min() for name, effect in effects.items()}
    noise = 4 * worst_error(results.tables["summary"], outline.lead)
    if not spans or not max(spans.values()) > noise:
        return None
    name = max(spans, key=spans.__getitem__)
    ends = []
    for level in effects[name].idxmax(), effects[name].idxmin():
        mean, at = effects[name][level], {name: level}
        worded = {"amount": amount(outline.leading, mean), "where": cell(at)}
        ends.append(about(results, "level", mean=mean, at=at, **worded))
    facts = {"factor": name, "factors": len(spans), "ends": ends}
    return about(results, "main_factor", name=factor_name(name), **facts)


def _optimism(results: Results) -> Claim | None:
    outline, clauses = results.outline, []
    for scheme in outline.schemes:
        name = scheme_metric(scheme, outline.lead, "bias")
        bias, error = (results.wide(name, part)[outline.reference] for part in ("estimate", "mcse"))
        clear = bias[bias.abs() > Z * error]
        subject = "within-site" if scheme == "internal_within" else scheme
        claim = partial(about, results, scheme=scheme, name=subject)
        if len(clear):
            worst = clear[clear.abs().idxmax()]
            worded = gap(outline.leading, worst)
            clauses.append(claim("biased", bias=worst, gap=worded, of=outline.scenarios))
        elif error.notna().any():
            clauses.append(claim("no_clear_bias"))
    return about(results, "optimism", model=outline.reference, each=clauses) if clauses else None


def _samples_needed(results: Results) -> Iterator[Claim]:
    """How many samples undo each τ², for a study that crosses it with a remedy and its size."""
    outline, metric = results.outline, results.outline.leading
    if outline.factors.keys() != {"tau2", "remedy", "remedy_samples"} or not metric.per_cent:
        return
    grid = results.grid.assign(value=results.wide(outline.lead)[outline.reference] * metric.better)
    plain = grid[grid["remedy"] == "none"].groupby("tau2")["value"].mean()
    if 0 not in plain.index or not metric.better:
        return
    for remedy, rows in grid[(grid["remedy"] != "none") & (grid["tau2"] > 0)].groupby("remedy"):
        fewest: dict[float, list[str]] = {}
        for tau2, sizes in rows.groupby("tau2"):
            enough = sizes["remedy_samples"][sizes["value"] >= plain[0] - _NEAR_ENOUGH]
            needed = 0 if plain[tau2] >= plain[0] - _NEAR_ENOUGH else min(enough, default=-1)
            fewest.setdefault(needed, []).append(f"{tau2:g}")
        most = int(rows["remedy_samples"].max())
        each = [
            Claim("simulate.more_than_tried", samples=most, at=at)
            if count < 0
            else Claim("simulate.enough", samples=int(count), at=at)
            for count, at in fewest.items()
        ]
        facts = {"remedy": remedy, "kind": _SAMPLES[str(remedy)], "each": each}
        yield about(results, "samples_needed", model=outline.reference, **facts)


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
