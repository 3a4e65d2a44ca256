import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import skew

from labshift.estimators.kernels.moments import extent, moments


@given(st.integers(0, 999), st.integers(1, 600), st.sampled_from([1e-150, 1, 1e200]))
def test_moments_skip_gaps_in_any_units(seed, columns, unit):
    rng = np.random.default_rng(seed)
    table, case = rng.lognormal(size=(30, columns)) - 1, np.arange(30) % 3 == 0
    table[3:][rng.random((27, columns)) < 0.2] = np.nan
    found = moments(table * unit, case)
    for column in {0, columns // 2, columns - 1}:
        seen = ~np.isnan(table[:, column])
        values = table[seen, column]
        score = np.corrcoef(values, case[seen])[0, 1] * np.sqrt(len(values))
        expected = values.min() * unit, values.std() * unit, skew(values), score
        assert [each[column] for each in found] == pytest.approx(expected, rel=1e-9, abs=0)


def test_a_constant_or_empty_column_has_no_shape():
    found = moments(np.array([[0.1, np.nan]] * 7), np.arange(7) < 3)
    assert not np.any([found.sd, found.skewness, found.score])


@given(st.lists(st.sampled_from([-1.0, 0.0, 2.0, 3.0, np.nan]), min_size=1, max_size=8))
def test_a_columns_extent_does_not_depend_on_the_order_of_its_values(values):
    seen = [value for value in values if not np.isnan(value)]
    expected = len(seen), min(seen, default=np.inf), max(seen, default=-np.inf), len(set(seen)) > 2
    assert [each[0] for each in extent(np.array(values)[:, None])] == list(expected)
