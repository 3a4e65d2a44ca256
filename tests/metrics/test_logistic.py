"""Logistic fits and local recalibration."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, logit

from labshift.metrics.recalibration import cross_fitted_offsets, fit_recalibration
from labshift.metrics.sample import Sample
from labshift.stats.logistic import fit_firth, fit_logistic


def two_by_two(*counts):
    group, outcome = np.repeat([0, 0, 1, 1], counts), np.repeat([0, 1, 0, 1], counts)
    return np.column_stack([np.ones(len(group)), group]), outcome


def test_a_two_by_two_table_gives_the_log_odds_ratio_and_woolfs_variance():
    fit = fit_logistic(*two_by_two(30, 10, 12, 24))
    assert fit.coef == pytest.approx([np.log(1 / 3), np.log(6)])
    assert fit.covariance[1, 1] == pytest.approx(1 / 30 + 1 / 10 + 1 / 12 + 1 / 24)
    assert fit.converged
    assert not fit.separated


def test_separation_with_a_duplicated_column_is_finite_and_flagged():
    design, outcome = two_by_two(10, 5, 0, 8)
    fit = fit_logistic(np.column_stack([design, design[:, 1]]), outcome)
    assert fit.separated
    assert np.isfinite(fit.covariance).all()
    assert fit.coef[0] == pytest.approx(np.log(0.5))
    assert fit.coef[1] == pytest.approx(fit.coef[2], rel=1e-3)


def test_firth_adds_a_half_to_each_cell_of_a_two_by_two_table():
    fit = fit_firth(*two_by_two(10, 5, 0, 8))
    assert fit.coef[1] == pytest.approx(np.log(10.5 * 8.5 / (5.5 * 0.5)), abs=1e-5)


@pytest.mark.parametrize("offset", [-200, -30, 0, 40])
def test_a_far_offset_is_undone(offset):
    fit = fit_logistic(np.ones((4, 1)), [0, 0, 0, 1], offset=np.full(4, offset))
    assert fit.coef[0] == pytest.approx(logit(0.25) - offset)


def test_recalibration_recovers_a_known_distortion():
    rng = np.random.default_rng(1)
    logits = rng.normal(0, 2, 20_000)
    outcome = (rng.random(len(logits)) < expit(0.7 + 0.5 * logits)).astype(int)
    both = fit_recalibration(Sample(outcome, expit(logits)), slope=True)
    assert (both.intercept, both.slope) == pytest.approx((0.7, 0.5), abs=0.04)
    moved = fit_recalibration(Sample(outcome, expit(logits))).apply(expit(logits))
    assert moved.mean() == pytest.approx(outcome.mean(), abs=1e-4)


@given(st.lists(st.tuples(st.integers(0, 1), st.floats(0, 1)), min_size=1, max_size=8))
def test_recalibration_is_finite_on_any_few_samples(pairs):
    outcome, risk = (np.array(column) for column in zip(*pairs, strict=True))
    for slope in (False, True):
        assert np.isfinite(
            list(vars(fit_recalibration(Sample(outcome, risk), slope)).values())
        ).all()


def test_a_rows_offset_ignores_its_own_fold():
    fold, risk, outcome = np.arange(12) % 3, np.full(12, 0.3), np.arange(12) % 2
    changed = np.where(fold == 0, 1, outcome)
    before, after = (cross_fitted_offsets(Sample(own, risk), fold) for own in (outcome, changed))
    assert ((before == after) == (fold == 0)).all()
