"""Seeds, streamed summaries, targets, failures and the user's own code."""

import threading

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_up import claimed, opens_with
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB

import labshift
from labshift import InputError, Study
from labshift.engine.workers import Workers
from labshift.models import Lasso, Network
from labshift.simulation.runner import Extent, Runner
from labshift.simulation.tally import MonteCarloMean, RunningMean
from labshift.storage.study_file import read_study

LINEAR = {"lasso": Lasso(), "network": Network.neuralnet()}


def run(study, replications, jobs=1, target=None, **how):
    return Runner(study, 7, Workers(jobs), **how).run(Extent(replications, target))


def assert_same(first, second):
    pd.testing.assert_frame_equal(first, second, check_exact=True)


class Moody(ClassifierMixin, BaseEstimator):
    """Fails on about a third of training sets."""

    def fit(self, X, y):
        if X[0, 1] > 0.43:
            raise RuntimeError("<b>not today</b>")
        self.inner_, self.classes_ = GaussianNB().fit(X, y), np.unique(y)
        return self

    def predict_proba(self, X):
        return self.inner_.predict_proba(X)


@given(st.lists(st.integers(0, 450), max_size=6))
def test_streamed_moments_do_not_depend_on_the_pieces(cuts):
    values = np.random.default_rng(0).normal(1e6, 1, (3, 450))
    values[1, ::7] = np.nan
    whole, pieces = RunningMean((3,)), RunningMean((3,))
    whole.add(values)
    for piece in np.split(values, sorted(cuts), axis=1):
        pieces.add(piece)
    assert np.array_equal(whole.result().mcse, pieces.result().mcse)
    assert np.array_equal(whole.result().estimate, pieces.result().estimate)
    assert pieces.result().mcse == pytest.approx(pd.DataFrame(values.T).sem().to_numpy(), rel=1e-9)
    assert pieces.result().estimate == pytest.approx(np.nanmean(values, axis=1), rel=1e-14)


def test_too_few_replications_give_no_error_rather_than_zero():
    moments = MonteCarloMean.of(np.array([[1.0, np.nan], [np.nan, np.inf]]))
    assert np.isnan([*moments.mcse, moments.estimate[1]]).all()


@pytest.mark.parametrize(
    ("study", "replications"),
    [
        (Study({"mu": [0.5, 2], "tau2": [0, 1], "rho": 0.3}, LINEAR), 110),
        (Study({"labs": 2, "tau2": 1, "df": 5}, LINEAR | {"nb": GaussianNB()}, metrics="all"), 4),
    ],
)
def test_workers_and_chunks_change_no_bit(study, replications):
    plain = run(study, replications)
    for other in (
        run(study, replications, 2, chunk_size=3),
        run(study, replications, chunk_size=1),
    ):
        assert_same(plain.summary, other.summary)
        assert_same(plain.contrasts, other.contrasts)


def test_processes_give_what_one_thread_gives():
    study = Study({"tau2": [0, 1]}, ["lasso", "logistic", GaussianNB()])
    assert_same(run(study, 8).summary, run(study, 8, 2, processes=True).summary)
    assert Workers(2).can_send(study)
    assert not Workers(2).can_send(threading.Lock())


def test_added_scenarios_and_models_change_no_result():
    small = run(Study({"mu": [1.0], "tau2": [0.5]}, ["lasso", GaussianNB()]), 12).summary
    grown = Study({"tau2": [2, 0.5], "mu": [0.5, 1.0]}, [GaussianNB(), "ridge", "lasso"])
    both = small.merge(run(grown, 12).summary, on=["mu", "tau2", "model", "metric"])
    assert len(both) == len(small)
    assert both["estimate_x"].tolist() == both["estimate_y"].tolist()


def test_the_batched_route_gives_the_ordinary_fit():
    class Unbatched(Lasso):
        pass

    study = Study({"tau2": 1}, {"batched": Lasso(), "ordinary": Unbatched()}, metrics="all")
    assert run(study, 6).contrasts["estimate"].abs().max() < 1e-6


def test_a_target_stops_at_one_count_whatever_the_workers():
    study = Study({"mu": [0.5, 1]}, LINEAR)
    one, two = (run(study, 5_000, jobs, 0.0015, chunk_size=40 * jobs) for jobs in (1, 2))
    assert 100 < one.replications == two.replications < 1_500
    assert one.summary.query("metric == 'accuracy'")["mcse"].max() <= 0.0015
    assert_same(one.summary, run(study, one.replications).summary)


def test_a_missed_target_is_said():
    result = labshift.simulate(Study(models="lasso"), replications=20, target_mcse=1e-5, jobs=1)
    assert claimed(result, "target_missed", replications=20)["mcse"] > 1e-5


def test_a_failing_model_is_counted_and_the_rest_stands():
    result = labshift.simulate(Study({"tau2": [0, 1]}, ["lasso", Moody()]), replications=30, jobs=1)
    moody = result.summary.query("model == 'Moody'")
    assert 3 < moody["failures"].iloc[0] < 20
    assert (moody["failures"] + moody["replications"] == 30).all()
    assert result.failures["count"].tolist() == [moody["failures"].iloc[0]] * 2
    assert (result.contrasts["replications"] == moody["replications"].iloc[0]).all()
    assert opens_with(result).code == "failed_fits"
    assert claimed(result, "precision", failing=["Moody"])
    alone = labshift.simulate(Study({"tau2": [0, 1]}, "lasso"), replications=30, jobs=1)
    assert_same(result.summary.query("model == 'lasso'").reset_index(drop=True), alone.summary)


def test_training_sets_of_one_class_fail_alike_on_both_routes():
    study = Study({"patients": 30, "prevalence": 0.02}, ["lasso", "logistic"], metrics="accuracy")
    failures = run(study, 20).failures.query("reason.str.contains('only one class')")
    assert failures["count"].nunique() == 1
    assert failures["model"].tolist() == ["lasso", "logistic"]


def test_a_study_in_which_every_fit_fails_still_reports(tmp_path):
    study = Study({"patients": 4, "prevalence": 0.001}, "lasso,logistic")
    result = labshift.simulate(study, replications=3, jobs=1, out=tmp_path)
    assert claimed(result, "no_estimate", metric="accuracy")
    assert labshift.load(tmp_path).verdict == result.verdict


def test_fits_that_do_not_converge_are_counted_and_scored():
    result = labshift.simulate(Study(models=Network.neuralnet(max_steps=3)), replications=9, jobs=1)
    assert result.summary.loc[0, ["not_converged", "replications", "failures"]].tolist() == [
        9,
        9,
        0,
    ]
    assert [finding.code for finding in result.findings] == ["not_converged"]


def test_a_model_that_harmonises_is_not_scored_as_a_fixed_rule():
    models = {"lasso": {}, "centred": {"use": "lasso", "harmonise": "centre"}}
    summary = run(Study({"labs": 3, "tau2": 2}, models, metrics="accuracy"), 5).summary
    assert summary["estimate"][1] > 0.8 > 0.73 > summary["estimate"][0]


def test_validation_schemes_are_judged_against_the_truth():
    evaluation = {"schemes": ["apparent", "internal", "bootstrap", "external"], "resamples": 5}
    scenario = {"labs": 4, "patients": 40, "markers": 4, "tau2": 2}
    summary = run(
        Study(scenario, "logistic", metrics="accuracy", evaluation=evaluation), 25
    ).summary
    value = summary.set_index("metric")["estimate"]
    assert value["apparent_accuracy_bias"] > value["internal_accuracy_bias"] > 0.08
    assert value["apparent_accuracy_bias"] > value["bootstrap_accuracy_bias"] > 0.08
    assert abs(value["external_accuracy_bias"]) < 0.05
    assert value["internal_accuracy_coverage"] < 0.4 < 0.8 < value["external_accuracy_coverage"]
    reported = value["accuracy"] + value["internal_accuracy_bias"]
    assert value["internal_accuracy_reported"] == pytest.approx(reported)
    assert value["internal_accuracy_rmse"] > value["internal_accuracy_bias"]


def two_groups(rng, gap):
    def sample(size):
        outcome = np.arange(size) % 2
        markers = rng.normal(size=(size, 2)) + np.outer(outcome, [gap, 0])
        markers[0, 1] = np.nan
        return markers, outcome

    return sample(200), (*sample(400), np.repeat(["north", "south"], 200))


def test_a_generating_function_makes_the_data():
    study = Study({"gap": [0, 2]}, "logistic", generate=two_groups, metrics="accuracy")
    summary = labshift.simulate(study, replications=20, jobs=1).summary
    assert summary["estimate"].tolist() == pytest.approx([0.5, 0.841], abs=0.02)


def test_a_generating_function_of_the_wrong_shape_is_explained():
    with pytest.raises(InputError, match=r"\(training, validation\)"):
        labshift.simulate(Study(generate=lambda rng: (np.zeros((9, 2)), np.zeros(9))))
    with pytest.raises(InputError, match="gap"):
        Study({"gaps": 1}, generate=two_groups)


def defined(source, name):
    space = {"__name__": "__main__", "LogisticRegression": LogisticRegression}
    exec(source, space)
    return space[name]


@pytest.mark.parametrize(
    "source",
    [
        "def f(rng): return {}",
        "SIZE = {}\ndef f(rng): return SIZE",
        "def helper(): return {}\ndef f(rng): return [helper() for _ in 'ab']",
        "def outer(k):\n  return lambda rng: k\nf = outer({})",
        "def f(rng, k={}): return k",
    ],
)
def test_editing_a_generating_function_makes_another_study(source):
    first, again, edited = (Study(generate=defined(source.format(k), "f")) for k in (1, 1, 2))
    assert first.identity() == again.identity() != edited.identity()


def test_editing_an_estimator_makes_another_study():
    source = "class M(LogisticRegression):\n  def fit(self, X, y): return super().fit(X * {}, y)"
    first, again, edited = (Study(models=defined(source.format(k), "M")()) for k in (1, 1, 2))
    before = first.identity()
    run(first, 1)
    assert before == first.identity() == again.identity() != edited.identity()
    assert Study(models=Lasso(cv=5)).identity() != Study(models=Lasso()).identity()


def test_titles_and_counts_are_no_part_of_a_study():
    assert Study({"mu": 1}, title="a", replications=5).identity() == Study({"mu": 1.0}).identity()
    assert Study().identity() != read_study("lindblad2017").identity()
