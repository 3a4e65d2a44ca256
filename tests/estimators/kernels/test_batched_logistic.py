import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit

from labshift.estimators.kernels.batched_logistic import fit_batched
from labshift.stats.logistic import fit_logistic


def counts(seed, cells, terms, width, strength=1.0):
    rng = np.random.default_rng(seed)
    design = np.column_stack([np.ones(cells), rng.standard_t(4, (cells, terms - 1))])
    totals = 1 + rng.poisson(3, (cells, width))
    events = rng.binomial(totals, expit(strength * design @ rng.normal(size=(terms, width))))
    return design, totals.astype(float), events.astype(float)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(0, 999), st.integers(3, 70), st.integers(1, 11), st.integers(1, 19))
def test_each_weighting_gets_the_fit_that_it_would_alone(seed, cells, terms, width):
    design, totals, events = counts(seed, cells, terms, width, strength=2)
    precisions = np.linspace(0.01, 1, terms)
    fitted = fit_batched(design, totals, events, np.zeros((terms, width)), 1e-10, precisions)
    for coefs, total, event in zip(fitted.T, totals.T, events.T, strict=True):
        alone = fit_logistic(design, event / total, weights=total, ridge=precisions)
        assert coefs == pytest.approx(alone.coef, abs=1e-5)


def test_a_repeated_term_stays_at_its_start():
    design, totals, events = counts(0, 40, 2, 3)
    twice = fit_batched(design[:, [0, 1, 1]], totals, events, np.zeros((3, 3)), 1e-10)
    assert twice[:2] == pytest.approx(fit_batched(design, totals, events, np.zeros((2, 3)), 1e-10))
    assert not twice[2].any()


def test_only_a_start_that_the_score_test_rejects_is_left():
    events = np.array([[55.0, 65.0]])  # Of 100, which against a half gives statistics of 1 and 9.
    counts = np.full((1, 2), 100.0), events
    fitted = fit_batched(np.ones((1, 1)), *counts, np.zeros((1, 2)), 1e-10, least_score=3.84)
    assert expit(fitted[0]) == pytest.approx([0.5, 0.65])
