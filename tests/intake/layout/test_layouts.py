"""Long tables, GEO's matrices, and what vendors and pipelines write around their numbers."""

import gzip

import numpy as np
import pandas as pd
import pytest
from intake.forms import assert_same, read, text

from labshift import InputError


def said(intake):
    return " ".join(intake.account)


@pytest.fixture
def sheet(formats):
    return {"outcome": "y", "site": "site", "sample_sheet": formats / "samples40.csv"}


def test_long_table(formats, write):
    path, roles = formats / "olink_long.csv", {"outcome": "y", "site": "site"}
    with pytest.raises(InputError, match="Give --long Assay,NPX --sample-id SampleID"):
        read(path, **roles)
    rows = pd.read_csv(path, sep=";")
    wide = rows.pivot_table("NPX", ["SampleID", "y", "site"], "Assay", sort=False).reset_index()
    clean = read(wide.rename(columns=str.lower), **roles).cohort
    options = roles | {"long": "Assay,NPX", "sample_id": "SampleID"}
    assert_same(read(path, **options).cohort, clean)
    samples = wide[["SampleID", "y", "site"]]
    bare = rows.drop(columns=["y", "site"]).assign(PlateID=np.where(rows.index < 900, "a", "b"))
    assert_same(read(bare, sample_sheet=samples, **options).cohort, clean)
    with pytest.raises(InputError, match="--long"):
        read(bare, sample_sheet=samples, **roles)
    assert np.argwhere(np.isnan(read(write(rows.drop(23)), **options).cohort.markers)).tolist() == [
        [1, 3]
    ]
    for spoilt, message in [
        (pd.concat([rows, rows[5:6]]), "'P5' .* another row of that sample"),
        (rows.assign(y=rows["y"].mask(rows.index == 3, 1)), "'y' differs"),
    ]:
        with pytest.raises(InputError, match=message):
            read(spoilt, **options)


def test_long_table_is_told_by_its_values_and_visits_are_not_one():
    rng = np.random.default_rng(0)
    who, what = np.divmod(np.arange(360), 6)
    rows = pd.DataFrame({"who": [f"P{n}" for n in who], "disease": who % 2, "lab": who % 3})
    rows = rows.assign(which=np.array(list("abcdef"))[what], x=rng.normal(size=360))
    assert len(read(rows).cohort) == 360
    rows["x"] += 3 * what
    with pytest.raises(InputError, match="--long which,x --sample-id who"):
        read(rows)
    assert len(read(rows, markers="x").cohort) == 360
    assert len(read(rows.rename(columns={"which": "visit"})).cohort) == 360


def test_series_matrix(formats, heart, write):
    path = formats / "series_matrix.txt.gz"
    found = read(path, site="site").cohort
    assert_same(found, read(heart[: len(found)], site="site", markers=found.names).cohort)
    lines = gzip.decompress(path.read_bytes()).decode().splitlines()
    one, other = (line.split("\t") for line in lines[5:7])
    one[1::2], other[1::2] = other[1::2], one[1::2]
    preamble = ['!Series_summary\t"A 5" tumour, it\'s said"'] * 300
    moved = [*preamble, *lines[:5], "\t".join(one), "\t".join(other), *lines[7:]]
    assert_same(read(write("\r\n".join(moved)), site="site", markers_in_rows=True).cohort, found)
    with pytest.raises(InputError, match="cut short"):
        read(write("\n".join(lines[:-2])), site="site")
    empty, counts = write("\n".join([*lines[:9], lines[-1]]), "geo"), write("\n".join(lines[8:-1]))
    with pytest.raises(InputError, match="no measurements"):
        read(empty, site="site")
    assert_same(read(counts, site="site", markers_in_rows=True, sample_sheet=empty).cohort, found)


def test_units_row(formats, heart):
    intake = read(formats / "units_row.csv", site="site")
    assert_same(intake.cohort, read(heart, site="site").cohort)
    assert "Skipped under the header" in said(intake)


@pytest.mark.parametrize("word", ["ND", "haemolysed"])
def test_first_patient_without_results_is_no_units_row(labs, write, word):
    frame = labs.astype(object)
    frame.loc[0, "marker_01":] = word
    assert len(read(write(frame), missing=word).cohort) == 600


def test_olink_wide(formats, sheet):
    intake = read(formats / "olink_wide.csv", **sheet)
    clean = pd.read_csv(formats / "olink_wide.csv", sep=";", skiprows=7, nrows=40, header=None)
    np.testing.assert_array_equal(intake.cohort.markers, clean.iloc[:, 1:13])
    assert intake.cohort.names == tuple(f"P{n}" for n in range(12))
    assert not intake.findings
    for words in "lines 5 and 6", "Plate ID and QC Warning":
        assert words in said(intake)


def test_counts_with_annotations_and_counters(formats, sheet, write):
    intake = read(formats / "htseq.tsv", markers_in_rows=True, **sheet)
    assert intake.cohort.names == tuple(f"G{n}" for n in range(30))
    assert "__no_feature, __ambiguous and N_unmapped" in said(intake)
    path = formats / "feature_counts.txt"
    with pytest.raises(InputError, match=r"\('bam/S0.bam'.*\('S0'"):
        read(path, markers_in_rows=True, **sheet)
    renamed = write(path.read_text().replace("bam/", "").replace(".bam", ""))
    intake = read(renamed, markers_in_rows=True, **sheet)
    clean = pd.read_csv(renamed, sep="\t", skiprows=1)
    np.testing.assert_array_equal(intake.cohort.markers, clean.iloc[:, 6:].T)
    assert "'Chr', 'Start', 'End', 'Strand' and 'Length'" in said(intake)
    assert not intake.findings
    noted = clean.drop(columns=clean.columns[1:6]).assign(about="a kinase")
    assert "'about' (annot" in said(read(write(text(noted)), markers_in_rows=True, **sheet))


def test_text_that_begins_with_a_number(labs):
    for streets in ["High Street"], ["Elm Rd", "Kingsway", "rue Neuve", "Broadway", "Mill Lane"]:
        address = [f"{n % 97 + 1} {streets[n % len(streets)]}" for n in labs.index]
        assert "address" not in read(labs.assign(address=address)).cohort.names
    with pytest.raises(InputError, match="not a number"):
        read(labs.assign(dose=[f"{n} mg" for n in labs.index]))
    labs["score"] = np.resize(["1/2", "3", "5/6"], 600)
    with pytest.raises(InputError, match=r"\)\. If the column holds categories, give --categ"):
        read(labs)
