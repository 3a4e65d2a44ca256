"""Replicates without an ID, training rows on a new scale, and measurements that repeat."""

import numpy as np
import pandas as pd
import pytest
from intake.forms import read
from intake.people import pairs_kept, replicates, visits
from scipy.stats import rankdata

import labshift
from labshift import InputError
from labshift.commands.predictors import read_for_models
from labshift.commands.validate.options import ValidateOptions
from labshift.estimators import folds
from labshift.intake.roles import copies as search

QUIET = {"outcome": "disease", "jobs": 1, "quiet": True}


@pytest.mark.parametrize(
    "design",
    [
        {},
        {"each": 2},
        {"patients": 20, "each": 12},
        {"patients": 12, "each": 30},
        {"patients": 100, "each": [2] * 3 + [1] * 97},
        {"each": [1, 1, 2, 3, 6] * 12},
        {"noise": 1},
        {"markers": 10, "noise": 0.1},
        {"markers": 25},
        *({"spoil": spoil} for spoil in ("dilution", "plate", "site", "gaps", "counts")),
    ],
    ids=lambda design: str(design)[:40],
)
def test_replicates_are_grouped(design):
    table, who = replicates(**design)
    intake = read(table)
    assert pairs_kept(intake.cohort.patient, who) > 0.98
    assert len(set(intake.cohort.patient)) > 0.8 * len(set(who))
    assert intake.cohort.inferred
    assert "have near copies" in " ".join(intake.account)


def test_replicates_within_visits_are_one_group():
    table = visits(each=2, markers=100, alike=0.8)
    twice = pd.concat([table, table.assign(x0=table.x0 + 0.01)])
    assert pairs_kept(read(twice.drop(columns="who")).cohort.patient, twice.who.to_numpy()) == 1


def test_exact_copies_in_a_narrow_table():
    table, who = replicates(markers=3, noise=0)
    assert (read(table).cohort.patient == pd.factorize(who)[0]).all()


def test_a_named_patient_column_is_final():
    table, _ = replicates()
    cohort = read(table.assign(who=table.index), patient="who").cohort
    assert (cohort.patient_count, cohort.inferred) == (180, False)


@pytest.mark.parametrize("seed", range(12))
def test_strangers_on_plates_are_not_grouped(seed):
    rng = np.random.default_rng(seed)
    size, width = rng.integers(30, 300), rng.choice([10, 40, 300])
    values = rng.normal(size=(size, width)) + rng.normal(size=(size, 2)) @ rng.random((2, width))
    values += rng.normal(0, 0.5, (size, width))[np.arange(size) // 24]
    values[rng.random(values.shape) < 0.1] = np.nan
    table = pd.DataFrame(values).add_prefix("x").assign(disease=np.arange(size) % 2)
    assert read(table, site=None).cohort.patient is None


def test_ranks_are_scipys():
    values = np.random.default_rng(0).poisson(3, (50, 6)).astype(float)
    values[::7, :3] = np.nan
    expected = (rankdata(values, axis=0, nan_policy="omit") - 0.5) / np.isfinite(values).sum(axis=0)
    found = search.profiles_of(values, np.zeros(50, int), least=0)
    np.testing.assert_allclose(found, np.nan_to_num(expected - 0.5), atol=1e-6)


def test_a_long_table_is_searched_in_small_blocks(monkeypatch):
    sizes, links = [], search._links
    monkeypatch.setattr(search, "_links", lambda rows: sizes.append(len(rows)) or links(rows))
    table, who = replicates(patients=4000, each=2, markers=30, noise=0.2)
    group = pd.Series(read(table).cohort.patient)
    assert (group.groupby(who).nunique() == 1).mean() > 0.97
    assert max(sizes) <= 1000


def test_noise_in_triplicate_does_not_validate():
    table, _ = replicates()
    options = QUIET | {"models": "ridge", "folds": 5}
    found = labshift.validate(table.drop(columns="lab"), **options)
    parted = labshift.validate(
        table.drop(columns="lab").assign(q=table.index), patient="q", **options
    )
    honest, leaky = (
        result.summary.query("scheme == 'internal' and metric == 'auc'").estimate.item()
        for result in (found, parted)
    )
    assert (honest < 0.7, leaky > 0.9) == (True, True)


COMMANDS = {
    "validate": {"models": "lasso", "folds": 3, "bootstrap": 20},
    "forecast": {"models": "lasso"},
    "fit": {"model": "lasso"},
    "benefit": {"treatment": "arm"},
}


def test_a_pilot_a_new_lab_and_a_site_summary_count_no_patients(tmp_path):
    first, second = (replicates(seed, 71, 2, 12, noise=0.05)[0] for seed in (0, 1))
    for table in first, second:
        table["x0"] += 2 * table.disease
    labshift.fit(first, model="logistic", site="lab", out=tmp_path / "fit", **QUIET)
    saved, new = tmp_path / "fit" / "model.json", {"outcome": "disease", "quiet": True}
    labshift.recalibrate(saved, second, out=tmp_path / "new", **new)
    labshift.summarise(second, models=saved, name="Basel", out=tmp_path / "site", **new)
    design = {"model": "logistic", "labs": [3], "patients": [40], "replications": 10}
    labshift.plan(first, site="lab", out=tmp_path / "plan", **QUIET, **design)
    for folder in "new", "site", "plan":
        report = (tmp_path / folder / "report.html").read_text(encoding="utf-8")
        assert "142 rows have near copies" in report
        assert "71 patients" not in report
    (summary,) = set((tmp_path / "site").glob("*.json")) - {tmp_path / "site" / "run.json"}
    assert '"inferred": true' in summary.read_text()


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_keeps_groups_whole_and_counts_no_patients(command, monkeypatch, tmp_path):
    table, who = replicates(patients=71, each=2, markers=12, noise=0.05)
    table["x0"] += 2 * table.disease
    if command == "benefit":
        table["arm"] = who // 2 % 2
    placed, place = [], folds._place_groups
    monkeypatch.setattr(folds, "_place_groups", lambda *a: placed.append(a) or place(*a))
    monkeypatch.setattr(folds, "deal", lambda *_: pytest.fail("rows were dealt one by one"))
    getattr(labshift, command)(table, site="lab", out=tmp_path / "o", **QUIET, **COMMANDS[command])
    assert placed
    report = (tmp_path / "o" / "report.html").read_text(encoding="utf-8")
    assert "142 rows have near copies" in report
    for count in "71 patients", "142 patients", ">Patients<", "clustered by patient":
        assert count not in report


def external(first, second):
    options = ValidateOptions(outcome="disease", site="lab", models="lasso", external=second)
    return read_for_models(first, options).intakes[-1]


RESCALED = {
    "standardised": lambda x: (x - x.mean()) / x.std(),
    "logged": np.log,
    "ranked": lambda x: x.rank(),
    "ranked within rows": lambda x: x.rank(axis=1),
    "as shares": lambda x: x.div(x.sum(axis=1), axis=0),
    "measured again": lambda x: 2 * x * np.random.default_rng(0).lognormal(0, 0.2, x.shape),
}


@pytest.mark.parametrize("how", RESCALED)
@pytest.mark.parametrize(("copied", "each"), [(80, 1), (12, 1), (30, 3)])
def test_training_rows_on_a_new_scale_are_refused(how, copied, each):
    table, who = replicates(patients=160, each=each, markers=60, spoil="dilution")

    def anew(rows):
        return RESCALED[how](rows.filter(like="x")).assign(disease=rows.disease, lab="new")

    with pytest.raises(InputError, match="in the training data too"):
        external(table[who < 100], anew(table[who >= 100 - copied]))
    assert len(external(table[who < 100], anew(table[who >= 100])).cohort) == 60 * each


def test_a_narrow_table_standardised_anew_is_refused():
    table = visits(each=1, patients=300, markers=6, sites=1).drop(columns="who")
    part = table[:150].filter(like="x")
    with pytest.raises(InputError, match="but for their scale"):
        external(table, RESCALED["standardised"](part).assign(disease=table.disease, lab="new"))


def test_an_id_that_was_only_found_makes_no_patients_of_an_external_table():
    first, second = visits(seed=1), visits(seed=2)
    intake = external(first, second.assign(who=second.who + 500, lab="new"))
    assert (len(set(intake.cohort.patient)), intake.cohort.patient_count) == (60, None)


@pytest.mark.parametrize("form", ["{:.0f}", "{:.1f}", "{:.2e}", "{:.0f} pg/mL"])
@pytest.mark.parametrize("floor", [False, True])
def test_a_concentration_with_ties_is_no_id(form, floor):
    """Rounded low values tie, and only in controls, whose markers are alike too."""
    rng = np.random.default_rng(0)
    disease = np.arange(197) % 2
    level = np.exp(3 + 4 * disease + rng.normal(0, 1, 197)).round()
    level = level.clip(12) if floor else level
    ids = pd.Index([f"S{n}" for n in range(197)], name="sample")
    matrix = pd.DataFrame(rng.normal(size=(197, 30)) + np.log(level)[:, None], ids).add_prefix("x")
    sheet = pd.DataFrame({"sample": ids, "disease": disease, "q": map(form.format, level)})
    assert read(matrix, sample_sheet=sheet, site=None).cohort.patient is None


@pytest.mark.parametrize("digits", [0, 1])
def test_a_measurement_that_recurs_in_a_patients_rows_stays_a_marker(digits):
    table = visits()
    weight = np.random.default_rng(0).lognormal(7, 1, 60).round(digits)
    intake = read(table.assign(q=weight[table.pop("who")]))
    assert ("q" in intake.cohort.names, intake.patient_column) == (True, None)
