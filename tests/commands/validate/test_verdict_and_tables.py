"""In random studies, no sentence of the verdict says what the tables deny."""

import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from made_up import overall, rows, validated
from scipy.special import expit

from labshift.reporting.claims import sentence

LEVELS = {"calibration_intercept": 0, "oe_ratio": 1, "calibration_slope": 1}
SIZES = {"calibration_intercept": (-0.406, 0.406), "oe_ratio": (0.666, 1.5)}
SIZES["calibration_slope"] = (0.8, 1.25)


def study(seed, sites, size, timed):
    """Each site has its own case mix, and its risks may be out in level and in slope."""
    rng = np.random.default_rng(seed)
    site = np.arange(sites).repeat(size)
    mix, shift, slope = (
        rng.choice([0, 0, sd]) * rng.normal() + rng.choice([0, sd]) * rng.normal(size=sites)[site]
        for sd in (1, 0.5, 0.4)
    )
    score = rng.normal(-0.7, 1.2, len(site)) + mix
    true = shift + np.exp(slope) * score
    table = pd.DataFrame({"lab": [f"lab{k}" for k in site], "p": expit(score)})
    if not timed:
        return table.assign(y=1 * (rng.random(len(site)) < expit(true)))
    event, end = rng.exponential(1 / np.logaddexp(0, true)), rng.uniform(0.2, 3, len(site))
    return table.assign(y=1 * (event < end), t=np.minimum(event, end))


def side(row, metric):
    """1 if the interval lies above the ideal, -1 if below, and 0 if it holds it."""
    return int(row.lower > LEVELS[metric]) - int(row.upper < LEVELS[metric])


def at_site(result, metric, site):
    (row,) = rows(result.sites, metric=metric, scheme="external", site=site).itertuples()
    return row


def agrees(words, row, metric):
    """The direction is the interval's, and 'slightly' goes with a small miss."""
    raised = "too low" in words or "too cautious" in words
    low, high = SIZES[metric]
    small = low <= row.estimate <= high
    return side(row, metric) == (1 if raised else -1) and small == words.startswith("slightly")


def audit(result):
    codes = {claim.code for claim in result.claims}
    for claim in result.claims:
        words, site = sentence(claim), claim.facts.get("site")
        if claim.code in ("risks_high", "risks_low"):
            metric = "calibration_intercept"
            assert agrees(words, at_site(result, metric, site), metric)
            predicted, observed = map(float, re.findall(r"([\d.]+)% (?:predicted|obs)", words))
            assert predicted >= observed if "too high" in words else predicted <= observed
        elif claim.code in ("odds_high", "odds_low"):
            metric = "oe_ratio" if "observed/expected" in words else "calibration_intercept"
            assert agrees(words, overall(result, metric), metric)
        elif claim.code == "site_slope":
            assert agrees(words, at_site(result, "calibration_slope", site), "calibration_slope")
        elif claim.code == "slope_off" and "slope" in claim.facts:
            assert agrees(words, overall(result, "calibration_slope"), "calibration_slope")
        elif claim.code == "no_clear_miscalibration":
            found = [side(overall(result, metric), metric) for metric in LEVELS]
            for metric in "calibration_intercept", "calibration_slope":
                found += (side(r, metric) for r in rows(result.sites, metric=metric).itertuples())
            assert ("no clear miss" in words) == (not any(found))
        elif claim.code == "case_mix":
            for named in claim["sites"]:
                for metric in "calibration_intercept", "calibration_slope":
                    assert not side(at_site(result, metric, named["site"]), metric)
        elif claim.code in ("ranks_poorly", "ranks_backwards") and site:
            assert at_site(result, "auc", site).estimate < 0.7
        elif claim.code in ("low_sensitivity", "low_specificity") and site:
            assert at_site(result, claim.code.removeprefix("low_"), site).upper < 0.5
    assert ("separates" in codes) == (overall(result, "auc").lower > 0.5)
    assert len(codes & {"miscalibrated", "risks_off"}) or "no_clear_miscalibration" in codes
    assert not ("no_clear_miscalibration" in codes and codes & {"miscalibrated", "risks_off"})
    assert ("refit" in codes) <= bool(codes & {"miscalibrated", "risks_off"})


@settings(max_examples=40)
@given(
    st.integers(0, 10**6),
    st.sampled_from([(1, 400), (2, 150), (4, 100), (4, 900), (9, 60)]),
    st.booleans(),
    st.sampled_from([None, 0.3]),
)
def test_random_studies(seed, shape, timed, threshold):
    options = {"time": "t", "horizon": 1} if timed else {}
    audit(validated(study(seed, *shape, timed), risk="p", threshold=threshold, **options))


def test_the_audit_notices_a_sentence_that_its_table_denies():
    table = study(0, 4, 900, timed=False)
    result = validated(table.assign(p=table["p"] ** 0.3), risk="p")
    audit(result)
    for name in "sites", "summary":
        result.tables[name].loc[:, ["estimate", "lower", "upper"]] = [1.0, 0.9, 1.1]
    with pytest.raises(AssertionError):
        audit(result)
