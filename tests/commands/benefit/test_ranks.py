"""Rules from ranks, and what it takes to rule a gain out."""

from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from made_up import answer, claimed
from scipy.interpolate import CubicSpline
from scipy.special import expit, logit, ndtri
from scipy.stats import t

from labshift.evaluation.treatment.gain import Scores, range_ceiling
from labshift.evaluation.treatment.marker import fit_splines, spline_basis
from labshift.evaluation.treatment.ranks import percentile_bins

SKEWED_TRIAL = Path(__file__).parents[2] / "inputs" / "other" / "skewed_trial.csv"
EVEN = np.full(100, 0.01)
SCORE = ndtri(EVEN.cumsum() - 0.005)


def test_a_skewed_marker_is_not_ruled_out(run):
    trial = pd.read_csv(SKEWED_TRIAL)  # Simulated, with a true gain of 24 per 1,000.
    result = run(trial, outcome="y")
    assert answer(result) == "no_evidence"
    assert claimed(result, "gain_possible")["most"] > 0.024
    assert result.gains["gain_lower"][0] < 0.024 < result.gains["gain_upper"][0]


@pytest.mark.parametrize("rescale", [lambda x: np.exp(3 * x), lambda x: -(x**3)])
def test_a_monotone_change_of_scale_changes_no_rule(trial, run, rescale):
    trial["x"] = trial.x.round(1).mask(trial.index % 17 == 0)
    options = {"markers": "x,noise", "site": "site", "models": "logistic"}
    plain, moved = run(trial, **options), run(trial.assign(x=rescale(trial.x)), **options)
    for table in ("gains", "sites", "predictions"):
        pd.testing.assert_frame_equal(plain.tables[table], moved.tables[table], atol=1e-6)
    assert not np.allclose(plain.summary["apparent"], moved.summary["apparent"])


def test_a_benefit_in_the_middle_is_found_and_stated_as_judged(make_trial, run):
    trial = make_trial(3000, logits=lambda x, arm: -0.5 + arm * (0.8 - 1.8 * (abs(x) < 0.67)))
    trial["x"] = np.exp(trial.x)
    result = run(trial)
    assert answer(result) == "beats_both"
    rule = claimed(result, "marker_rule")
    word, low, _, high = rule["when"].split()
    assert word == "between"
    assert np.log([float(low), float(high)]) == pytest.approx([-0.67, 0.67], abs=0.2)
    treated = trial.x.between(float(low), float(high))
    assert treated.mean() == pytest.approx(rule["treats"])
    rates = trial[~treated].groupby("arm")["event"].mean()
    stated_gain = (~treated).mean() * (rates[1] - rates[0])
    assert result.gains["over_all"][0] == pytest.approx(stated_gain, abs=0.006)


def test_a_narrow_band_that_no_curve_finds_is_not_ruled_out(make_trial, run):
    def logits(x, arm):
        return logit(0.4 + arm * np.where(abs(x - 0.3) < 0.065, 0.3, -0.25))

    result = run(make_trial(6000, logits=logits))
    assert result.gains["gain_upper"][0] < 0.01
    assert answer(result) == "no_evidence"


def test_a_site_that_the_rule_harms_leads_the_verdict(make_trial, run):
    trial = make_trial(2400).assign(site=lambda table: table.index % 8)
    sound = run(trial, site="site")
    assert answer(sound) == "beats_both"
    assert claimed(sound, "worst_site")["gain"][0] == sound.sites["estimate"].min()
    result = run(trial.assign(x=trial.x.where(trial.site != 3, -trial.x)), site="site")
    assert answer(result) == "harm_at_site"
    assert claimed(result, "harm_at_site", site="3", more=0)["gain"][2] < 0
    assert claimed(result, "beats_both") and "Yes" not in result.verdict


def test_the_basis_spans_the_natural_cubic_splines():
    knots = ndtri([0.05, 0.275, 0.5, 0.725, 0.95])
    spline = CubicSpline(knots, [0.3, -1, 2, 0, 1], bc_type="natural")
    inside = SCORE.clip(knots[0], knots[-1])
    curve, basis = spline(inside) + spline(inside, 1) * (SCORE - inside), spline_basis(EVEN)
    assert basis.shape == (100, 5)
    assert basis @ basis.T @ (EVEN * curve) == pytest.approx(curve)


@settings(max_examples=20)
@given(st.integers(0, 10_000))
def test_ample_weighted_counts_give_the_true_curves(seed):
    rng, basis = np.random.default_rng(seed), spline_basis(EVEN)
    true = rng.normal(0, 0.6, (2, 5, 3))
    totals = rng.uniform(1e4, 1e5, (2, 100, 3))
    assert fit_splines(basis, totals, totals * expit(basis @ true)) == pytest.approx(true, abs=1e-3)


@given(st.lists(st.integers(1, 40), min_size=1, max_size=300))
def test_bins_keep_the_order_whichever_way_it_runs(sizes):
    position = np.repeat(np.arange(len(sizes)), sizes)
    bins = percentile_bins(position)
    assert set(np.diff(bins)) <= {0, 1} and bins.max() <= 100
    assert (percentile_bins(position.max() - position) == bins.max() - bins).all()


@settings(max_examples=10)
@given(st.integers(0, 10_000))
def test_the_ceiling_is_the_largest_limit_of_any_range(seed):
    rng = np.random.default_rng(seed)
    values, patient = rng.permutation(120) % 6, np.arange(120) // 2
    benefit, noise, nothing = rng.normal(0.1, 1, 120), rng.random(120) * 2, np.zeros(120)

    def limit(gains):
        squares = max((np.bincount(patient, gains * benefit) ** 2).sum(), gains**2 @ noise)
        return (gains @ benefit + t.ppf(0.975, 59) * np.sqrt(squares)) / 120

    ranges = [1.0 * ((low <= values) & (values < high)) for low, high in combinations(range(7), 2)]
    limits = [min(limit(rule), limit(rule - 1)) for one in ranges for rule in (one, 1 - one)]
    scores = Scores(nothing, nothing, nothing, benefit, noise, patient)
    assert range_ceiling(scores, values) == pytest.approx(max(limits))
