import json
import time
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from sklearn.metrics import roc_auc_score

import labshift
from labshift import InputError
from labshift.models import Lasso, Logistic
from labshift.outcomes.binary.outcome import binary_cohort
from labshift.preprocessing.preparation import Preparation
from labshift.stats.logistic import fit_logistic
from labshift.training.recipe import Recipe
from labshift.training.trained import train

PLAIN = Recipe("m", None)


def correlated(size, seed, kind="cause", correlation=0.6):
    """Five markers share a factor, and the first is the best. Three more are noise."""
    rng = np.random.default_rng(seed)
    markers = rng.normal(size=(size, 8))
    markers[:, :5] *= np.sqrt(1 - correlation)
    markers[:, :5] += np.sqrt(correlation) * rng.normal(size=(size, 1))
    if kind == "effect":
        outcome = rng.random(size) < 0.4
        markers[:, :5] += np.outer(outcome, [1.5, 0.7, 0.7, 0.5, 0.5])
    else:
        level = -4 if kind == "rare" else -0.5
        outcome = rng.random(size) < expit(level + 1.8 * markers[:, 0] + 0.3 * markers[:, 1])
    return binary_cohort(markers + 10, outcome, np.arange(size) % 4)


def without(cohort, *columns):
    markers = cohort.markers.copy()
    markers[:, columns] = np.nan
    return replace(cohort, markers=markers)


def frame(cohort):
    return pd.DataFrame(cohort.markers, columns=cohort.names).assign(y=cohort.outcome.event)


def risks(model, table, **options):
    return labshift.predict(model, table, quiet=True, **options).predictions.risk.to_numpy()


@pytest.mark.parametrize("lacking", [(0,), (0, 1)])
@pytest.mark.parametrize("correlation", [0.3, 0.8])
@pytest.mark.parametrize("kind", ["cause", "effect", "rare"])
def test_a_site_without_the_best_marker_does_as_well_as_a_refit(kind, correlation, lacking):
    training, new = (correlated(n, n, kind, correlation) for n in (4000, 20_000))
    recipe, y = Recipe("lasso", Lasso(cv=3)), new.outcome.event
    risk = train(recipe, training, 0).risk(without(new, *lacking))
    refit = train(recipe, training.select(training.names[len(lacking) :]), 0).risk(new)
    assert roc_auc_score(y, risk) > roc_auc_score(y, refit) - 0.01
    assert 0.8 < fit_logistic(np.column_stack([np.ones(len(y)), logit(risk)]), y).coef[1] < 1.25
    assert risk.mean() == pytest.approx(y.mean(), rel=0.15)


def test_a_marker_that_is_measured_only_when_another_is_high_is_filled_without_bias():
    whole = correlated(4000, 0, correlation=0.8)
    whole = replace(whole, outcome=replace(whole.outcome, event=np.arange(4000) // 4 % 2))
    gone, markers = whole.markers[:, 1] < 10, whole.markers.copy()
    markers[gone, 0] = np.nan
    seen = replace(whole, markers=markers)
    errors = Preparation.learn(PLAIN, seen).design(seen, True)[gone, 0] - whole.markers[gone, 0]
    assert abs(errors.mean()) < 0.1
    assert errors.std() < 0.55


def test_categories_help_and_are_filled():
    rng = np.random.default_rng(0)
    stage = rng.integers(3, size=600)
    markers = np.column_stack([3 * (stage == 2) + rng.normal(size=600), stage])
    cohort = replace(binary_cohort(markers, np.arange(600) % 2), levels={"x2": tuple("abc")})
    new = replace(
        cohort.take(np.arange(3)), markers=np.array([[np.nan, 2], [3.5, np.nan], [3.5, 7]])
    )
    design = Preparation.learn(PLAIN, cohort).design(new, False)
    assert design[0, 0] == pytest.approx(3, abs=0.2)
    assert design[1, 3] > 0.8
    assert design[1, 1:].sum() == pytest.approx(1)
    assert design[1].tolist() == design[2].tolist()


def test_wide_tables_are_quick_and_the_order_of_columns_does_not_matter():
    narrow, rng = correlated(200, 0, correlation=0.8), np.random.default_rng(0)
    markers = np.hstack([rng.normal(size=(200, 20_000)), narrow.markers])
    markers[rng.random(markers.shape) < 0.05] = markers[:50, 20_000] = np.nan
    wide, order = binary_cohort(markers, narrow.outcome.event), rng.permutation(20_008)
    start = time.process_time()
    design = Preparation.learn(PLAIN, wide).design(wide, True)
    assert time.process_time() - start < 5
    gaps = np.isnan(markers[:, 20_000])
    assert np.corrcoef(design[gaps, 20_000], narrow.markers[gaps, 0])[0, 1] > 0.7
    shuffled = wide.select(tuple(wide.names[column] for column in order))
    again = Preparation.learn(PLAIN, shuffled).design(shuffled, True)
    np.testing.assert_array_equal(again, design[:, order])


def test_a_row_is_filled_without_its_outcome_or_any_other_row():
    trained = train(Recipe("m", Logistic()), correlated(300, 0), 0)
    new = without(correlated(30, 1), 0)
    new.markers[::3, 2] = np.nan
    alone = [trained.risk(replace(new, outcome=new.outcome.hidden()).take([k])) for k in range(30)]
    np.testing.assert_allclose(np.ravel(alone), trained.risk(new), rtol=1e-12)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """Only x1 has a weight."""
    table = frame(correlated(600, 0)).iloc[:, :5]
    table["y"] = np.random.default_rng(1).random(600) < expit(2 * (table.x1 - 10))
    result = labshift.fit(table, outcome="y", model=Lasso(lambdas=[0.1]), quiet=True)
    assert [marker.name for marker in result.model.weighted] == ["x1"]
    return result.save(tmp_path_factory.mktemp("model")) / "model.json"


def test_helpers_are_optional_and_a_person_can_fill_a_gap_from_the_file(saved):
    new, content = frame(correlated(40, 1)), json.loads(saved.read_text())
    assert (risks(saved, new[["x1"]].assign(id=range(40))) == risks(saved, new)).all()
    marker = content["markers"][0]
    guess = marker["guess"]
    there = [k for k, helper in enumerate(guess["helpers"]) if helper["name"] != "x3"]
    away = [(new[h["name"]] - h["centre"]) / h["sd"] for h in guess["helpers"]]
    weights = np.linalg.solve(
        np.array(guess["correlations"])[np.ix_(there, there)], np.ravel(guess["covariances"])[there]
    )
    filled = (guess["value"] + weights @ np.array(away)[there]).clip(*guess["limits"])
    lacking = new.assign(x1=np.nan).drop(columns="x3").iloc[:, ::-1]
    assert len(there) == 3
    assert risks(saved, lacking) == pytest.approx(
        expit(content["intercept"] + marker["coefficient"] * filled)
    )


def test_a_helper_in_other_units_is_refused_only_where_it_is_used(saved):
    new = frame(correlated(60, 1)).eval("x2 = x2 * 1000")
    assert np.isfinite(risks(saved, new)).all()
    with pytest.raises(InputError, match=r"'x2'.*1,000 times too high"):
        risks(saved, new.assign(x1=np.nan))


def test_text_in_a_helper_is_a_gap_and_in_a_weighted_marker_is_refused(saved):
    new = frame(correlated(60, 1)).assign(x1=lambda t: t.x1.mask(t.index % 2 == 0))
    worded = new.assign(x2=new.x2.astype(object).mask(new.index < 9, "clotted"), x3="high")
    empty = new.assign(x2=new.x2.mask(new.index < 9), x3=np.nan)
    result = labshift.predict(saved, worded, quiet=True)
    assert result.predictions.risk.to_numpy() == pytest.approx(risks(saved, empty))
    (note,) = (one for one in result.findings if one.code == "text_in_helper")
    assert "9 rows of 'x2' and 60 rows of 'x3'" in note.explanation
    aucs = [
        labshift.validate(table, outcome="y", models=saved, quiet=True).summary.estimate
        for table in (worded, empty)
    ]
    pd.testing.assert_series_equal(*aucs)
    with pytest.raises(InputError, match="not a number"):
        risks(saved, worded.assign(x1=worded.x2))


def test_a_helper_that_has_no_log_is_a_gap():
    table = frame(correlated(600, 0)).iloc[:, :5]
    table["y"] = np.random.default_rng(1).random(600) < expit(2 * (table.x1 - 10))
    model = labshift.fit(
        table, outcome="y", model=Lasso(lambdas=[0.1]), transform="log", quiet=True
    )
    new = frame(correlated(40, 1))
    assert "x2" in model.model.optional
    assert (risks(model, new.assign(x2=-99)) == risks(model, new)).all()


@pytest.mark.parametrize("method", ["bridge", "controls"])
def test_a_helper_that_could_not_be_mapped_is_not_used_as_read(saved, method):
    local = frame(correlated(60, 2)).assign(id=range(60), x2=np.nan).drop(columns="y")
    options = {"bridge": local.round(2), "sample_id": "id"}
    if method == "controls":
        local, options = local.query("x1 < 10.3"), {"controls_only": True}
    adapted = labshift.recalibrate(saved, local, **options, quiet=True)
    new = frame(correlated(50, 3)).assign(x1=np.nan)
    assert np.ptp(risks(adapted, new)) > 0.3
    assert (risks(adapted, new.eval("x2 = x2 + 1")) == risks(adapted, new.assign(x2=np.nan))).all()


def test_a_marker_that_one_patient_had_is_not_saved_as_its_fill():
    table = frame(correlated(200, 0)).assign(rare=np.nan)
    table.loc[0, "rare"] = 123.456
    saved = Preparation.learn(PLAIN, binary_cohort(table[["x1", "rare"]].values, table.y))
    assert saved.saved(1) == {"fill": 0}


def test_a_bridge_maps_the_helpers_too(saved):
    def at_new_lab(table):
        return table.assign(**{f"x{k}": 3 * table[f"x{k}"] + k for k in range(1, 6)})

    home, new = frame(correlated(30, 2)).assign(id=range(30)), frame(correlated(50, 3))
    home = home.drop(columns="x5")
    new = new.assign(x1=np.nan, x5=np.nan)
    there = at_new_lab(home.assign(x5=np.nan))
    bridged = labshift.recalibrate(saved, there, bridge=home, sample_id="id", quiet=True)
    assert np.ptp(risks(saved, new)) > 0.5
    assert risks(bridged, at_new_lab(new)) == pytest.approx(risks(saved, new), abs=1e-3)


def test_the_file_holds_fewer_numbers_than_would_give_back_the_rows():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(40, 1)) + 0.3 * rng.normal(size=(40, 60)))
    table = table.add_prefix("x").assign(y=np.arange(40) % 2)
    model = labshift.fit(table, outcome="y", model=Logistic(), quiet=True).model
    for marker in model.markers:
        guess = marker.guess
        assert 0 < len(guess.helpers) <= 4
        numbers = [*guess.value, *guess.limits, *(helper.centre for helper in guess.helpers)]
        assert not np.isin(numbers, table.to_numpy()).any()


def test_subtracting_two_guesses_does_not_show_the_one_patient_with_a_gap():
    cohort = correlated(100, 0, correlation=0.8)
    cohort.markers[0, 0] = np.nan
    guesses = Preparation.learn(PLAIN, cohort).imputer.models
    helpers = guesses.get("x1").helpers
    assert len(helpers) == 4
    assert [part.centre for part in helpers] == [guesses.get(p.name).value[0] for p in helpers]
