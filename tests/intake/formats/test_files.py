"""Files as they are really saved give the clean result, or a message that names the cause."""

import gzip
import hashlib
import io
import re
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from intake.forms import FORMS, assert_same, codes, read, text, xlsx

from labshift import InputError
from labshift.core.text import encoding_of
from labshift.intake import limits


@pytest.mark.parametrize("form", FORMS)
def test_saved_form_reads_as_the_frame(labs, write, form):
    frame = labs[::3].reset_index(drop=True)
    intake = read(write(FORMS[form](frame)))
    assert_same(intake.cohort, read(frame).cohort)
    assert (intake.dropped, codes(intake)) == (0, [])


@pytest.mark.parametrize("form", FORMS)
def test_saved_form_of_heart_holds_what_pandas_reads_from_the_clean_file(shared_data, write, form):
    clean = pd.read_csv(shared_data / "heart.csv")
    cohort = read(write(FORMS[form](clean)), site="site").cohort
    np.testing.assert_array_equal(cohort.markers, clean.iloc[:, 2:])
    np.testing.assert_array_equal(cohort.outcome.event, clean["disease"])
    assert [cohort.site_names[code] for code in cohort.site] == list(clean["site"])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_accents_survive(labs, write, encoding):
    frame = labs.rename(columns={"age": "µg/L"}).replace({"lab": {"north": "Zürich"}})
    intake = read(write(text(frame).encode(encoding)))
    assert (intake.cohort.names[0], intake.cohort.site_names[0]) == ("µg/L", "Zürich")
    named = {"utf-16": ["UTF-16"], "cp1252": ["Windows-1252"]}.get(encoding, [])
    assert re.findall(r"in the encoding ([\w-]+)", " ".join(intake.account)) == named


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
@pytest.mark.parametrize("word", ["São", "Tromsø", "µg", "°C", "±", "€", "–", "½", "×", "’", "é"])
def test_one_odd_letter_among_numbers_is_read_rightly(word, encoding):
    for rows in 2, 300:
        table = f"site;{word}\n" + "".join(f"A;<{row * 1.37:.2f}\n" for row in range(rows))
        assert (data := table.encode(encoding)).decode(encoding_of(data)) == table


def test_encoding_option(labs, write):
    path = write(text(labs.replace({"lab": {"north": "Łódź"}})).encode("cp1250"))
    assert "Windows-1252, not UTF-8. If any letters look wrong" in " ".join(read(path).account)
    intake = read(path, encoding="cp1250")
    assert intake.cohort.site_names[0] == "Łódź"
    assert "in the encoding cp1250" in " ".join(intake.account)
    for wrong in "utf-8", "klingon":
        with pytest.raises(InputError, match="--encoding"):
            read(path, encoding=wrong)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda lines: [*lines[:7], lines[7] + ",9", *lines[8:]], "Line 8 .* 17 values.* 16"),
        (lambda lines: [*lines[:7], "north,1,60", *lines[8:]], "Line 8 .* 3 values"),
        (lambda lines: [*lines[:-1], "central,1,6"], "Line 601 .* 3 values"),
        (lambda lines: [*lines[:-1], "cen"], "Line 601 .* 1 values"),
        (lambda lines: [*lines[:7], '"' + lines[7], *lines[8:]], "Line 8 .* quote"),
        (lambda lines: [lines[0].replace("sex", "age"), *lines[1:]], "'age' is used 2 times"),
        (lambda lines: [lines[0].replace("sex", "Lab "), *lines[1:]], "'lab' is used 2 times"),
        (lambda lines: [lines[0].replace("disease", "diseased"), *lines[1:]], "mean 'diseased'"),
        (lambda lines: [f'"{line}"' for line in lines], "whole in one cell"),
        (
            lambda lines: [
                *lines[:7],
                lines[7].replace("female", "male").replace("male", "1"),
                *lines[8:],
            ],
            "Row 7 .*among text",
        ),
        (lambda lines: lines[:1], "no rows of data"),
        (lambda lines: [], "no rows of data"),
    ],
)
def test_spoilt_file_names_the_cause(labs, write, spoil, message):
    with pytest.raises(InputError, match=message):
        read(write("\n".join(spoil(text(labs).splitlines()))))


def test_file_that_cannot_be_read(labs, write, tmp_path):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as zipped:
        zipped.writestr("labs.csv", text(labs))
        zipped.writestr("more.csv", text(labs))
    for source, message in [
        (tmp_path / "absent.csv", "no file .*absent.csv"),
        (write("a") / "b.csv", "cannot be read"),
        (write(gzip.compress(text(labs).encode())[:-99], "a.gz"), "as gzip .* damaged"),
        (write(xlsx(data=labs[:9])[:-99], "a.xlsx"), "workbook"),
        (write(archive.getvalue(), "a.zip"), "2 files .* Unpack"),
        (write(b"PAR1\x15 nothing PAR1", "a.parquet"), "Parquet"),
        (write(bytes(range(256)) * 9, "a.sav"), "cannot be read as text"),
        (labs.to_numpy(), "path or a DataFrame"),
    ]:
        with pytest.raises(InputError, match=message):
            read(source)


def test_what_is_skipped_is_said(labs, write):
    account = " ".join(read(write(FORMS["title and notes"](labs))).account)
    assert "table.csv: lines 1, 2, 606, 608 and 1 more" in account
    assert "line 14 (empty)" in account


def test_sparse_last_sample_is_no_footnote(labs, write):
    labs.insert(0, "name", [f"Patient {n}" for n in range(len(labs))])
    labs.loc[599, "age":] = np.nan
    assert len(read(write(labs)).cohort) == 600


def test_value_that_repeats_its_column_name_is_no_header(labs, write):
    labs["disease"] = labs["disease"].map({0: "healthy", 1: "disease"})
    assert len(read(write(labs), site=None, positive="disease").cohort) == 600
    with pytest.raises(InputError, match="no column 'healthy'"):
        read(write(labs), site=None, outcome="healthy")


def test_choice_of_sheet(labs, write):
    path = write(xlsx(first=labs[:50], second=labs[:70]), "book.xlsx")
    with pytest.raises(InputError, match=r"'first' and 'second'.*--sheet"):
        read(path)
    assert [len(read(path, sheet=sheet).cohort) for sheet in ("1", "Second")] == [50, 70]
    with pytest.raises(InputError, match="Did you mean 'second'"):
        read(path, sheet="secnod")


def test_merged_site_cells_fill_their_block(labs, write):
    frame = labs[100:160].reset_index(drop=True)
    book = openpyxl.load_workbook(io.BytesIO(xlsx(data=frame)))
    for block in "A2:A31", "A32:A61":
        book.active.merge_cells(block)
    book.save(path := write(b"", "merged.xlsx"))
    assert_same(read(path).cohort, read(frame).cohort)


def test_one_far_cell_is_refused_but_far_formatting_is_not(labs, write):
    book = openpyxl.load_workbook(io.BytesIO(xlsx(data=labs[:30])))
    book.active["XFD1000000"].number_format = "0.0"
    book.save(path := write(b"", "far.xlsx"))
    assert len(read(path).cohort) == 30
    book.active["XFD1000000"] = 1
    book.save(path)
    with pytest.raises(InputError, match="too large"):
        read(path)


@pytest.mark.parametrize(
    ("unit", "most", "form"),
    [
        ("bytes", 20_000, "tabs"),
        ("bytes", 30_000, "gzip"),
        ("bytes in a line", 20, "gzip"),
        ("bytes of workbook", 100_000, "xlsx"),
        ("cells of workbook", 5000, "xlsx"),
        ("cells of workbook", 5000, "ods"),
        *(
            (unit, most, form)
            for unit, most in [("rows", 599), ("columns", 14), ("cells", 5000)]
            for form in ("tabs", "gzip", "Parquet", "xz", "zip", "SPSS", "SAS transport", "rds")
        ),
    ],
)
def test_limits(labs, write, monkeypatch, unit, most, form):
    monkeypatch.setitem(limits.MOST, unit, most)
    with pytest.raises(InputError, match=f"past the limit of {most:,} {unit}"):
        read(write(FORMS[form](labs)))


def test_gzip_bomb_is_refused_before_it_is_unpacked(write):
    # The damaged end is never reached.
    with pytest.raises(InputError, match="too large"):
        read(write(gzip.compress(b"0,1\n" * 1_000_000) * 5000 + b"damaged"))


def test_checksum_follows_content(labs, write):
    path = write(labs)
    assert read(path).checksum == hashlib.sha256(path.read_bytes()).hexdigest()
    before = read(labs).checksum
    assert read(labs.astype({"age": float, "sex": object})).checksum == before
    labs.loc[5, "age"] += 1
    assert read(labs).checksum != before


def test_frame_index_and_types(labs):
    clean = read(labs).cohort
    assert_same(read(labs.set_index("lab")).cohort, clean)
    assert_same(read(labs.convert_dtypes().astype({"disease": bool})).cohort, clean)
    assert_same(read(labs.set_axis(labs.index * 7 % 601).rename_axis("visit")).cohort, clean)
    labs["stage"] = pd.Categorical(labs.index % 3)
    labs["code"] = pd.Categorical([f"P{n}" for n in labs.index])
    cohort = read(labs).cohort
    assert (cohort.levels["stage"], "code" in cohort.names) == (("0", "1", "2"), False)


@given(st.lists(st.tuples(st.integers(0, 1500), st.binary(max_size=3)), min_size=1, max_size=6))
def test_damaged_bytes_never_crash(_labs, tmp_path_factory, edits):
    data = bytearray(text(_labs[:20]).encode())
    for position, replacement in edits:
        data[position : position + 1] = replacement
    (path := tmp_path_factory.mktemp("damaged") / "a.csv").write_bytes(data)
    try:
        cohort = read(path).cohort
    except InputError as error:
        assert str(error).endswith(".")
    else:
        assert cohort.markers.shape == (len(cohort), len(cohort.names))
