"""Nothing that is written holds a rare label, or a patient's value from an option."""

import json
import zipfile

import numpy as np
import pandas as pd
import pytest
from intake.forms import codes, read

import labshift
from labshift import InputError
from labshift.core.names import RARE
from labshift.intake.read import Wanted
from labshift.intake.roles.rare import merged
from labshift.preprocessing.terms.parser import parse_term

QUIET = {"quiet": True, "jobs": 1}
READ = {"outcome": "disease", "site": "lab"}
FORMULA = """version = 1
name = "f"
link = "logit"
intercept = -1
[terms]
"age" = 0.01
"origin == 'town'" = 0.5
"""


@pytest.fixture
def ward(labs):
    """Every private value holds `zq`."""
    table = labs[["lab", "disease", "age", "marker_01"]][::2].reset_index(drop=True)
    rng = np.random.default_rng(1)
    table["origin"] = rng.choice(["town", "country"], len(table))
    cases = np.flatnonzero(table.disease == 1)[::10][:12]
    table.loc[cases, "origin"] = [f"zq isle {'abcd'[k % 4]}" for k in range(12)]
    table["comment"] = ""
    table.loc[[3, 40], "comment"] = "call zq one", "record zq 4471"
    table["name"] = [f"zq {k:03x}x" for k in range(len(table))]
    return table


def written(folder):
    texts = []
    for path in (path for path in folder.rglob("*") if path.is_file()):
        if path.suffix == ".docx":
            with zipfile.ZipFile(path) as file:
                texts.append(file.read("word/document.xml").decode())
        elif path.name != "predictions.csv":  # the lab's own list, with its IDs
            texts.append(path.read_text("utf-8"))
    assert len(texts) > 1
    return "\n".join(texts)


def assert_private(folder):
    text = written(folder)
    assert "zq " not in text, text[text.index("zq ") - 200 :][:400]


def test_rare_labels_are_merged_and_an_emptied_column_is_left_out(ward):
    intake = read(ward)
    assert intake.cohort.levels == {"origin": ("country", "town", RARE)}
    assert list(intake.cohort.markers[:, -1] == 2) == list(ward.origin.str.startswith("zq"))
    assert "comment (no two labels that 5 patients have)" in " ".join(intake.account)
    assert read(ward, markers="age,comment").cohort.levels == {"comment": ()}


def test_patients_are_counted_and_not_rows(ward):
    visits = pd.concat([ward] * 5)
    assert read(visits, patient="name").cohort.levels == {"origin": ("country", "town", RARE)}


@pytest.mark.parametrize("seed", range(20))
def test_every_category_that_is_left_has_five_patients(seed):
    rng = np.random.default_rng(seed)
    values = rng.geometric(rng.uniform(0.2, 0.8), 60) - 2.0
    values[values < 0] = np.nan
    labels, patient = [f"l{k}" for k in range(40)], rng.integers(0, 30, 60)
    after, names = merged(values, labels, patient)
    assert all(len(set(patient[after == code])) >= 5 for code in range(len(names)))
    for code, label in enumerate(labels):
        if len(set(patient[values == code])) >= 5:
            assert list(after == names.index(label)) == list(values == code)


@pytest.mark.parametrize(
    ("command", "options"),
    [
        ("check", {}),
        ("fit", {"model": "logistic", "export": "docx,md"}),
        ("validate", {"models": "logistic", "by": "origin", "export": "csv"}),
        ("forecast", {"models": "logistic", "markers": "age,marker_01,origin"}),
        ("summarise", {"score": "age", "cutoff": 60, "by": "origin", "site": None}),
        ("validate", {"score": "age", "by": "name in ('zq 005x', 'zq 006x') or age > 60"}),
    ],
)
def test_no_file_of_a_run_holds_a_private_value(ward, write, tmp_path, command, options):
    path = write("Kept by zq two\n" + ward.to_csv(index=False))
    typed = {"where": "name != 'zq 001x' and age > 20", "missing": "comment=call zq one,-9"}
    out = tmp_path / "out"
    result = getattr(labshift, command)(path, out=out, **READ | options, **typed, **QUIET)
    assert_private(out)
    settings = json.loads((out / "run.json").read_text("utf-8"))["settings"]
    assert settings["where"] == "name != '…' and age > 20"
    assert settings["missing"] == "comment=…,*=-9"
    if command == "check":
        assert "zq 001x" in result.document.brief.command(folders=True)


def test_runs_that_differ_in_a_withheld_value_are_told_apart(ward):
    runs = (labshift.check(ward, where=f"name != 'zq 00{k}x'", **READ, **QUIET) for k in (1, 2, 1))
    first, second, again = (run.record["identity"] for run in runs)
    assert first == again != second


@pytest.mark.parametrize(
    ("where", "shown"),
    [
        ("lab != 'north' and age >= 50", None),
        ("origin in ('town', 'zq isle a')", "origin in ('town', '…')"),
        ("who not in (700301, 700602) and age > 1", "who not in ('…', '…') and age > 1"),
        ("700301 != who", "'…' != who"),
        ("mrn > 700301", "mrn > '…'"),
        ("seen != '2021-01-05'", "seen != '…'"),
        ("disease == 1 or chol != 0", None),
    ],
)
def test_only_what_points_to_a_patient_is_withheld(ward, where, shown):
    number = 700000 + 301 * np.arange(len(ward))
    seen = pd.date_range("2021-01-01", periods=len(ward)).astype(str)
    table = ward.assign(who=number, mrn=number, seen=seen, chol=ward.marker_01 * (ward.age > 50))
    published = read(table, where=where, markers="age").published
    assert published.where == (shown or where)
    assert parse_term(published.where).is_condition


def test_a_patient_with_many_rows_is_withheld_too(ward):
    visits = pd.concat([ward[::15].rename(columns={"name": "who"})] * 6)
    intake = read(visits, where="who != 'zq 000x'", patient="who", markers="age")
    assert intake.published.where == "who != '…'"


def test_a_code_is_kept_for_new_tables_only_if_five_patients_have_it(ward):
    table = ward.astype({"age": str})
    table.loc[:7, "age"] = [*["refused"] * 5, "ask zq four", "zqfive", "-"]
    intake = read(table, missing="refused,name=zq 001x,age=ask zq four,record zq 4471,zqfive,-")
    assert intake.published.missing == {"*": ["refused", "-"]}


def test_subgroups_are_merged(ward):
    assert read(ward, wanted=Wanted(by="origin")).subgroups.names == ("country", "town", RARE)


def test_terms_cannot_name_a_rare_label(ward):
    with pytest.raises(InputError, match="too few patients"):
        labshift.fit(ward, terms="origin in ('town', 'zq isle a')", **READ, **QUIET)


def test_a_new_labs_labels_get_the_risk_of_the_merged_ones(ward, tmp_path):
    options = {"markers": "age,origin", **READ, **QUIET}
    model = labshift.fit(ward, model="ridge", **options)
    by_hand = ward.assign(origin=ward.origin.mask(ward.origin.str.startswith("zq"), "zz"))
    expected = labshift.predict(labshift.fit(by_hand, model="ridge", **options), by_hand, **QUIET)
    new = ward.replace({"zq isle a": "zq other", "zq isle b": "abroad", "zq isle c": "abroad"})
    for table in ward, new, new[new.origin == "zq other"][:1]:
        found = labshift.predict(model, table, out=tmp_path / "p", overwrite=True, **QUIET)
        risks = expected.predictions.risk[table.index]
        np.testing.assert_allclose(found.predictions.risk, risks, rtol=1e-6)
        assert "unseen_category" in codes(found)
        assert_private(tmp_path / "p")
    moved = labshift.recalibrate(
        model, new, where="name != 'zq 001x'", out=tmp_path / "r", **READ, **QUIET
    )
    assert_private(tmp_path / "r")
    assert abs(moved.model.recalibrations[0].intercept) < 0.05


def test_a_separate_table_is_scored_as_if_merged_by_hand(ward, tmp_path):
    by_hand = ward.assign(origin=ward.origin.mask(ward.origin.str.startswith("zq"), "zz"))
    options = {"models": "ridge", "markers": "marker_01,origin", "outcome": "disease", **QUIET}
    found, expected = (
        labshift.validate(table[:200], external=table[200:], out=tmp_path / name, **options)
        for name, table in {"found": ward, "expected": by_hand}.items()
    )
    assert ward.origin[200:].str.startswith("zq").any()
    np.testing.assert_allclose(found.summary.estimate, expected.summary.estimate, rtol=1e-6)
    assert_private(tmp_path / "found")


def test_another_coding_is_still_refused_beside_a_merged_category(ward):
    ward = ward.assign(origin=ward.origin.mask((ward.age > 62) & (ward.disease == 1), "town"))
    model = labshift.fit(ward, model="logistic", markers="age,origin", **READ, **QUIET)
    assert RARE in model.model.levels["origin"]
    with pytest.raises(InputError, match="'origin' holds"):
        labshift.predict(model, ward.assign(origin=ward.origin.str[0]), **QUIET)


def test_a_formula_reports_no_rare_label(ward, write, tmp_path):
    formula = write(FORMULA, "f.toml")
    risks = labshift.predict(formula, ward, out=tmp_path / "p", **QUIET).predictions.risk
    odds = np.exp(-1 + 0.01 * ward.age + 0.5 * (ward.origin == "town"))
    np.testing.assert_allclose(risks, odds / (1 + odds))
    assert_private(tmp_path / "p")


def test_a_remark_in_the_outcome_is_not_kept(ward):
    table = ward.assign(disease=ward.disease.map({0: "well", 1: "ill"}))
    table.loc[5, "disease"] = "zq three withdrew"
    intake = read(table, positive="ill")
    assert intake.cohort.labels == (f"well or {RARE}", "ill")
    assert "zq" not in " ".join([*intake.account, *map(str, intake.findings)])
