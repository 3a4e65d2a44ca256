"""A file or a sheet for each site."""

import hashlib
import json
import shutil

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from intake.forms import FORMS, assert_same, codes, european, read, saved, text, xlsx

import labshift
from labshift import InputError


@pytest.fixture
def sites(labs):
    return {lab: rows.drop(columns="lab") for lab, rows in labs.groupby("lab", sort=False)}


@pytest.fixture
def folder(sites, write, tmp_path):
    (tmp_path / "sites").mkdir()
    for lab, rows in sites.items():
        write(rows, f"sites/{lab}.csv")
    return tmp_path / "sites"


def test_sheet_for_each_site(formats, heart, sites, write):
    path = formats / "sheet_per_site.xlsx"
    with pytest.raises(InputError, match="--sheet all"):
        read(path, site=None)
    assert_same(read(path, site=None, sheet="all").cohort, read(heart, site="site").cohort)
    assert read(path, site=None, sheet="VA,1").cohort.site_names == ("va", "cleveland")
    book = xlsx(about=pd.DataFrame({"a": ["Read me"]}), north=sites["north"], east=sites["east"])
    assert "but not 'about'" in " ".join(read(write(book), site=None, sheet="all").account)


def test_each_file_keeps_its_own_form(labs, sites, write):
    forms = [european, FORMS["SPSS"], FORMS["xlsx"], FORMS["gzip"], FORMS["header case and spaces"]]
    paths = [
        write(form(rows.iloc[:, ::-1] if n else rows), f"{lab}.dat")
        for n, (form, (lab, rows)) in enumerate(zip(forms, sites.items(), strict=True))
    ]
    intake = read(paths, site=None)
    assert_same(intake.cohort, read(labs).cohort)
    assert codes(intake) == []
    assert_same(read([labs[:250], labs[250:]]).cohort, intake.cohort)


def test_one_sites_decimal_mark_says_nothing_of_anothers(write):
    german = write("disease;x;z\n0;1.234;0,5\n1;2.500;<1,5\n", "a.csv")
    british = write('disease,x,z\n0,1.234,0.5\n1,2.5,"1,500.5"\n', "b.csv")
    cohort = read([german, british], site=None, detection_limits="limit").cohort
    assert cohort.markers.tolist() == [[1234, 0.5], [2500, 1.5], [1.234, 0.5], [2.5, 1500.5]]
    with pytest.raises(InputError, match=r"In c: .*--decimal"):
        read([british, write("disease;x\n0;1,234\n1;2,500\n", "c.csv")], site=None)


def test_each_sites_labels_are_its_own(sites, write):
    def sav(lab, labels):
        rows = sites[lab].assign(sex=sites[lab]["sex"].map({v: k for k, v in labels.items()}))
        options = {"variable_value_labels": {"sex": labels}}
        return write(saved(rows, lambda f, p: pyreadstat.write_sav(f, p, **options)), f"{lab}.sav")

    paths = [sav("north", {1: "male", 2: "female"}), sav("east", {1: "female", 2: "male"})]
    clean = read([sites["north"], sites["east"]], site=None).cohort
    np.testing.assert_array_equal(read(paths, site=None).cohort.markers, clean.markers)


def test_what_differs_is_shown(folder, sites, write):
    east = sites["east"].drop(columns="marker_03").replace({"sex": {"male": "M", "female": "F"}})
    write(east.assign(age=east["age"] * 12), "sites/east.csv")
    write("About these files", "sites/README.txt")
    intake = read(folder, site=None)
    assert "Missing at east, with no such column there: marker_03." in intake.account
    assert "Skipped in sites, as no tables: 'README.txt'." in intake.account
    cohort = intake.cohort
    at_east = cohort.site == cohort.site_names.index("east")
    assert np.isnan(cohort.markers[at_east, cohort.names.index("marker_03")]).all()
    assert codes(intake) == ["spellings_differ", "units_differ"]
    spellings, units = (finding.explanation for finding in intake.findings)
    assert "'sex' is 'F' and 'M' at east, but 'female' and 'male'" in spellings
    assert "'age'" in units
    assert "factor of about 12" in units


def test_faults_name_their_file(folder, sites, write):
    write(text(sites["east"].astype({"age": str}).assign(age="old").iloc[:1]), "sites/east.csv")
    with pytest.raises(InputError, match=r"\(line 2 of east\) has 'old'"):
        read(folder, site=None)
    shutil.copy(folder / "north.csv", folder / "north 2.csv")
    with pytest.raises(InputError, match="the same table"):
        read(folder, site=None)
    with pytest.raises(InputError, match="no tables"):
        read([], site=None)


def test_each_file_is_recorded_and_protected(folder, tmp_path):
    out, options = tmp_path / "out", {"outcome": "disease", "quiet": True}
    labshift.check(folder, out=out, **options)
    (entry,) = json.loads((out / "run.json").read_text())["inputs"]
    assert {file["name"]: file["sha256"] for file in entry["files"]} == {
        path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in folder.iterdir()
    }
    for path in out.glob("*.csv"):
        path.unlink()
    shutil.copy(folder / "north.csv", out / "sites.csv")
    shutil.copy(folder / "east.csv", out / "east.csv")
    for source in out, [folder / "east.csv", out / "sites.csv"]:
        with pytest.raises(InputError, match="is an input of this run"):
            labshift.check(source, out=out, overwrite=True, **options)
    assert (out / "sites.csv").read_bytes() == (folder / "north.csv").read_bytes()
