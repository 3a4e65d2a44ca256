"""Cross-validation's intervals allow for each row's part in training the other folds."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_up import labs, overall, rows, validated

from labshift.evaluation.instability import MOST_ADDED, widened
from labshift.evaluation.risks import Procedure, cross_validated, leave_one_site_out
from labshift.metrics.sample import Sample
from labshift.metrics.scoring import estimate_of
from labshift.metrics.summary import summarise
from labshift.outcomes.binary.outcome import binary_cohort
from labshift.stats.estimate import wilson
from labshift.training.recipe import Recipe
from labshift.training.registry import make_model


@pytest.mark.parametrize(("effect", "size"), [(0.2, 300), (0.5, 1000), (1.0, 2000)])
def test_the_folds_show_the_share_of_a_score_that_is_luck(effect, size):
    """Each of 10 fitted weights errs with a variance of about 4/n, beside one true weight."""
    recipe, found = Recipe("logistic", make_model("logistic")), []
    for seed in range(5):
        outcome = np.arange(size) % 2
        markers = np.random.default_rng(seed).normal(size=(size, 10))
        markers[:, 0] += effect * outcome
        cohort = binary_cohort(markers, outcome)
        found.append((cross_validated(recipe, cohort, Procedure(seed)).inflation - 1) / MOST_ADDED)
    luck = 10 * 4 / size
    assert np.mean(found) == pytest.approx(luck / (luck + effect**2), rel=0.35, abs=0.02)


@given(st.integers(0, 40), st.floats(1, 2.5))
def test_widening_is_like_having_fewer_rows(found, times):
    risk = np.r_[np.linspace(0.6, 0.9, found), np.linspace(0.1, 0.4, 80 - found)]
    plain = summarise(Sample(np.repeat([1, 0], 40), risk))
    wide = widened(plain, times).estimates
    assert wide["sensitivity"][2:] == pytest.approx(wilson(found / times, 40 / times)[2:], abs=0.04)
    for name, before in plain.estimates.items():
        if np.isfinite(before).all():
            assert wide[name].estimate == before.estimate
            assert wide[name].lower - 1e-12 <= before.lower
            assert wide[name].upper + 1e-12 >= before.upper


def test_one_site_has_the_same_wide_interval_in_every_table():
    result = validated(labs(1, 100, effect=0, seed=1))
    internal, within = (overall(result, "auc", s) for s in ("internal", "internal_within"))
    site = rows(result.sites, scheme="internal_within", metric="auc").iloc[0]
    assert internal.lower == pytest.approx(within.lower) == site.lower
    made = rows(result.predictions, scheme="internal")
    plain = estimate_of("auc", Sample(made.outcome.to_numpy(), made.risk.to_numpy()))
    assert 1.1 < site.se / plain.se <= (1 + MOST_ADDED) ** 0.5


def test_the_widening_for_sites_left_out_fades_as_they_grow():
    def widening(size, seed):
        table, site = labs(3, size, effect=0.5, seed=seed), np.arange(3).repeat(size)
        cohort = binary_cohort(table.filter(like="x").to_numpy(), table["y"].to_numpy(), site)
        recipe = Recipe("logistic", make_model("logistic"))
        return leave_one_site_out(recipe, cohort, Procedure(0)).gap_widening

    small, middling, large = (
        np.mean([widening(size, seed) for seed in range(5)]) for size in (30, 300, 10_000)
    )
    assert 2.5**0.5 >= small > 1.15 > middling > 1.01 > large > 1


def test_the_summary_gives_the_factor_that_widened_it_and_the_classical_i_squared():
    result = validated(labs(3, 60, seed=2))
    made = rows(result.predictions, scheme="external")
    given = validated(
        made[["outcome", "site", "risk"]], outcome="outcome", site="site", risk="risk"
    )
    ours, plain = (overall(each, "calibration_slope") for each in (result, given))
    assert plain.inflation == 1 < ours.inflation
    assert ours.upper - ours.lower == pytest.approx(
        (plain.upper - plain.lower) * ours.inflation**0.5
    )
    (classical,) = rows(given.classical, metric="calibration_slope").itertuples()
    assert plain.i2 == classical.i2
    assert (plain.i2 == 0) == (classical.tau2 == 0)
