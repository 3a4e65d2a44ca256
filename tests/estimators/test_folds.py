"""Folds are even, keep groups whole, and ignore what the groups are called."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy.stats import kstest

from labshift.estimators.folds import assign_folds, uniform_draws

rng = np.random.default_rng


@given(y=st.lists(st.booleans(), min_size=2, max_size=200), folds=st.integers(2, 12))
def test_rows_and_classes_are_spread_evenly(y, folds):
    fold, count = assign_folds(y, folds, rng(0)), min(folds, len(y))
    assert set(fold) == set(range(count))
    for rows in (fold, fold[np.array(y)], fold[~np.array(y)]):
        assert np.ptp(np.bincount(rows, minlength=count)) <= 1


@given(
    rows=st.lists(st.tuples(st.booleans(), st.integers(0, 30)), min_size=2, max_size=200),
    folds=st.integers(2, 12),
    stratify=st.booleans(),
)
def test_groups_stay_whole_and_their_names_do_not_matter(rows, folds, stratify):
    y, groups = map(np.array, zip(*rows, strict=True))
    fold = assign_folds(y, folds, rng(0), groups, stratify)
    assert len(set(zip(groups, fold, strict=True))) == len(set(groups))
    assert set(fold) == set(range(min(folds, len(set(groups)))))
    renamed = np.array([f"patient {-group}" for group in groups], object)
    assert_array_equal(assign_folds(y, folds, rng(0), renamed, stratify), fold)


def test_grouped_folds_are_stratified_and_random():
    groups = np.arange(300).repeat(rng(0).integers(1, 5, 300))
    y = groups % 10 == 0
    fold = assign_folds(y, 10, rng(1), groups)
    assert np.ptp(np.bincount(fold[y], minlength=10)) <= 2
    assert np.ptp(np.bincount(fold)) <= 4
    assert (fold != assign_folds(y, 10, rng(2), groups)).mean() > 0.7


def test_draws_of_neighbouring_seeds_are_uniform_and_unrelated():
    draws = uniform_draws(np.arange(4000), 6, stream=1)
    beside = np.column_stack([draws, np.roll(draws, 1, 0), uniform_draws(np.arange(4000), 6, 2)])
    assert kstest(draws.ravel(), "uniform").pvalue > 0.01
    assert np.abs(np.corrcoef(beside.T) - np.eye(18)).max() < 0.06
