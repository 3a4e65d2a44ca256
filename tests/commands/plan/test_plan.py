import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_up import answer, claimed
from scipy.special import expit, ndtr
from sklearn.covariance import ledoit_wolf

import labshift
from labshift import InputError, Study
from labshift.commands.plan.command import design_grid
from labshift.commands.plan.options import PlanOptions
from labshift.core.target import Target
from labshift.engine import workers
from labshift.evaluation.planning import riley
from labshift.evaluation.risks import Procedure, leave_one_site_out
from labshift.metrics.catalogue import exact_values
from labshift.models import Lasso
from labshift.outcomes.binary.outcome import binary_cohort
from labshift.outcomes.binary.planning import Prevalence, r2_from_auc
from labshift.populations.pilot import PilotLabs
from labshift.simulation.planning import development
from labshift.simulation.planning.development import judge
from labshift.simulation.planning.pilot import _correlation, fit_pilot
from labshift.simulation.planning.world import World
from labshift.simulation.runner import Extent, Runner
from labshift.training.recipe import Recipe

QUICK = {"labs": [3], "patients": [40], "replications": 10, "jobs": 1, "quiet": True}
STUDY = Study({"markers": 3, "tau2": 0.5}, "logistic")


def plan(source, **options):
    return labshift.plan(source, **QUICK | options)


def estimate(result, metric):
    return result.plan.query("metric == @metric")["estimate"].to_numpy()


def pilot(markers=3, labs=4, size=60, mu=0.7):
    rng = np.random.default_rng(3)
    lab, y = np.arange(labs).repeat(size), np.tile([0, 1], labs * size // 2)
    values = rng.normal(size=(len(y), markers)) + rng.normal(0, 0.5, (labs, markers))[lab]
    values[:, 0] += mu * (2 * y - 1)
    return pd.DataFrame(values).add_prefix("x").assign(y=y, lab=lab)


def test_riley_gives_the_values_of_pmsampsize():
    assert riley(0.288, 24, Prevalence(0.174)) == (623, 662, 221)


def test_r2_from_auc_matches_a_large_sample():
    rng = np.random.default_rng(0)
    y = rng.random(400_000) < 0.2
    risk = expit(np.log(0.25) + 1.5 * (rng.normal(size=len(y)) + 1.5 * y - 0.75))
    gain = np.log(np.where(y, risk / 0.2, (1 - risk) / 0.8)).mean()
    assert r2_from_auc(ndtr(1.5 / 2**0.5), 0.2) == pytest.approx(1 - np.exp(-2 * gain), abs=0.003)


@given(st.floats(0.52, 0.99), st.floats(0.01, 0.99), st.integers(1, 20_000))
def test_a_stronger_signal_needs_no_more_patients(auc, prevalence, parameters):
    weak, strong = r2_from_auc(auc, prevalence), r2_from_auc(auc + 0.005, prevalence)
    cases = Prevalence(prevalence)
    assert 0 < weak < strong < cases.largest_r2
    assert riley(strong, parameters, cases)[0] <= riley(weak, parameters, cases)[0]


def test_a_large_design_nears_the_known_limits():
    result = plan(STUDY, labs=[12], patients=[20, 300])
    assert estimate(result, "auc")[1] == pytest.approx(ndtr(2**0.5), abs=0.004)
    assert estimate(result, "accuracy")[1] == pytest.approx(ndtr(1 / 1.5**0.5), abs=0.008)
    small, large = estimate(result, "auc_width")
    assert large < small / 2.5


def judged(means, others=(), replications=100, **costs):
    rows = [(*design, "auc", mean, 0.005, replications) for design, mean in means.items()]
    table = pd.DataFrame(
        rows, columns=["labs", "patients", "metric", "estimate", "mcse", "replications"]
    )
    labs, patients = (tuple(sorted(set(sizes))) for sizes in zip(*means, strict=True))
    targets = (Target("auc", ">=", 0.8), *others)
    return judge(
        table, design_grid(PlanOptions(labs=labs, patients=patients, target=targets, **costs))
    )


def test_a_design_must_clear_monte_carlo_error_and_selection():
    assert judged({(3, 50): 0.81})["status"].tolist() == ["meets"]
    grid = {(3, 50): 0.7, (3, 400): 0.82, (10, 50): 0.81, (10, 400): 0.83}
    assert judged(grid)["status"].tolist() == ["misses", "too close to call", "meets", "meets"]
    assert judged(grid, cost_per_lab=500)["cost"].tolist() == [1650, 2700, 5500, 9000]
    assert judged({(3, 50): 0.9}, replications=80)["status"].tolist() == ["misses"]
    assert judged({(3, 50): 0.9}, [Target("auc", "<=", 0.85)])["status"].tolist() == ["misses"]


def test_the_verdict_names_a_design_or_says_that_none_will_do():
    assert claimed(plan(STUDY, labs=[1, 3], target="auc>=0.8"), "design_chosen", design=(1, 40))
    assert claimed(plan(STUDY, labs=[1, 3], target="auc_width<=0.9"), "design_chosen", total=120)
    assert answer(plan(STUDY, target="accuracy>=0.85")) == "no_design"


@pytest.mark.parametrize("shape", [(60, 5), (15, 40)])
def test_the_correlation_is_ledoit_and_wolfs(shape):
    rng = np.random.default_rng(0)
    noise = rng.normal(size=shape) + rng.normal(size=(shape[0], 1))
    factors, own = _correlation(noise)
    expected = ledoit_wolf(noise / noise.std(axis=0))[0]
    assert factors.T @ factors + own * np.eye(shape[1]) == pytest.approx(expected)


def test_a_pilot_of_its_own_size_gives_its_validated_auc_not_its_apparent_one():
    data, options = pilot(markers=30, size=40), {"outcome": "y", "site": "lab"}
    summary = labshift.validate(data, models="logistic", jobs=1, quiet=True, **options).summary
    auc = summary.query("metric == 'auc'").set_index("scheme")["estimate"]
    planned = estimate(plan(data, model="logistic", replications=20, **options), "auc")[0]
    assert auc["apparent"] > auc["external"] + 0.08
    assert planned == pytest.approx(auc["external"], abs=0.035)


def shared_factor(rng, y, lab):
    return y, rng.normal(size=(len(y), 6)) + 0.6 * y[:, None] + np.linspace(-0.8, 0.8, 4)[lab, None]


def skewed_and_rare(rng, y, lab):
    y = y * (rng.random(len(y)) < 0.3)
    return y, np.exp(rng.normal(size=(len(y), 3)) + 0.7 * y[:, None])


def case_mix(rng, y, lab):
    values = rng.normal(size=(len(y), 3)) + np.linspace(-1, 1, 4)[lab, None]
    return 1 * (rng.random(len(y)) < expit(0.6 * values.sum(axis=1))), values


@pytest.mark.parametrize("kind", [shared_factor, skewed_and_rare, case_mix])
def test_a_pilot_of_its_own_size_gives_its_validated_accuracy(kind):
    lab = np.arange(4).repeat(300)
    y, values = kind(np.random.default_rng(1), np.arange(1200) % 2, lab)
    cohort, recipe = binary_cohort(values, y, lab), Recipe("lasso", Lasso())
    risks = leave_one_site_out(recipe, cohort, Procedure(0, threshold=None))
    validated = np.mean([(site.called == site.case).mean() for site in risks.by_site().values()])
    grid = design_grid(PlanOptions())
    world = World.of_pilot(fit_pilot(recipe, cohort, grid, workers.Workers()).world)
    studies = world.factorial(recipe, [3], [300], ["accuracy"])
    planned = Runner(studies, 0, workers.Workers()).run(Extent(30)).summary["estimate"].item()
    assert planned == pytest.approx(validated, abs=0.025)


@pytest.mark.parametrize("centred", [False, True])
def test_a_pilots_labs_are_scored_exactly_as_they_are_drawn(centred):
    effects = {"signal_sd": 0.2, "prevalence_sd": 1, "shared_sd": 0.7, "case_mix": 0.8}
    shape = np.array([0.6, 0.8]), np.zeros((1, 2)), 1.0, np.array([0.5, 0.1])
    labs = PilotLabs(("a", "b"), 2, *shape, 0.3, 1.5, **effects, centred=centred, labs=2)
    rng, rule = np.random.default_rng(0), (np.array([1.0, 0.2]), -0.2)
    exact = exact_values(labs.scores(rule, 20_000, rng), ["accuracy"])["accuracy"]
    drawn = labs.draw_new(20_000, 10, rng)
    right = (drawn.markers @ rule[0] + rule[1] > 0) == drawn.outcome.event
    assert exact.mean() == pytest.approx(right.mean(), abs=0.005)


def test_a_pilot_of_one_site_with_categories_and_gaps(tmp_path):
    data = pilot(labs=1, size=200).drop(columns="lab")
    data["grade"] = pd.cut(data["x0"], 3, labels=["low", "mid", "high"]).astype(str)
    data.loc[::5, "x0"] = np.nan
    options = {"outcome": "y", "model": "logistic", "clinical": "grade"}
    result = plan(data, out=tmp_path, **options)
    assert claimed(result, "shift_assumed", tau2=0.5)
    assert result.riley["parameters"].tolist() == [5] * 3
    assert estimate(plan(data, tau2=8, **options), "accuracy") < estimate(result, "accuracy") - 0.02


def test_a_pilot_without_signal_is_refused():
    data = pilot(mu=0).assign(x0=lambda d: d.index // 2 % 7, x1=1.0, x2=2.0)
    with pytest.raises(InputError, match="no signal"):
        plan(data, outcome="y", site="lab")


def test_processes_and_the_rest_of_the_grid_change_nothing(monkeypatch):
    started, in_processes = [], workers._in_processes
    alone = plan(STUDY).plan
    monkeypatch.setattr(development, "suits_processes", lambda *_: True)
    monkeypatch.setattr(workers, "_in_processes", lambda *a: started.append(a) or in_processes(*a))
    among = plan(STUDY, labs="5,3", jobs=2).plan
    assert started
    pd.testing.assert_frame_equal(among[among["labs"] == 3], alone)


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (STUDY, {"labs": "3,x"}, "--labs"),
        (STUDY, {"patients": "1,000"}, "--patients"),
        (STUDY, {"target": "auc_width>=0.1"}, "largest value"),
        (STUDY, {"cost_per_lab": -1}, "--cost-per-lab"),
        (STUDY, {"outcome": "y"}, "--outcome cannot apply"),
        (STUDY, {"model": "lasso,ridge"}, "one model"),
        (STUDY, {"labs": 200, "patients": 100_000}, "limit"),
        ("lindblad2017", {}, "varies mu and tau2"),
    ],
)
def test_bad_input_is_named(source, options, message):
    with pytest.raises(InputError, match=message):
        plan(source, **options)


def test_the_command_reads_a_study_file(cli, tmp_path):
    (tmp_path / "s.toml").write_text("[scenario]\nmarkers = 24\nprevalence = 0.174\n")
    words = ["--labs", 3, "--patients", "50,60", "--replications", 10, "--jobs", 1]
    status, out, _ = cli("plan", "s.toml", *words, "--r2", 0.288, "--out", "o")
    assert status == 0
    assert "662 patients" in out
    columns = list(pd.read_csv(tmp_path / "o" / "plan.csv"))
    assert columns[:5] == ["labs", "patients", "metric", "estimate", "mcse"]


@pytest.mark.parametrize("rank", [1, 4])
def test_a_pilots_noise_has_the_covariance_that_its_scores_assume(rank):
    rng = np.random.default_rng(rank)
    factors, patients = rng.normal(size=(rank, 5)) / 2, {"patients": 100_000}
    labs = PilotLabs(tuple("abcde"), 5, np.ones(5), factors, 0.3, np.zeros(5), 0.5, **patients)
    expected = [labs.covariance_with(weights) for weights in np.eye(5)]
    assert np.cov(labs.draw(rng).markers.T) == pytest.approx(np.array(expected), abs=0.03)
