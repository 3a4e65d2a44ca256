from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.special import expit

from labshift import InputError
from labshift.estimators.cox import Cox
from labshift.models import Logistic
from labshift.outcomes.binary.outcome import binary_cohort
from labshift.outcomes.survival.outcome import TimeToEvent
from labshift.preprocessing.imputation.mice import impute
from labshift.preprocessing.preparation import Preparation
from labshift.preprocessing.terms.asked import model_terms
from labshift.training.recipe import Recipe
from labshift.training.trained import train


def world(size=1500):
    """The third site's patients are sicker, and x1 goes with x2 and the outcome."""
    rng, site = np.random.default_rng(0), np.arange(size) % 3
    markers = rng.normal(size=(size, 2))
    markers[:, 1] += 1.5 * (site == 2)
    markers[:, 0] += markers[:, 1]
    return binary_cohort(markers, rng.random(size) < expit(markers @ [1, -0.5]), site)


def with_gaps(cohort, rows, column=0):
    markers = cohort.markers.copy()
    markers[rows, column] = np.nan
    return replace(cohort, markers=markers)


def imputed(cohort, count=5, terms=()):
    preparation = Preparation.learn(Recipe("m", None, terms=terms), cohort)
    made = impute(
        preparation, cohort, cohort.outcome.event[:, None], count, np.random.default_rng(0)
    )
    return preparation, list(made.completed(cohort)) if made else [cohort]


def test_a_site_that_lacks_a_marker_gets_values_that_suit_its_patients():
    whole = world()
    there = whole.site == 2
    drawn = np.array([each.markers[there, 0] for each in imputed(with_gaps(whole, there))[1]])
    assert drawn.mean() == pytest.approx(whole.markers[there, 0].mean(), abs=0.15)
    assert drawn.std() == pytest.approx(whole.markers[there, 0].std(), rel=0.1)


@pytest.mark.parametrize("timed", [False, True])
def test_pooling_gives_the_complete_tables_model_where_the_outcome_decides_the_gaps(timed):
    whole, rng = world(), np.random.default_rng(1)
    if timed:
        time = rng.exponential(np.exp(-whole.markers @ [0.5, -0.5]))
        outcome = TimeToEvent((time < 1).astype(int), time.clip(max=1), time < 0, 0.5)
        whole = replace(whole, outcome=outcome)
    gaps = rng.random(len(whole)) < expit(whole.markers[:, 1] + 2 * whole.outcome.event - 2.2)
    recipe = Recipe("m", Cox() if timed else Logistic(), family=whole.family)
    full, once = (train(recipe, rows, 0) for rows in (whole, with_gaps(whole, gaps)))
    pooled = train(replace(recipe, imputations=8), with_gaps(whole, gaps), 0)
    near, far = (np.abs(fit.risk(whole) - full.risk(whole)).mean() for fit in (pooled, once))
    assert near < min(0.02, far)


def test_the_order_of_columns_changes_no_imputation():
    cohort = with_gaps(with_gaps(world(90), slice(0, 30)), slice(20, 50), column=1)
    first, second = (imputed(each, 2)[1][1] for each in (cohort, cohort.select(("x2", "x1"))))
    np.testing.assert_allclose(first.markers, second.markers[:, ::-1])


@settings(max_examples=40)
@given(
    arrays(float, (30, 3), elements=st.sampled_from([0, 1, 2, np.nan]), fill=st.nothing()),
    st.sampled_from([None, "x1*x3", "log(x1 + 0.5)*x2", "x3 == 'b', x1^2", "sqrt(x1)"]),
)
def test_imputation_keeps_what_was_measured_and_leaves_a_finite_design(markers, typed):
    cohort = binary_cohort(markers, np.arange(30) % 2, np.arange(30) % 3)
    cohort = replace(cohort, levels={"x3": ("a", "b", "c")})
    try:
        terms = model_terms(typed, cohort)
    except InputError:
        terms = ()
    preparation, versions = imputed(cohort, 2, terms)
    for version in versions:
        assert (version.markers == markers)[~np.isnan(markers)].all()
        assert np.isin(version.markers[:, 2], (0, 1, 2)).all() or not preparation.imputer.varies[2]
    for version in (cohort, *versions):
        assert np.isfinite(preparation.design(version, same_sites=True)).all()
