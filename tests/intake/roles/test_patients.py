"""Rows that share a patient, and columns that name one."""

import numpy as np
import pandas as pd
import pytest
from intake.forms import codes, read
from intake.people import lookalikes, visits
from sklearn.neighbors import KNeighborsClassifier

import labshift
from labshift import InputError

QUIET = {"outcome": "y", "jobs": 1, "quiet": True}


def grouped_by(intake, truth):
    patient = intake.cohort.patient
    return patient is not None and (pd.factorize(patient)[0] == pd.factorize(truth)[0]).all()


def test_noise_with_repeated_donors_does_not_validate(other):
    path, options = (
        other / "repeated_donors.csv",
        QUIET | {"models": KNeighborsClassifier(3), "folds": 5},
    )
    found, told = (
        labshift.validate(path, **options, **more) for more in ({}, {"patient": "donor"})
    )
    pd.testing.assert_frame_equal(found.summary, told.summary)
    parted = labshift.validate(
        pd.read_csv(path).assign(donor=range(180)), patient="donor", **options
    )
    honest, leaky = (
        result.summary.query("scheme == 'internal' and metric == 'auc'").estimate.item()
        for result in (found, parted)
    )
    assert honest < 0.65
    assert leaky > 0.9
    verdict = labshift.check(path, outcome="y", quiet=True).verdict
    assert "60 patients" not in verdict
    assert "Rows with the same 'donor'" in verdict


FORMS = {
    "text": lambda who: "D" + who.astype(str),
    "count": lambda who: who + 1,
    "long number": lambda who: 10_000 + who * 7919 % 80_021,
    "short number": lambda who: who * 37 % 997,
    "letters": lambda who: who.map(lambda n: chr(97 + n // 26) + chr(97 + n % 26) + "son"),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    "design",
    [{}, {"each": 2}, {"alike": 0}, {"patients": 24, "each": 8}, {"each": [1, 1, 1, 1, 2, 5] * 10}],
    ids=str,
)
def test_any_form_of_id_is_found_and_is_no_marker(form, design):
    table = visits(**design)
    intake = read(table.assign(who=FORMS[form](table.who)).rename(columns={"who": "q"}))
    assert grouped_by(intake, table.who)
    assert "q" not in intake.cohort.names


@pytest.mark.parametrize("design", [{"steady": False}, {"patients": 12, "each": 40, "sites": 1}])
def test_changing_outcomes_and_long_series(design):
    table = visits(**design)
    assert grouped_by(read(table), table.who)


def test_cases_numbered_first():
    table = visits()
    table["who"] = pd.factorize(table.who + 1000 * table.disease, sort=True)[0]
    assert grouped_by(read(table), table.who)


def test_an_id_counts_wherever_it_is():
    table = visits().assign(sample=[f"S{n}" for n in range(180)])
    assert grouped_by(read(table, exclude="who"), table.who)
    assert grouped_by(read(table, markers="x0,x1,x2"), table.who)
    assert grouped_by(read(table.set_index("who")), table.who)
    sheet = table[["sample", "lab", "disease", "who"]].sample(frac=1, random_state=0)
    matrix = table.set_index("sample").filter(like="x").T
    assert grouped_by(read(matrix, markers_in_rows=True, sample_sheet=sheet), table.who)


def test_the_patient_wins_over_the_sample_and_the_age():
    table = visits(each=2)
    table.insert(0, "age", np.random.default_rng(0).integers(30, 80, 60)[table.who])
    table.insert(0, "tube", [f"T{n}" for n in range(120)])
    twice = pd.concat([table, table.assign(x0=table.x0 + 0.01)])
    intake = read(twice)
    assert grouped_by(intake, twice.who)
    assert "age" in intake.cohort.names


def test_copied_rows_share_a_fold_without_any_id():
    table = visits(each=1, patients=80).drop(columns="who")
    cohort = read(pd.concat([table, table])).cohort
    assert (cohort.patient[:80] == cohort.patient[80:]).all()
    assert len(cohort.names) == 10


@pytest.mark.parametrize("size", [120, 300, 1500])
def test_ages_wards_and_plates_are_no_patients(size):
    for seed in range(5):
        table = lookalikes(seed, size)
        for options in {}, {"site": None}, {"exclude": "age,ward,plate"}:
            assert read(table, **options).cohort.patient is None


@pytest.mark.parametrize("patient", [None, "who"])
@pytest.mark.parametrize("cases_first", [False, True])
def test_ids_that_restart_are_different_people(patient, cases_first):
    table = visits(patients=90)
    table = table.sort_values(["disease", "who"]) if cases_first else table
    restarted = table.groupby("lab").who.transform(lambda who: pd.factorize(who)[0])
    intake = read(table.assign(who=restarted), patient=patient)
    assert grouped_by(intake, table.who)
    assert any("different people" in line for line in intake.account)


def test_restarting_ids_of_single_rows_raise_nothing():
    table = visits(each=1, patients=120)
    intake = read(table.assign(patient_id=table.pop("who") // 3))
    assert (intake.cohort.patient, codes(intake)) == (None, [])


@pytest.mark.parametrize("patient", [None, "who"])
@pytest.mark.parametrize("design", [{}, {"alike": 0}, {"steady": False}], ids=str)
def test_patients_seen_at_every_site_stay_shared(patient, design):
    table = visits(sites=1, **design).assign(lab=["a", "b", "c"] * 60)
    assert grouped_by(read(table, patient=patient), table.who)


def test_a_few_transferred_patients_stay_shared():
    table = visits(each=1, patients=150)
    table.loc[:11, "who"] = table.who[100:112].to_numpy()
    assert grouped_by(read(table, patient="who"), table.who)


@pytest.mark.parametrize("header", ["name", "q"])
@pytest.mark.parametrize("patient", [None, "subject"])
def test_names_reach_no_file(other, tmp_path, header, patient):
    table = pd.read_csv(other / "names.csv").rename(columns={"name": header})
    labshift.fit(table, model="ridge", patient=patient, out=tmp_path / "fit", **QUIET)
    files = [path for path in (tmp_path / "fit").rglob("*") if path.is_file()]
    assert "model.json" in {path.name for path in files}
    for path in files:
        assert b"Surname" not in path.read_bytes()
        assert b'"P07"' not in path.read_bytes()


@pytest.mark.parametrize("option", ["markers", "categorical", "keep"])
def test_names_cannot_be_made_a_marker(other, option):
    table = pd.read_csv(other / "names.csv").rename(columns={"name": "q"})
    for rows, patient in (table, "subject"), (table, None), (table[::3], None):
        with pytest.raises(InputError, match=r"'q' (identifies patients|.*an identifier)"):
            read(rows, outcome="y", site=None, patient=patient, **{option: "q"})


def test_second_identifiers_are_no_markers_but_traits_are():
    table = visits(patients=10, each=6, sites=1)
    table = table.assign(q=FORMS["letters"](table.who), number=500 + table.who)
    table = table.assign(sex=np.where(table.who % 2, "F", "M"), q2=table.q.astype("category"))
    assert read(table, patient="who").cohort.names[10:] == ("sex",)


@pytest.mark.parametrize("form", ["P{0}_V{1}", "P{0:03}{2}", "T{1}-{0}", "TCGA-A2-A{0}T-0{1}A"])
def test_the_patient_is_found_inside_the_samples_id(form):
    def with_ids(table):
        ids = [form.format(row // 3, row % 3, "abc"[row % 3]) for row in table.index]
        return table.drop(columns="who").assign(sample=ids)

    table = visits()
    assert read(with_ids(table)).cohort.patient.tolist() == table.who.tolist()
    for seed in range(5):
        assert read(with_ids(lookalikes(seed).assign(who=0))).cohort.patient is None
