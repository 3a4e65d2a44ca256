"""The table that the verdict rests on: each rule against treating all and treating none."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from labshift.core.arrays import Floats
from labshift.evaluation.treatment.gain import Advice, Scores, pool_gains
from labshift.evaluation.treatment.measures import Policy
from labshift.evaluation.treatment.trial import Trial
from labshift.stats.estimate import Estimate, wilson

Row = dict[str, Any]

POLICIES = {"all": True, "none": False}

_INTERVALS = [
    f"{name}{end}" for name in ("gain", "over_all", "over_none") for end in ("", "_lower", "_upper")
]
_COLUMNS = ["rule", "kind", "n", "treats", *_INTERVALS, "events_over_all", "events_over_none"]
SITE_COLUMNS = ["rule", "over", "site", "n", "treats", *Estimate._fields]


def gain_row(trial: Trial, advice: Advice, least_benefit: float) -> Row:
    """Both gains, and the smaller of them: the gain over the better of the two policies.

    No comparator is picked from the outcomes. A rule beats both only if it beats each, so the
    larger p-value is the test (intersection-union). A panel gets a value for each marker.
    """
    scores = Scores.of(trial, advice, least_benefit)
    gains = {policy: scores.gain(treat_all) for policy, treat_all in POLICIES.items()}
    limits = {f"over_{policy}": gain.interval() for policy, gain in gains.items()}
    limits["gain"] = Estimate(*np.minimum(limits["over_all"], limits["over_none"]))
    treats = advice.treat.mean(axis=-1)
    row: Row = {"n": len(trial), "treats": treats}
    for name, interval in limits.items():
        row |= {
            name: interval.estimate,
            f"{name}_lower": interval.lower,
            f"{name}_upper": interval.upper,
        }
    for policy, treat_all in POLICIES.items():
        row[f"events_over_{policy}"] = row[f"over_{policy}"] + least_benefit * (treats - treat_all)
    return row | {"p_value": np.maximum(*(gain.p_value for gain in gains.values()))}


def ranked(rules: pd.DataFrame) -> pd.DataFrame:
    """The rules from best to worst, with Bonferroni's allowance for trying them all.

    Markers and models get half of the error rate each, so that thousands of markers do not
    drown one model.
    """
    table = rules.reindex(columns=[*_COLUMNS, "p_value"])
    tried = table[table["p_value"].notna()].groupby("kind").size()
    table["p_adjusted"] = (table["p_value"] * table["kind"].map(tried) * len(tried)).clip(upper=1)
    table["beats_both"] = table["p_adjusted"] < 0.05
    return table.sort_values(["beats_both", "gain"], ascending=False, ignore_index=True)


def held_out_measures(trial: Trial, advice: Advice, policy: Policy) -> list[Row]:
    """A many-marker rule's empirical measures: `apparent` in training, `estimate` outside it."""
    held_out, apparent = (
        _measures(trial, advised, policy)
        for advised in (advice, replace(advice, treat=advice.seen))
    )
    return [
        {"estimator": "empirical", "measure": name, "apparent": apparent[name][0]}
        | dict(zip(("estimate", "lower", "upper"), values, strict=True))
        for name, values in held_out.items()
    ]


def _measures(trial: Trial, advice: Advice, policy: Policy) -> dict[str, Floats]:
    def limits(estimate: Estimate) -> Floats:
        return np.array([estimate.estimate, estimate.lower, estimate.upper])

    def per_patient(total: Floats, share: float) -> Floats:
        return np.clip(total / share, -1, 1) if share else np.full(3, np.nan)

    scores, net = (Scores.of(trial, advice, cost) for cost in (0, policy.least_benefit))
    over_all, over_none = (limits(scores.gain(treat_all).interval()) for treat_all in (True, False))
    p_neg, patients = float(1 - scores.treat.mean()), trial.patients
    found = {
        "theta": over_all if policy.treat_all else over_none,
        "p_neg": limits(wilson(p_neg * patients, patients)),
        "b_neg": per_patient(over_all, p_neg),
        "b_pos": per_patient(over_none, 1 - p_neg),
    }
    if policy.least_benefit:
        found["net_gain"] = limits(net.gain(policy.treat_all).interval())
    return found


def site_rows(
    trial: Trial, advice: Advice, least_benefit: float, site_names: list[str]
) -> tuple[list[Row], list[Row]]:
    """A rule's gain over each policy at the sites that it was not fitted to: pooled, and each."""
    scores = Scores.of(trial, advice, least_benefit)
    sizes = trial.sizes.sum(axis=1)
    treated = np.bincount(trial.site, advice.treat)
    pooled_rows, rows = [], []
    for policy, treat_all in POLICIES.items():
        pooled, sites = pool_gains(trial, scores, treat_all)
        pooled_rows.append({"over": policy} | vars(pooled))
        rows += [
            {"over": policy, "site": site_names[code], "n": sizes[code]}
            | {"treats": treated[code] / sizes[code], **estimate._asdict()}
            for code, estimate in sites.items()
        ]
    return pooled_rows, rows


def clear_losses(sites: pd.DataFrame) -> pd.DataFrame:
    """Those of a rule's gains that are below zero, allowing for the number that were looked at."""
    looks = max(sites["se"].count(), 1)
    return sites[sites["estimate"] < ndtri(0.025 / looks) * sites["se"]]


def negligible_gain(trial: Trial) -> float:
    """10 per 1,000, or less where the outcome is so rare or so common that this would matter."""
    rate = float(trial.stands_for @ trial.bad / trial.stands_for.sum())
    return min(0.01, min(rate, 1 - rate) / 20)
