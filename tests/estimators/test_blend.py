"""The blend, the robust lasso where it once collapsed, and the network on wide data."""

import numpy as np
import pytest
from made_up import check_with_scikit_learn, labs
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score

import labshift
from labshift.estimators.network_training import entry_orders
from labshift.estimators.shifts import estimate_shifts
from labshift.models import Blend, CoxBlend, Lasso, Network, RobustCoxLasso, RobustLasso
from labshift.training.registry import make_model

QUIET = {"jobs": 1, "quiet": True}


def draw(rng, labs, size, tau=0.0, shared=0.0, correlation=0.0, width=20):
    """Five markers are 0.8 higher in cases. Labs shift each by itself, or all together."""
    site, y = np.repeat(np.arange(labs), size), rng.integers(2, size=labs * size)
    X = np.sqrt(1 - correlation) * rng.normal(size=(len(y), width))
    X += np.sqrt(correlation) * rng.normal(size=(len(y), 1))
    X += (tau * rng.normal(size=(labs, width)) + shared * rng.normal(size=(labs, 1)))[site]
    X[:, :5] += 0.8 * y[:, None]
    return X, y, site


def fitted(model, X, y, site):
    extra = {} if type(model) in (Lasso, Network) else {"site": site}
    return model.set_params(random_state=0).fit(X, y, **extra)


def slope(score, y):
    return LogisticRegression(C=1e6).fit(score[:, None], y).coef_.item()


def test_scikit_learn_accepts_the_blend():
    check_with_scikit_learn(Blend(cv=3))


def test_small_studies_with_a_shared_offset_keep_the_lassos_auc():
    """A penalty on each marker alone forbids the contrasts in which such an offset cancels."""
    rng, areas = np.random.default_rng(0), []
    for _ in range(6):
        training, (X, y, _) = (
            draw(rng, *n, shared=3, correlation=0.6) for n in ((6, 17), (1, 999))
        )
        models = (fitted(model, *training) for model in (Lasso(), RobustLasso(), Blend()))
        areas.append([roc_auc_score(y, model.decision_function(X)) for model in models])
    lasso, *others = np.mean(areas, axis=0)
    assert lasso > 0.9 and min(others) > lasso - 0.03


def test_the_robust_lasso_is_calibrated_within_a_new_lab():
    rng = np.random.default_rng(0)
    X, y, _ = draw(rng, 1, 3000, tau=1)
    model = fitted(RobustLasso(), *draw(rng, 5, 200, tau=1))
    assert slope(model.decision_function(X), y) == pytest.approx(1, abs=0.2)
    assert slope(X @ model.coef_at(model.lambda_)[0], y) > 2  # The penalised fit alone is timid.


def test_the_blend_loses_less_than_the_lasso_at_new_labs():
    rng, losses = np.random.default_rng(0), []
    for _ in range(4):
        training, (X, y, _) = draw(rng, 3, 80, tau=1.5), draw(rng, 100, 10, tau=1.5)
        losses.append(
            [log_loss(y, fitted(m, *training).predict_proba(X)) for m in (Lasso(), Blend())]
        )
    lasso, blend = np.mean(losses, axis=0)
    assert blend < min(lasso - 0.05, np.log(2))


@pytest.mark.parametrize(
    ("shifts", "of_sum", "of_contrast"), [({"tau": 1}, 20, 20), ({"shared": 1}, 400, 0)]
)
def test_a_scores_variance_between_labs_follows_the_offsets_correlation(
    shifts, of_sum, of_contrast
):
    X, y, site = draw(np.random.default_rng(0), 100, 50, **shifts)
    found = estimate_shifts(X, y, site, None)
    assert found.of_score(np.ones(20)) == pytest.approx(of_sum, rel=0.25)
    assert found.of_score(np.resize([1, -1], 20)) == pytest.approx(of_contrast, rel=0.25, abs=1)


def test_noise_gets_risks_near_the_prevalence():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(600, 400)), rng.integers(2, size=600)
    model = fitted(Blend(), X[:100], y[:100], np.arange(100) % 3)
    assert log_loss(y[100:], model.predict_proba(X[100:])) < 0.72


def test_units_and_site_names_change_no_blend():
    X, y, site = draw(np.random.default_rng(0), 3, 60, tau=0.5)
    moved = X * np.geomspace(1e-3, 1e3, 20) + 50
    risk = fitted(Blend(), moved, y, np.array(["z", "b", "k"])[site]).predict_proba(moved)
    assert risk == pytest.approx(fitted(Blend(), X, y, site).predict_proba(X), abs=2e-3)


def test_an_unpenalised_column_keeps_its_effect_among_noise():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 100))
    y = rng.random(400) < expit(X[:, 0])
    coef = Blend(penalty_factor=np.arange(100) > 0, random_state=0).fit(X, y).coef_[0]
    assert coef[0] == pytest.approx(slope(X[:, 0], y), abs=0.06)


@pytest.mark.parametrize(("kind", "tau"), [(CoxBlend, 0), (RobustCoxLasso, 1)])
def test_the_cox_forms_find_the_true_hazard_ratios(kind, tau):
    rng, truth = np.random.default_rng(0), np.array([0.7, -0.5, 0, 0, 0, 0])
    X, site = rng.normal(size=(1000, 6)), np.arange(1000) % 5
    time, followed = rng.exponential(np.exp(-X @ truth)), rng.exponential(2, 1000)
    y = np.column_stack([np.minimum(time, followed), time <= followed])
    X += tau * np.column_stack([np.roll(np.arange(5) - 2, k) / 1.6 for k in range(6)])[site]
    assert fitted(kind(), X, y, site).coef_ == pytest.approx(truth, abs=0.13)


@pytest.mark.parametrize("timed", [False, True])
def test_a_blend_is_saved_as_numbers_and_predicts_the_same(timed, tmp_path):
    table, options = labs(shift=0.5), {"outcome": "y", "site": "lab", "clinical": "x2", **QUIET}
    if timed:
        table["t"] = np.random.default_rng(0).exponential(np.where(table.y, 1, 3))
        options |= {"time": "t", "horizon": 1}
    made = labshift.fit(table, model="blend", out=tmp_path / "fit", **options)
    risk = labshift.predict(tmp_path / "fit", table, **QUIET).predictions.risk
    terms = made.coefficients.set_index("marker").coefficient.iloc[1:]
    assert risk.corr(table[terms.index] @ terms, method="spearman") == pytest.approx(1)
    assert roc_auc_score(table.y, risk) > 0.7


def test_the_blend_is_its_own_robust_form():
    assert type(make_model("robust_blend")) is Blend


@pytest.mark.parametrize("correlation", [0, 0.5])
def test_the_network_keeps_up_with_the_lasso_on_wide_sparse_data(correlation):
    rng, areas = np.random.default_rng(0), []
    for _ in range(3):
        training, (X, y, _) = (
            draw(rng, 1, n, correlation=correlation, width=500) for n in (150, 999)
        )
        models = (fitted(model, *training) for model in (Lasso(), Network(), Network(screen=False)))
        areas.append([roc_auc_score(y, model.decision_function(X)) for model in models])
    lasso, network, unscreened = np.mean(areas, axis=0)
    assert unscreened < lasso - 0.05 < network


def test_screening_inside_the_folds_finds_nothing_in_noise():
    rng, losses = np.random.default_rng(0), []
    for _ in range(4):
        X, y = rng.normal(size=(600, 500)), rng.integers(2, size=600)
        losses.append(
            log_loss(y[80:], fitted(Network(), X[:80], y[:80], None).predict_proba(X[80:]))
        )
    assert np.median(losses) < 0.75


def test_rows_without_weight_play_no_part_in_screening():
    X, y, _ = draw(np.random.default_rng(0), 1, 100, width=200)
    weights = 1.0 * (np.arange(100) < 60)
    assert (
        entry_orders(X, y, weights[None], 8)[0].tolist()
        == entry_orders(X[:60], y[:60], weights[None, :60], 8)[0].tolist()
    )
