"""A forecast's sentences against its own tables, over random studies."""

import numpy as np
import pandas as pd
import pytest
from made_up import claimed, rows
from scipy.special import expit
from scipy.stats import binomtest

import labshift
from labshift import InputError
from labshift.core.claim import with_clauses
from labshift.reporting.claims import sentence
from labshift.reporting.pooling import range_claims

USUAL = {"outcome": "y", "site": "lab", "jobs": 1, "quiet": True, "skip_remedies": True}
LEADING = ["auc", "sensitivity", "specificity"]


def study(rng, sites, size, effect=1.0, shift=0.0, mix=0.0, level=0.0):
    """`mix` moves a lab's patients, and `shift` only what it reads. `p` is the risk as read."""
    site = np.arange(sites).repeat(size)
    true = rng.normal(size=(len(site), 2)) + mix * np.linspace(-1, 1, sites)[site, None]
    read = true + shift * rng.normal(size=(sites, 2))[site]
    outcome = rng.random(len(site)) < expit(level + effect * true[:, 0])
    table = pd.DataFrame(read, columns=["x1", "x2"])
    return table.assign(y=outcome * 1, lab=site, p=expit(level + effect * read[:, 0]))


def methods(result):
    (section,) = (each for each in result.document.appendix if "Methods" in each.title)
    return " ".join(block for block in section.blocks if isinstance(block, str))


@pytest.mark.parametrize("seed", range(8))
def test_no_sentence_denies_a_table(seed):
    rng = np.random.default_rng(seed)
    sites, gaps, given = [1, 2, 3, 6][seed % 4], rng.random() < 0.4, rng.random() < 0.3
    effect, shift = rng.choice([0.2, 1, 2]), rng.choice([0, 2])
    table = study(rng, sites, rng.choice([40, 250]), effect, shift)
    table["x2"] = table["x2"].mask(gaps & (rng.random(len(table)) < 0.1))
    chosen = [None, 0.3, "sensitivity>=0.8"][rng.integers(2 if given else 3)]
    model = {"risk": "p"} if given else {"models": "logistic", "exclude": "p", "folds": 3}
    aim = {"threshold": chosen, "target": rng.choice(["auc>=0.7", "specificity>=0.7"])}
    result = labshift.forecast(table, **USUAL, **model, **aim)
    claims = {claim.code: claim for claim in with_clauses(result.claims)}
    ranges = result.forecast.set_index("metric").loc[LEADING]

    def named(code):
        return set(claims[code]["metrics"]) if code in claims else set()

    assert ("may_be_chance" in claims) == (ranges.loc["auc", "lower"] <= 0.5)
    assert named("mostly_prior") == set(ranges.index[ranges["prior_share"] > 0.5])
    floor = np.array([0.5, 0, 0])
    spanned = (ranges["upper"] - np.maximum(ranges["lower"], floor)) / (1 - floor)
    assert named("range_tells_nothing") == set(ranges.index[spanned >= 0.75])
    assert claims["chance"]["probability"] == result.targets["probability"].iloc[-1]
    for code in {"ranked_backwards", "missed_cases", "false_alarms"} & claims.keys():
        at = rows(result.sites, site=claims[code]["site"]).set_index("metric")
        assert at.loc[claims[code]["metric"], "upper"] < 0.5
        if chosen is None and code != "ranked_backwards":
            ends = at.loc["calibration_intercept", ["lower", "upper"]]
            assert (ends > 0).all() if code == "missed_cases" else (ends < 0).all()
    if "weakest_site" in claims:
        judged = result.sites[result.sites["metric"].isin(LEADING if chosen else ["auc"])]
        assert claims["weakest_site"]["at"]["upper"] == judged["upper"].min()
    assert ("threshold_reaches" in claims) == isinstance(chosen, str)

    said = methods(result)
    assert ("Nadeau" in said) == (sites > 1 and not given)
    assert ("meta-analysis" in said) == ("mixed model" in said) == (sites > 1)
    assert ("Clopper" in said) == isinstance(chosen, str)
    assert ("missing" in said.lower()) == (gaps and not given)
    assert sites > 1 or "training site" not in said
    assert not any(word in said for word in ("joint target", "emedy", "paired", "not shifted"))


@pytest.mark.parametrize("seed", range(3))
def test_a_threshold_that_nobody_chose_makes_no_fault_of_case_mix(seed):
    table = study(np.random.default_rng(seed), 4, 1500, mix=1.5, level=-2)
    default = labshift.forecast(table, risk="p", **USUAL)
    assert (rows(default.sites, metric="sensitivity")["upper"] < 0.5).any()
    assert not claimed(default, "failed_at_a_site")
    assert not claimed(default, "threshold_fragile")
    if not seed:
        chosen = labshift.forecast(table, risk="p", threshold=0.2, **USUAL)
        assert claimed(chosen, "failed_at_a_site")


def test_one_large_site_says_that_its_range_is_assumed_and_takes_a_stated_spread():
    table = study(np.random.default_rng(0), 1, 5000)
    assumed, stated = (
        labshift.forecast(table, risk="p", tau2=0, auc_sd=sd, **USUAL) for sd in (None, 0.02)
    )
    assert "auc" in claimed(assumed, "mostly_prior")["metrics"]
    assert "auc" in claimed(assumed, "range_tells_nothing")["metrics"]
    assert not claimed(stated, "range_tells_nothing")
    (auc,) = rows(stated.forecast, metric="auc").itertuples()
    # The gap between two labs, and a standard error of 0.007.
    assert auc.upper - auc.lower == pytest.approx(3.92 * np.hypot(0.02 * 2**0.5, 0.007), rel=0.1)
    assert "public" not in methods(stated)


def test_several_sites_refuse_a_stated_spread():
    with pytest.raises(InputError, match="--auc-sd is for data from one site"):
        labshift.forecast(study(np.random.default_rng(0), 2, 40), risk="p", auc_sd=0.02, **USUAL)


@pytest.mark.parametrize(
    ("prior_share", "i2", "remedy"),
    [(0.8, 0, "more sites"), (0.1, 95, "more alike"), (0.1, 0, "more patients")],
)
def test_a_range_that_tells_nothing_comes_with_what_would_narrow_it(prior_share, i2, remedy):
    row = {"metric": "sensitivity", "pi_lower": 0.06, "pi_upper": 0.998, "sites": 3}
    claims = list(range_claims(pd.DataFrame([row | {"prior_share": prior_share, "i2": i2}])))
    assert claims[0].code == "range_tells_nothing"
    assert remedy in sentence(claims[-1])


def test_a_chosen_threshold_has_the_exact_interval_of_its_cases():
    table = study(np.random.default_rng(0), 3, 100)
    result = labshift.forecast(table, risk="p", threshold="sensitivity>=0.9", **USUAL)
    cases, told = table["y"].sum(), claimed(result, "threshold_reaches")
    exact = binomtest(int(np.ceil(0.9 * cases)), cases).proportion_ci()
    assert (told["lower"], told["upper"]) == pytest.approx(exact)
