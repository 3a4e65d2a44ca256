"""The parts of a draw, against their definitions worked out in full."""

import numpy as np
import pytest

from labshift.preprocessing.imputation.donors import donors
from labshift.preprocessing.imputation.normal_equations import NormalEquations


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("width", [1, 2])
def test_updated_sums_give_the_regression_that_the_whole_table_would(seed, width):
    rng = np.random.default_rng(seed)
    site, weights = np.arange(90) // 18, rng.exponential(size=90)
    predictors = np.vstack([rng.normal(size=(6, 90)) + site, np.ones(90)])
    equations = NormalEquations(predictors, site)
    equations.weigh(weights)
    for places in (slice(0, 2), slice(1, 4), slice(5, 6)):
        rows = np.flatnonzero(rng.random(90) < 0.3)
        values = rng.normal(size=(places.stop - places.start, len(rows)))
        equations.replace(places, rows, values)
        assert (predictors[places, rows] == values).all()
    gaps = (rng.random(90) < 0.3) | (site == 2)
    design = np.array([0, 3, 4, 6, 1, 5][: 4 + width])
    found = equations.predicted(design, width, np.flatnonzero(gaps))

    X = np.column_stack([predictors[design[:4]].T, np.eye(5)[site]])
    weighted = X.T * weights * ~gaps
    penalised = weighted @ X + np.diag([0.01] * 4 + [2] * 5)
    coef = np.linalg.solve(penalised, weighted @ predictors[design[4:]].T)
    assert found == pytest.approx((X @ coef).T, abs=1e-9)


@pytest.mark.parametrize("dimensions", [1, 2])
@pytest.mark.parametrize("count", [1, 7, 30])
def test_donors_are_the_nearest_rows_in_proportion_to_their_weights(dimensions, count):
    rng = np.random.default_rng(count)
    points, weights = rng.normal(size=(dimensions, 40)), rng.uniform(0.2, 2, 40)
    points[:, :2] = -9, 9
    givers = np.arange(10, 40)
    drawn = donors(points, givers, np.arange(10).repeat(4000), weights, count, rng)
    for taker, own in enumerate(drawn.reshape(10, -1)):
        distances = np.linalg.norm(points[:, givers] - points[:, [taker]], axis=0)
        near = givers[distances.argsort()[:count]]
        assert set(own) == set(near)
        shares = np.bincount(own, minlength=40)[near] / len(own)
        assert shares == pytest.approx(weights[near] / weights[near].sum(), abs=0.03)
