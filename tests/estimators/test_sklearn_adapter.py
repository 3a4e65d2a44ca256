"""Anyone's classifier runs, with one seed and one core, or is refused before any fit."""

import json
import warnings
from dataclasses import replace

import numpy as np
import pytest
from made_up import finding, labs, overall, validated
from numpy.testing import assert_array_equal
from scipy.stats import uniform
from sklearn import ensemble, model_selection
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.compose import make_column_transformer
from sklearn.feature_selection import SelectKBest, mutual_info_classif
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.metrics import fbeta_score, make_scorer
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.semi_supervised import SelfTrainingClassifier
from sklearn.utils import all_estimators

from labshift import InputError
from labshift.models import AdaptiveLasso, LabRobust, Lasso, Logistic, Network, RobustLasso
from labshift.outcomes.binary.outcome import binary_cohort
from labshift.storage.run_record import identified, record_text
from labshift.training.recipe import Recipe
from labshift.training.trained import check_recipe, train

pytestmark = pytest.mark.filterwarnings("ignore:::sklearn")

BOOSTING = ensemble.HistGradientBoostingClassifier(max_iter=2)
ADABOOST = ensemble.AdaBoostClassifier(n_estimators=3)
STACKED = [("bayes", GaussianNB()), ("lasso", Lasso(cv=2))]


def with_defaults():
    for name, kind in all_estimators("classifier"):
        try:
            with warnings.catch_warnings(action="ignore", category=FutureWarning):
                model = kind()
        except TypeError:
            continue
        if kind is SelfTrainingClassifier:
            continue  # Its default is no estimator at all, which is refused.
        size = "max_iter" if name.startswith("Hist") else "n_estimators"
        quick = {size: 5, "Cs": 2} | (
            {"max_iter": 50, "learning_rate_init": 0.02} if "MLP" in name else {}
        )
        yield model.set_params(**{key: quick[key] for key in quick.keys() & model.get_params()})


def tiny(patients=False):
    rng = np.random.default_rng(0)
    outcome = np.arange(60) // 2 % 2
    cohort = binary_cohort(rng.uniform(size=(60, 3)) + outcome[:, None] * [0.6, 0, 0], outcome)
    return replace(cohort, patient=np.arange(60) // 2) if patients else cohort


def table_of_patients():
    return labs().assign(person=np.arange(120) // 4 * 2 + np.arange(120) % 2)


def slot(grid):
    return GridSearchCV(Pipeline([("model", GaussianNB())]), grid, cv=2)


@pytest.mark.parametrize("patients", [False, True])
@pytest.mark.parametrize("model", [*with_defaults()], ids=lambda model: type(model).__name__)
def test_every_classifier_gives_risks_and_the_same_ones_again(model, patients):
    recipe, cohort = Recipe("m", model), tiny(patients)
    check_recipe(recipe, cohort)
    first, second = (train(recipe, cohort, 1).risk(cohort) for _ in range(2))
    assert_array_equal(first, second)
    assert first[cohort.outcome.event == 1].mean() >= first[cohort.outcome.event == 0].mean() - 1e-9


@pytest.mark.parametrize(
    "model",
    [
        ADABOOST,
        GridSearchCV(ADABOOST, {"learning_rate": [1]}, cv=2),
        ensemble.StackingClassifier([("bayes", GaussianNB())], cv=2),
        ensemble.StackingClassifier(STACKED, final_estimator=Logistic(), cv=2),
        make_pipeline(
            make_column_transformer((OneHotEncoder(), ["kind"]), remainder="passthrough"),
            LogisticRegression(),
        ),
        LogisticRegression(class_weight=dict(zip(np.arange(2), np.ones(2), strict=True))),
        GridSearchCV(LogisticRegression(), {"C": [1]}, cv=GroupKFold(2)),
    ],
    ids=lambda model: type(model).__name__,
)
def test_awkward_classifiers_validate(model):
    table = table_of_patients().assign(kind=np.resize(list("abc"), 120))
    result = validated(table, models=model, patient="person", site=None, exclude="lab", folds=2)
    assert overall(result, "auc", "internal").estimate > 0.6


@pytest.mark.parametrize(
    "search",
    [
        ensemble.StackingClassifier([("nearest", KNeighborsClassifier(1))]),
        GridSearchCV(ensemble.AdaBoostClassifier(n_estimators=3), {"learning_rate": [1]}),
    ],
)
def test_folds_that_routing_cannot_reach_still_keep_patients_together(search):
    cohort = tiny(patients=True)
    folds = train(Recipe("m", search), cohort, 0).estimator.cv
    assert len(folds) == 5
    assert not any(set(cohort.patient[a]) & set(cohort.patient[b]) for a, b in folds)


class Oversampler(BaseEstimator):
    """Stands in for SMOTE."""

    def fit_resample(self, X, y):
        raise AssertionError("nothing may be fitted")


@pytest.mark.parametrize(
    ("model", "options", "cause"),
    [
        (GridSearchCV(GaussianNB(), {}, cv=GroupKFold()), {}, "GroupKFold needs groups"),
        (Lasso(cv=GroupKFold()), {}, "GroupKFold needs groups"),
        (ensemble.VotingClassifier([("bayes", GaussianNB())]), {}, "only labels"),
        (SelfTrainingClassifier(), {}, "classifier inside it|only labels"),
        (make_pipeline(Oversampler(), RobustLasso()), {}, "needs each row's site"),
        (MultinomialNB(), {}, "no negative numbers"),
        (SGDClassifier(early_stopping=True), {"bootstrap": 20}, "splits its training rows"),
        *(
            (model, {"patient": "person"}, cause)
            for model, cause in [
                (make_pipeline(Oversampler(), Lasso()), "Oversampler changes the rows"),
                (GridSearchCV(BOOSTING, {"early_stopping": [False, True]}), "splits its"),
                (slot({"model": [SGDClassifier(early_stopping=True)]}), "splits its"),
                (slot([{"model": [BOOSTING], "model__early_stopping": [True]}]), "splits its"),
                (slot({"model": [Lasso()]}), "Lasso splits its"),
                (ensemble.StackingClassifier(STACKED), "final_estimator cannot take"),
            ]
        ),
    ],
)
def test_what_cannot_run_is_refused_before_any_fit(monkeypatch, model, options, cause):
    fits = []
    monkeypatch.setattr(Logistic, "fit", lambda *_, **__: fits.append(1))
    table = table_of_patients() if "patient" in options else labs()
    with pytest.raises(InputError, match=cause):
        validated(table, models={"first": "logistic", "second": model}, **options)
    assert not fits


def test_patience_without_early_stopping_is_not_refused():
    search = GridSearchCV(SGDClassifier("log_loss"), {"n_iter_no_change": [3]})
    assert train(Recipe("m", search), tiny(patients=True), 0).risk(tiny()).std() > 0


@pytest.mark.parametrize(
    "model",
    [
        slot({"model": [ensemble.RandomForestClassifier(3)]}),
        model_selection.RandomizedSearchCV(LogisticRegression(), {"C": uniform()}, n_iter=2, cv=2),
        make_pipeline(SelectKBest(mutual_info_classif, k=2), GaussianNB()),
    ],
)
def test_one_seed_gives_one_result(model):
    cohort, before = tiny(), identified(model)
    cohort.markers[:] = cohort.markers.round()  # Mutual information breaks ties at random.
    risks = {train(Recipe("m", model), cohort, 1).risk(cohort).tobytes() for _ in range(6)}
    assert len(risks) == 1 and identified(model) == before


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_convergence_warning_counts_against_its_own_fit(jobs):
    models = {"hasty": LogisticRegression(max_iter=1), "patient": LogisticRegression()}
    result = validated(labs(), models=models, jobs=jobs, folds=2)
    converged = result.fits.groupby("model")["converged"].mean()
    assert converged.to_dict() == {"hasty": 0, "patient": 1}
    assert "6 of the 6 fits of hasty" in finding(result, "not_converged")


class Booster(ClassifierMixin, BaseEstimator):
    """Stands in for XGBoost and LightGBM, to which `n_jobs=None` means every core."""

    def __init__(self, missing=np.nan, n_jobs=None):
        self.missing = missing
        self.n_jobs = n_jobs

    def fit(self, X, y):
        assert self.n_jobs == 1
        self.model_ = GaussianNB().fit(X, y)
        return self

    def predict_proba(self, X):
        return self.model_.predict_proba(X)


def test_a_booster_gets_one_core_and_valid_json():
    models = {"a": Booster(), "b": Booster(n_jobs=-1)}
    result = validated(labs(), models=models, site=None, folds=2)
    assert result.fits["converged"].all()
    record = json.loads(record_text(result.record, [], complete=True), parse_constant=pytest.fail)
    assert record["settings"]["models"][0]["estimator"]["missing"] == "NaN"


def test_searches_that_differ_only_in_their_splitter_are_different_runs(tmp_path):
    def run(folds):
        search = GridSearchCV(LogisticRegression(), {"C": [1]}, cv=KFold(folds))
        validated(labs(), models=search, site=None, folds=2, out=tmp_path)

    run(2)
    with pytest.raises(InputError, match="different run"):
        run(3)


@pytest.mark.parametrize(
    "made",
    [
        lambda n: Lasso(cv=KFold(n)),
        lambda n: slot({"model": [LogisticRegression(C=n)]}),
        lambda n: SelectKBest(lambda X, y: X.var(axis=0) ** n),
        lambda n: GridSearchCV(GaussianNB(), {}, scoring=make_scorer(fbeta_score, beta=n)),
        lambda n: model_selection.RandomizedSearchCV(LogisticRegression(), {"C": uniform(n)}),
        lambda n: SGDClassifier(random_state=np.random.RandomState(n)),
    ],
)
def test_anything_nested_tells_estimators_apart(made):
    assert identified(made(2)) == identified(made(2)) != identified(made(3))


@pytest.mark.parametrize(
    "model", [Lasso(), AdaptiveLasso(), Logistic(), Network(), RobustLasso(), LabRobust(Lasso())]
)
def test_site_and_groups_must_be_named(model):
    cohort = tiny(patients=True)
    with pytest.raises(TypeError, match="positional"):
        model.fit(cohort.markers, cohort.outcome.event, cohort.patient)
