"""`pool` on the sites' summaries gives what `validate` gives on their rows."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import labshift
from labshift.metrics.catalogue import PROPORTIONS

TIMED = {"outcome": "status", "time": "years", "horizon": 1, "positive": 1, "competing": 2}
SAME = ("summary", "sites", "contrasts")


def both_ways(table, site, **options):
    options |= {"site": site, "quiet": True}
    summaries = [labshift.summarise(rows, **options) for _, rows in table.groupby(site)]
    return labshift.pool(summaries, quiet=True), labshift.validate(table, **options)


def assert_same(pooled, whole, names=SAME, tolerance=0.2):
    """The tolerance is in standard errors, which for a prediction interval are its own."""
    for name in names:
        one, other = pooled.tables[name], whole.tables[name]
        assert list(one) == list(other)
        if name == "refitting":
            other = other[other["fitted_on"] == "same_site"]
        if name == "contrasts":  # Sites send no paired difference in net benefit.
            other = other[other["metric"] != "net_benefit"]
        keys = [key for key in one if not pd.api.types.is_numeric_dtype(one[key])]
        one, other = (table.sort_values(keys, ignore_index=True) for table in (one, other))
        exact = [key for key in one if key in (*keys, "n", "events", "controls", "sites")]
        pd.testing.assert_frame_equal(one[exact], other[exact], check_dtype=False, obj=name)
        pd.testing.assert_frame_equal(one.isna(), other.isna(), obj=name)
        if "i2" in one:  # A percentage, which moves with every rounded variance.
            np.testing.assert_allclose(one["i2"], other["i2"], atol=100 * tolerance / 2)
        # The errors of differences in calls would give away small counts, so they are blurred.
        blurred = one["metric"].isin(PROPORTIONS) if name == "contrasts" else False
        for prefix, columns in ("", ["estimate", "lower", "upper"]), ("pi_", ["lower", "upper"]):
            if f"{prefix}lower" in one:
                error = (other[f"{prefix}upper"] - other[f"{prefix}lower"]) / 3.92
                columns = [prefix + column for column in columns]
                gaps = (one[columns] - other[columns]).abs().max(axis=1)
                assert not len(one[gaps > (tolerance + 0.1 * blurred) * error + 1e-9]), name


def test_formulas_risks_and_scores(make, formula):
    options = {"models": formula, "risk": "p", "score": "marker", "cutoff": 1.0}
    pooled, whole = both_ways(make([60, 120, 260]), "lab", outcome="ill", **options)
    assert_same(pooled, whole, (*SAME, "refitting"))
    assert_same(pooled, whole, ["classical"], tolerance=0.5)  # REML moves with each variance.
    curves = (result.decision_curves.select_dtypes("number") for result in (pooled, whole))
    pd.testing.assert_frame_equal(*curves, check_dtype=False, rtol=0, atol=0.1)
    ranges = [{c.code: c.facts for c in r.claims}["next_site_range"] for r in (pooled, whole)]
    for metric, ends in ranges[0].items():
        assert ends == pytest.approx(ranges[1][metric], abs=0.01)


def test_subgroups(make):
    pooled, whole = both_ways(make([300, 400]), "lab", outcome="ill", risk="p", by="sex")
    assert_same(pooled, whole, ["subgroups", "subgroup_differences"])


def test_subgroups_calls_are_pooled_from_every_site_or_from_none(make):
    pooled, whole = both_ways(make([40, 400]), "lab", outcome="ill", score="x", cutoff=0, by="sex")
    assert set(pooled.subgroups["metric"]) == {"auc"} < set(whole.subgroups["metric"])
    assert "subgroup_calls_withheld" in {finding.code for finding in pooled.findings}


def test_an_input_of_the_risks_is_not_taken_for_a_patients_id(make):
    table = make([150]).assign(age=np.arange(150) % 40 + 30)
    table["p"] = expit(0.05 * (table["age"] - 50))
    assert (
        labshift.validate(table, outcome="ill", risk="p", quiet=True).cohorts["patients"][0] == 150
    )


def test_times_with_a_competing_event_and_a_small_site(make):
    pooled, whole = both_ways(make([40, 150, 260]), "lab", risk="p,q", **TIMED)
    assert_same(pooled, whole, [*SAME, "net_benefit", "proportional_hazards"])
    shared = pooled.site_curves.round(6).merge(whole.site_curves.round(6), on=["site", "time"])
    assert len(shared) == len(pooled.site_curves) > 5
    assert list(shared["risk_x"]) == pytest.approx(list(shared["risk_y"]), abs=3e-3)
    for figure in ("site_curves", "calibration"):
        assert pooled.plot(figure).axes[0].lines


def test_another_prevalence_and_repeated_patients(make):
    table = make([90, 120]).assign(id=np.arange(210) // 2)
    table["ill"] = table.groupby("id")["ill"].transform("first")
    options = {"outcome": "ill", "risk": "p,q", "prevalence": 0.1, "patient": "id"}
    assert_same(*both_ways(table, "lab", **options))


def test_a_score_with_no_cutoff_gets_its_auc_and_no_calls(make):
    pooled, whole = both_ways(make([80, 120]), "lab", outcome="ill", score="marker,x")
    for name in SAME:
        one, other = (r.tables[name].query("metric == 'auc'")["lower"] for r in (pooled, whole))
        assert list(one) == pytest.approx(list(other), abs=5e-3)
    assert pooled.summary.query("metric != 'auc'")["estimate"].isna().all()
    assert "at_threshold" not in {claim.code for claim in pooled.claims}


def test_heart(shared_data):
    heart = pd.read_csv(shared_data / "heart.csv").eval("a = 0.04 * age + 1.2 * sex - 3")
    heart = heart.assign(p=expit(heart.eval("a + 1.5 * (cp == 4) - 0.7")), q=expit(heart["a"]))
    assert_same(*both_ways(heart, "site", outcome="disease", risk="p,q"))


def test_the_countries_of_ist_that_are_large_enough(shared_data):
    outcome = "dead_or_dependent_6m"
    ist = pd.read_csv(shared_data / "ist.csv", usecols=["COUNTRY", outcome, "AGE", "RSBP"]).dropna()
    rarer = ist.groupby("COUNTRY")[outcome].transform(lambda y: min(y.sum(), (1 - y).sum()))
    ist = ist[rarer >= 5].assign(p=expit(0.06 * (ist["AGE"] - 63)))
    assert_same(*both_ways(ist, "COUNTRY", outcome=outcome, risk="p", score="RSBP", cutoff=160))


def test_breast_cancer_at_six_sites(shared_data):
    breast = pd.read_csv(shared_data / "survival" / "breast6.csv").dropna(subset=["time", "event"])
    marker = breast.drop(columns=["site", "time", "event"]).select_dtypes("number").dropna(axis=1)
    ranks = marker.rank(pct=True)
    breast = breast.assign(p=0.1 + 0.3 * ranks.iloc[:, -1], q=0.1 + 0.3 * ranks.mean(axis=1))
    options = {"outcome": "event", "time": "time", "horizon": 1826, "threshold": 0.25}
    assert_same(*both_ways(breast, "site", risk="p,q", **options))


def test_the_shares_of_right_calls_are_those_of_the_two_by_two_tables(make):
    pooled, whole = both_ways(make([119, 700]), "lab", outcome="ill", risk="p", prevalence=0.2)
    one, other = (r.sites[r.sites["metric"].isin(PROPORTIONS)]["estimate"] for r in (pooled, whole))
    assert list(one) == pytest.approx(list(other), abs=1e-12)


def test_censoring_that_depends_on_risk_is_undone_at_each_site():
    rng = np.random.default_rng(1)
    x = rng.normal(size=2400)
    event, end = rng.exponential(2 * np.exp(-x)), rng.exponential(2.5 * 2.0**-x)
    columns = {"lab": np.arange(2400) // 800, "years": np.minimum(event, end), "ill": event < end}
    table = pd.DataFrame(columns | {"p": -np.expm1(-np.exp(x) / 2), "q": expit(-x * x)})
    pooled, whole = both_ways(table, "lab", outcome="ill", time="years", horizon=1, risk="p,q")
    assert_same(pooled, whole)
    assert "a Cox model of censoring" in str(pooled.document.appendix)
