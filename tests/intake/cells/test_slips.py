"""Percentages in terms, names spelt in two ways, sites that would be lost, and rows of totals."""

import re
from zipfile import ZipFile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from intake.forms import assert_same, codes, read, xlsx
from scipy.special import expit

import labshift
from labshift import InputError
from labshift.core.names import marker_key

QUIET = {"quiet": True, "jobs": 1}
READ = {"outcome": "disease", "site": "lab"}


@pytest.fixture
def ef(labs):
    return np.random.default_rng(0).integers(20, 75, len(labs))


@pytest.fixture
def echo(labs, ef):
    return labs[["lab", "disease", "age"]].assign(ef=[f"{value}%" for value in ef])


@pytest.fixture
def formula(write):
    head = 'version = 1\nname = "f"\nlink = "logit"\nintercept = 1\n[terms]\n'
    return lambda term: write(f'{head}"{term}" = -0.04\n', "f.toml")


@pytest.mark.parametrize(
    "where",
    [
        "ef < 50",
        "30% < ef < 50",
        "ef in (45, 50)",
        "ef < 1",
        "ef - 5 > age",
        "ef < age",
        "ef < 0.1",
    ],
)
def test_a_condition_that_could_mean_either_is_refused(echo, where):
    with pytest.raises(InputError, match=r"--where: 'ef' holds percentages.*ef < 50%"):
        read(echo, where=where)


@pytest.mark.parametrize(
    "where", ["ef < 57%", "ef < 57 %", "ef / 1% < 56.5", "ef < 0.57", "ef <= 56%"]
)
def test_the_advice_on_a_condition_gives_the_rows_meant(echo, ef, where):
    assert list(read(echo, where=where).cohort.rows) == list(np.flatnonzero(ef < 57) + 1)


def test_percentages_that_a_spreadsheet_stored_as_fractions(echo, ef):
    with pytest.raises(InputError, match="If 50% is meant"):
        read(echo.assign(ef=ef / 100), where="ef < 50")
    assert len(read(echo.assign(ef=ef / 100), where="ef < 50%").cohort) == (ef < 50).sum()
    with pytest.raises(InputError, match="Leave the sign out"):
        read(echo.assign(ef=ef), where="ef > 50%")


@pytest.mark.parametrize(
    "options", [{"by": "ef < 50"}, {"terms": "min(ef, 50)"}, {"terms": "spline(ef, 30, 45, 60)"}]
)
def test_subgroups_and_terms_are_refused_too(echo, options):
    with pytest.raises(InputError, match="holds percentages"):
        labshift.validate(echo, models="logistic", **READ, **options, **QUIET)


def test_terms_with_the_sign_fit_what_plain_numbers_do(echo, ef):
    def risks(table, terms):
        model = labshift.fit(table, model="logistic", terms=terms, **READ, **QUIET)
        return labshift.predict(model, table, **QUIET).predictions.risk

    found = risks(echo, "spline(ef, 30%, 45%, 60%), min(ef, 50%), log(ef)")
    plain = risks(echo.assign(ef=ef), "spline(ef, 30, 45, 60), min(ef, 50), log(ef)")
    np.testing.assert_allclose(found, plain, atol=1e-5)


@pytest.mark.parametrize("term", ["ef", "log(ef)", "min(ef, 50%)", "min(ef, 50) / 1%", "ef < 40"])
def test_a_formula_must_say_which_scale_it_has(echo, formula, term):
    with pytest.raises(InputError, match="ef / 1% where 45 is meant"):
        labshift.predict(formula(term), echo, **QUIET)
    with pytest.raises(InputError, match="holds percentages"):
        labshift.validate(echo, models=str(formula(term)), **READ, **QUIET)


def test_the_advice_on_a_formula_gives_its_risks(echo, ef, formula):
    for term, values in {"ef / 1%": ef, "ef / 100%": ef / 100, "ef < 40%": ef < 40}.items():
        risks = labshift.predict(formula(term), echo, **QUIET).predictions.risk
        np.testing.assert_allclose(risks, expit(1 - 0.04 * values))
    with pytest.raises(InputError, match="Leave the sign out"):
        labshift.predict(formula("ef / 1%"), echo.assign(ef=ef), **QUIET)


@pytest.mark.parametrize("shown", ["0%", "#,##0.0 %", '0.00"%"'])
def test_a_workbook_says_which_fractions_are_percentages(echo, ef, formula, tmp_path, shown):
    path = tmp_path / "echo.xlsx"
    echo.assign(ef=ef / 100).to_excel(path, index=False, startrow=2, startcol=1)
    book = openpyxl.load_workbook(path)
    for cell in book.active["E"][3:]:
        cell.number_format = shown
    book.save(path)
    term = "ef"
    if '"' not in shown:  # a sign in quotes is mere text
        with pytest.raises(InputError, match="ef / 1% where 45 is meant"):
            labshift.predict(formula(term), path, **QUIET)
        term = "ef / 100%"
    risks = labshift.predict(formula(term), path, **QUIET).predictions.risk
    np.testing.assert_allclose(risks, expit(1 - 0.04 * ef / 100))


def test_an_open_document_says_so_too(echo, ef, formula, tmp_path):
    plain, path = tmp_path / "plain.ods", tmp_path / "echo.ods"
    echo.assign(ef=ef / 100)[:30].to_excel(plain, engine="odf", index=False)
    with ZipFile(plain) as old, ZipFile(path, "w") as new:
        for part in old.namelist():
            fractions = rb'value-type="float"(?= office:value="0\.)'
            new.writestr(part, re.sub(fractions, b'value-type="percentage"', old.read(part)))
    with pytest.raises(InputError, match="'ef' holds percentages"):
        labshift.predict(formula("ef"), path, **QUIET)


SPELLINGS = {
    "age": "AGE",
    "marker_01": "marker 01",
    "marker_02": "Marker2",
    "marker_03": "marker.03",
}


@pytest.fixture
def few(labs):
    return labs[["lab", "disease", *SPELLINGS]]


@pytest.fixture
def folder(few, write, tmp_path):
    (tmp_path / "sites").mkdir()
    for lab, rows in few.groupby("lab"):
        write(rows.drop(columns="lab"), f"sites/{lab}.csv")
    return tmp_path / "sites"


def long_form(table):
    return table.reset_index(names="sample").melt(["sample", "lab", "disease"], var_name="assay")


@pytest.mark.parametrize("names", [("CD4+", "CD4-"), ("mz 100.5", "mz 100.05"), ("x1_1", "x11")])
def test_names_that_differ_in_a_sign_or_a_number_are_two(names):
    assert marker_key(names[0]) != marker_key(names[1])


@pytest.mark.parametrize("odd", ["north", "west"])
def test_a_marker_spelt_otherwise_at_one_site_is_one_marker(few, odd):
    parts = [
        rows.rename(columns=SPELLINGS) if lab == odd else rows
        for lab, rows in few.groupby("lab", sort=False)
    ]
    long = {"long": "assay,value", "sample_id": "sample"}
    longs = [long_form(part) for part in parts]
    for intake in read(parts), read(pd.concat(longs), **long), read(longs, **long):
        assert_same(intake.cohort, read(few).cohort)
        assert "'marker 01' as 'marker_01'" in " ".join(intake.account)
    assert read(parts, markers="marker 01").cohort.names == ("marker 01",)


def test_names_that_one_sample_has_both_of_stay_two(few):
    table = few.set_axis(["lab", "disease", "Ca", "CA", "IL-6", "IL6"], axis=1)
    stacked = read([table[:300], table[300:]])
    widened = read(long_form(table), long="assay,value", sample_id="sample")
    for cohort in stacked.cohort, widened.cohort:
        assert cohort.names == ("Ca", "CA", "IL-6", "IL6")
        np.testing.assert_array_equal(cohort.markers, table.iloc[:, 2:])


@pytest.fixture
def model(few):
    return labshift.fit(few, model="ridge", **READ, **QUIET)


def test_a_new_lab_may_spell_a_marker_otherwise(few, model):
    tables = few.rename(columns=SPELLINGS), few
    np.testing.assert_array_equal(
        *(labshift.predict(model, t, **QUIET).predictions.risk for t in tables)
    )


def test_a_site_with_the_outcome_under_another_name(few, folder, write):
    west = few[few.lab == "west"].drop(columns="lab")
    write(west.rename(columns={"disease": "dx"}), "sites/west.csv")
    with pytest.raises(InputError, match=r"west has no column 'disease'.*but has 'dx'"):
        read(folder, site=None)
    write(west.rename(columns={"disease": "Disease"}), "sites/west.csv")
    assert len(read(folder, site=None).cohort) == 600
    book = xlsx(north=few[:100], west=few[500:].rename(columns={"disease": "dx"}))
    with pytest.raises(InputError, match="'west'"):
        read(write(book), site=None, sheet="all")


def test_a_site_with_no_outcome_in_a_merged_table_opens_the_verdict(few):
    table = few.assign(disease=few.disease.mask(few.lab == "west"))
    (finding,) = (one for one in read(table).findings if one.urgent)
    assert (finding.code, "west" in finding.explanation) == ("site_left_out", True)
    assert codes(read(table, where="lab != 'west'")) == []


def test_a_site_in_a_subfolder(folder, write):
    labshift.check(folder, outcome="disease", out=folder / "results", **QUIET)
    (folder / "late" / "2024").mkdir(parents=True)
    write("variable,meaning\nage,years\n", "sites/late/codebook.csv")
    assert (
        "Skipped in the subfolders of sites: 'late/codebook.csv'."
        in read(folder, site=None).account
    )
    moved = (folder / "west.csv").rename(folder / "late" / "2024" / "west.csv")
    with pytest.raises(InputError, match=r"late/2024/west\.csv' has the sites' columns"):
        read(folder, site=None)
    moved.rename(folder / "west.csv")
    assert len(read(folder, site=None).cohort) == 600


def with_summaries(table, how, label, *, above=False):
    parts = []
    for _, rows in table.groupby("lab", sort=False):
        row = pd.DataFrame([{"lab": label, **rows.drop(columns="lab").agg(how).round(2)}])
        parts += [row, rows] if above else [rows, row]
    return pd.concat(parts, ignore_index=True)


@pytest.mark.parametrize("above", [False, True])
@pytest.mark.parametrize(
    ("how", "label"), [("mean", "Mean"), ("sum", "Total"), ("mean", "Moyenne"), ("sum", "")]
)
def test_rows_of_totals_are_refused_by_predict_and_check(few, model, write, how, label, above):
    path = write(with_summaries(few, how, label, above=above))
    first = 1 if above else (few.lab == few.lab[0]).sum() + 1
    for run in (
        lambda: labshift.predict(model, path, **QUIET),
        lambda: labshift.check(path, **READ, **QUIET),
    ):
        with pytest.raises(InputError, match=rf"Row {first} .*a total or a mean"):
            run()
    kept = read(path, where="lab in ('north', 'south', 'east', 'west', 'central')")
    np.testing.assert_array_equal(kept.cohort.markers, read(few).cohort.markers)


@pytest.mark.parametrize("label", ["Total", "Summe", "P9999"])
def test_a_total_with_an_outcome_of_0_or_1_is_no_patient(few, label):
    table = few.assign(id=[f"P{k}" for k in range(600)])[["id", *few]]
    total = {"id": label, "lab": "north", "disease": 1, **few[list(SPELLINGS)][:50].sum()}
    with pytest.raises(InputError, match="Row 51 "):
        read(pd.concat([table[:50], pd.DataFrame([total]), table[50:]]))


@pytest.mark.parametrize(("how", "label"), [("mean", "Mittelwert"), ("sum", "Summe")])
def test_a_total_of_three_markers_in_a_small_table(how, label):
    values = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 3)).round(2), columns=[*"abc"])
    table = values.assign(id=[f"S{k}" for k in range(60)], disease=np.arange(60) % 2)
    total = pd.DataFrame([{"id": label, **values.agg(how)}])
    with pytest.raises(InputError, match=r"Row 61 .*a total or a mean"):
        labshift.check(pd.concat([table, total]), outcome="disease", **QUIET)


def test_a_labelled_row_needs_no_values_that_add_up(few):
    table = few.assign(id=[f"P{k}" for k in range(600)])[["id", *few]]
    table.loc[9, "id"] = "Median (north)"
    with pytest.raises(InputError, match="Row 10 "):
        read(table)


def test_a_mean_in_a_column_of_a_matrix_is_refused(few, write):
    matrix = few[list(SPELLINGS)].set_axis([f"S{k}" for k in range(600)]).T
    sheet = few[["lab", "disease"]].set_axis(matrix.columns).reset_index(names="id")
    model = labshift.fit(few, model="ridge", **READ, **QUIET)
    path = write(matrix.assign(Gesamt=matrix.sum(axis=1)).to_csv())
    with pytest.raises(InputError, match="Sample 'Gesamt'"):
        labshift.predict(model, path, markers_in_rows=True, **QUIET)
    assert len(read(path, markers_in_rows=True, sample_sheet=sheet).cohort) == 600


def test_a_category_called_total_and_a_row_filled_with_means_are_patients(few):
    table = few.astype({"age": float}).assign(
        surgery=np.resize(["total", "subtotal", "partial"], 600)
    )
    table.loc[200, list(SPELLINGS)] = table[list(SPELLINGS)].drop(200).mean()
    assert len(read(table[["surgery", *few]]).cohort) == 600


@pytest.mark.parametrize("seed", range(12))
def test_no_patient_is_taken_for_a_total(seed):
    rng = np.random.default_rng(seed)
    size = int(rng.choice([12, 60, 1500]))
    level = rng.normal(size=(size, 1)) * rng.choice([0.1, 1, 10]) + rng.normal(size=(size, 8))
    values = [level.round(), level.round(1), rng.poisson(np.exp(level.clip(max=5)))][seed % 3]
    table = pd.DataFrame(values, columns=list("abcdefgh"))
    table = table.assign(lab=np.sort(rng.choice(list("uvw"), size)), disease=np.arange(size) % 2)
    assert len(read(table, markers="a").cohort) == size
