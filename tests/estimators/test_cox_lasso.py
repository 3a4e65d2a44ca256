"""The Cox lasso against R's glmnet, and against the same mathematics in plain NumPy."""

import json
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import PredefinedSplit, cross_val_score

from labshift.core.errors import InputError
from labshift.estimators import cox_path
from labshift.estimators.base import inner_splits
from labshift.models import AdaptiveCoxLasso, Cox, CoxLasso, RobustCoxLasso

CASES = json.loads((Path(__file__).parents[1] / "reference/survival/coxnet.json").read_text())


def simulated(rows, columns, effects=(1.0, -0.7), seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, columns))
    ends = rng.exponential(np.exp(-X[:, : len(effects)] @ effects)), rng.exponential(2, rows)
    return X, np.column_stack([np.minimum(*ends), ends[0] < ends[1]])


@pytest.mark.parametrize("tol", [1e-6, 1e-13])
@pytest.mark.parametrize("case", CASES, ids=[case["name"] for case in CASES])
def test_cross_validated_path_matches_glmnet(case, tol):
    X, y = np.array(case["X"]), np.column_stack([case["time"], case["event"]])
    options = {name: case[name] for name in ("ties", "penalty_factor")}
    model = CoxLasso(PredefinedSplit(case["folds"]), l1_ratio=case["alpha"], tol=tol, **options)
    assert model.fit(X, y, strata=case["strata"]).lambdas_[0] == pytest.approx(
        case["lambda"][0], rel=1e-4
    )
    fit = model.set_params(lambdas=case["lambda"], rule="1se").fit(X, y, strata=case["strata"])
    assert fit.converged_
    assert fit.lambda_ == case["lambda"][case["index_1se"] - 1]
    assert fit.cv_deviance_.argmin() == case["index_min"] - 1
    assert_allclose([fit.cv_deviance_, fit.cv_se_], [case["cvm"], case["cvsd"]], rtol=0, atol=1e-4)
    gaps = fit.coef_path_[[case["index_min"] - 1, 19]] - [case["coef_min"], case["coef_20"]]
    assert_allclose(gaps * X.std(axis=0), 0, atol=1e-4)


def plain_likelihood(score, y, strata, efron):
    """The log partial likelihood less the saturated one, and its slope by each row's score."""
    time, event = y.T
    value, slope = score @ event, event.copy()
    for stratum, at in {(s, t) for s, t, e in zip(strata, time, event, strict=True) if e}:
        at_risk = (strata == stratum) & (time >= at)
        tied = at_risk & (time == at) & (event == 1)
        top, count = score[at_risk].max(), tied.sum()
        for gone in efron * np.arange(count) / count:
            hazard = (at_risk - gone * tied) * np.exp(np.minimum(score - top, 0))
            value -= top + np.log(hazard.sum() / (count * (1 - gone)))
            slope -= hazard / hazard.sum()
    return value, slope


def unmet(coef, lam, X, y, strata, model):
    """How far a fit is from the conditions for a minimum, which hold however it was found."""
    sd = np.where(X.std(axis=0) > 0, X.std(axis=0), np.inf)
    factor = np.ones(len(sd)) if model.penalty_factor is None else model.penalty_factor
    strength, beta = lam * factor / factor.mean(), coef * X.std(axis=0)
    slope = plain_likelihood(X @ coef, y, strata, model.ties == "efron")[1] @ X / sd / len(X)
    slope, limit = slope - strength * (1 - model.l1_ratio) * beta, strength * model.l1_ratio
    return np.where(beta == 0, np.abs(slope) - limit, np.abs(slope - limit * np.sign(beta))).max()


@st.composite
def problems(draw):
    """Correlated columns in any units, with ties, times of 0, and strata that have no events."""
    seed = draw(st.integers(0, 10**6))
    rng = np.random.default_rng(seed)
    n, p = draw(st.sampled_from([(45, 2), (64, 4), (90, 9), (50, 23), (40, 55)]))
    X, y = simulated(n, p, seed=seed)
    X = X + draw(st.sampled_from([0, 1])) * rng.normal(size=(n, 1))
    X = (X + rng.normal(0, 3, p)) * 10.0 ** rng.integers(-2, 3, p)
    y[:, 0] = y[:, 0].round(draw(st.sampled_from([0, 1, 9])))
    strata = rng.integers(draw(st.sampled_from([1, 3])), size=n)
    y[strata == 2, 1] = 0
    factor = rng.uniform(0.4, 2, p) if draw(st.booleans()) else np.ones(p)
    factor[1] *= draw(st.booleans())
    if p > 2 and draw(st.booleans()):
        X[1:, 2] = 0  # Constant in the one fold that leaves out the first row.
    folds = draw(st.sampled_from([3, 17] if p < 5 else [3]))  # 17 need a second vector of lanes.
    options = {
        "cv": PredefinedSplit(np.arange(n) % folds),
        "l1_ratio": draw(st.sampled_from([1, 0.5, 0])),
        "ties": draw(st.sampled_from(["efron", "breslow"])),
        "cv_ties": draw(st.sampled_from(["efron", "breslow"])),
        "lambdas": [0.3, 0.1, 0.09, 0.08, 0.04],
    }
    return X, y, strata, CoxLasso(penalty_factor=factor, **options)


@settings(max_examples=15)
@given(problems())
def test_both_solvers_reach_the_minimum_and_score_the_folds(problem):
    X, y, strata, model = problem
    model.set_params(tol=1e-14)
    folds, added, efron = model.cv, np.zeros(5), model.cv_ties == "efron"
    for rows, _ in folds.split():
        fit = model.set_params(cv=2).fit(X[rows], y[rows], strata=strata[rows])
        for k, score in enumerate(fit.coef_path_ @ X.T):
            trained = plain_likelihood(score[rows], y[rows], strata[rows], efron)[0]
            added[k] += 2 * (trained - plain_likelihood(score, y, strata, efron)[0])
    for narrow_columns in (0, 100):
        for tol, error in [(1e-14, 1e-6), (1e-6, 1e-3)]:
            with patch.object(cox_path, "NARROW_COLUMNS", narrow_columns):
                fit = model.set_params(cv=folds, tol=tol).fit(X, y, strata=strata)
            assert fit.converged_
            for lam, coef in zip(fit.lambdas_, fit.coef_path_, strict=True):
                assert unmet(coef, lam, X, y, strata, model) < error
            assert_allclose(fit.cv_deviance_, added / len(X), rtol=10 * error)


@pytest.mark.parametrize("columns", [5, 600])
def test_the_whole_path_is_optimal_beside_outliers(columns):
    """The first event's score is hundreds above the others', and most columns are never read."""
    X, y = simulated(120, columns, effects=(1.5, -1))
    X[y[:, 0].argmin(), 0], y[y[:, 0].argmin(), 1] = 300, 1
    fit = CoxLasso(lambdas=np.geomspace(0.3, 0.001 if columns == 5 else 0.03, 60), random_state=0)
    assert fit.fit(X, y).converged_ and np.isfinite(fit.cv_deviance_).all()
    assert columns > 5 or fit.coef_path_[-1, 0] > 1
    for lam, coef in zip(fit.lambdas_[::3], fit.coef_path_[::3], strict=True):
        assert unmet(coef, lam, X, y, np.zeros(120), fit) < 1e-3


@pytest.mark.parametrize("effects", [(0.0,), (1.0, -0.7), (0.25,) * 30])
def test_the_path_stops_early_and_chooses_as_the_whole_path_would(effects):
    X, y = simulated(150, 300, effects)
    short = CoxLasso(random_state=0).fit(X, y)
    whole = CoxLasso(lambdas=short.lambdas_[0] * np.geomspace(1, 0.01, 100), random_state=0)
    assert len(short.lambdas_) < 60
    assert whole.fit(X, y).lambda_ == pytest.approx(short.lambda_)


@pytest.mark.parametrize("seed", range(6))
def test_the_path_waits_for_markers_that_help_only_together(seed):
    X, y = simulated(300, 100, (0.9,) * 5, seed=seed)
    X[:, :5] = X[:, 5:10] + 0.35 * X[:, :5]
    short = CoxLasso(random_state=0).fit(X, y)
    whole = CoxLasso(lambdas=short.lambdas_[0] * np.geomspace(1, 1e-4, 100)[:60], random_state=0)
    assert whole.fit(X, y).lambda_ == pytest.approx(short.lambda_)


def test_a_small_penalty_gives_the_plain_cox_fit():
    X, y = simulated(200, 4)
    y[:, 0], strata = y[:, 0].round(1), np.arange(200) % 3
    fit = CoxLasso(lambdas=[1e-8]).fit(X, y, strata=strata)
    assert_allclose(fit.coef_, Cox().fit(X, y, strata=strata).coef_, atol=1e-4)


def test_the_first_lambda_adds_nothing_to_unpenalised_columns():
    for seed in range(5):
        X, y = simulated(150, 60, (4.0,), seed)
        fit = CoxLasso(penalty_factor=np.arange(60) > 4, random_state=0).fit(X, y)
        assert fit.coef_path_[0, 0] > 3 and not fit.coef_path_[0, 5:].any()


def test_the_first_lambda_selects_nothing_and_a_stratums_label_is_ignored():
    X, y = simulated(100, 3)
    strata = np.arange(100) % 2
    X[:, 2] = 0.1 + strata
    assert not CoxLasso().fit(X, y).coef_path_[0].any()
    fit = CoxLasso(penalty_factor=[1, 1, 0]).fit(X, y, strata=strata)
    assert fit.converged_ and fit.coef_[0] > 0.5 and fit.coef_[2] == 0


@pytest.mark.parametrize("kind", [CoxLasso, AdaptiveCoxLasso, RobustCoxLasso])
@pytest.mark.parametrize("columns", [3, 60])
def test_a_single_event_and_constant_markers_break_nothing(kind, columns):
    X, y = simulated(30, columns)
    assert not kind().fit(np.ones_like(X), y).coef_.any()
    y[:, 1] = np.arange(30) == 4
    assert np.isfinite(kind().fit(X, y).cv_deviance_).all()


@pytest.mark.parametrize("groups", [None, np.arange(240) // 2])
def test_folds_share_out_events_and_sites_and_keep_groups(groups):
    site, event = np.arange(240) // 80, (np.arange(240) % 8 < 2).astype(int)
    _, held_out = inner_splits(CoxLasso(), np.zeros((240, 1)), event, groups, 0, site)
    assert {tuple(np.bincount(2 * site[rows] + event[rows])) for rows in held_out} == {(6, 2) * 3}
    assert groups is None or (held_out[:, ::2] == held_out[:, 1::2]).all()


def test_the_adaptive_weights_never_see_the_held_out_rows():
    """On noise, weights learned from all the rows would make small penalties look good."""
    fits = [AdaptiveCoxLasso(random_state=0).fit(*simulated(80, 100, [0], s)) for s in range(5)]
    assert np.mean([fit.cv_deviance_[0] - fit.cv_deviance_.min() for fit in fits]) < 0.1
    X, y = simulated(300, 30)
    adaptive, plain = (kind(random_state=0).fit(X, y) for kind in (AdaptiveCoxLasso, CoxLasso))
    assert_allclose(adaptive.coef_[:2], [1, -0.7], atol=0.2)
    assert np.abs(adaptive.coef_[2:]).sum() < np.abs(plain.coef_[2:]).sum()


def test_the_robust_lasso_prefers_the_marker_on_which_labs_agree():
    X, y = simulated(600, 2, effects=(0.7, 0.7))
    site = np.arange(600) % 6
    assert_array_equal(*(k(random_state=0).fit(X, y).coef_ for k in (CoxLasso, RobustCoxLasso)))
    X[:, 1] += np.linspace(-2, 2, 6)[site]
    stable, shifting = RobustCoxLasso(random_state=0).fit(X, y, site=site).coef_
    assert stable > 0.5 and 0 < shifting < stable / 2


def test_it_takes_structured_outcomes_and_works_in_scikit_learn():
    X, y = simulated(150, 4)
    structured = np.array([(e, t) for t, e in y], [("status", bool), ("days", float)])
    model = CoxLasso(random_state=0)
    assert_array_equal(model.fit(X, structured).coef_, model.fit(X, y).coef_)
    assert cross_val_score(model, X, y, cv=3).mean() > 0.7


@pytest.mark.parametrize(
    "bad", [{"l1_ratio": 2}, {"ties": "exact"}, {"rule": "best"}, {"penalty_factor": [1]}]
)
def test_a_bad_option_is_named(bad):
    with pytest.raises(InputError, match=next(iter(bad))):
        CoxLasso(**bad).fit(*simulated(30, 2))
