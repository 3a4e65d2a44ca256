"""Numbers that are dates or IDs, and labels that look like a number."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from hypothesis import given
from hypothesis import strategies as st
from intake.forms import read

from labshift import InputError
from labshift.intake.cells.kinds import numbering
from labshift.intake.formats.statistical import as_dates

DAY = (pd.Timestamp("2016-04-01") - pd.Timestamp("1960")).days
SPSS_DAY = (np.datetime64("2016-04-01") - np.datetime64("1582-10-14")).astype(int) * 86_400
WRITERS = {"Stata": "dta", "SAS transport": "xport", "SPSS": "sav"}
DECLARED = [
    *(("Stata", shown, DAY) for shown in ("%td", "%tdDD/NN/CCYY", "%-tdMon_dd,_CCYY", "%dD_m_Y")),
    ("Stata", "%tcDDmonCCYY_HH:MM", DAY * 86_400_000),
    ("Stata", "%tm", 56 * 12 + 3),
    ("Stata", "%tqCCYY!qq", 56 * 4 + 1),
    *(("SAS transport", shown, DAY) for shown in ("DDMMYYS10.", "DATE11.", "MONYY7.", "YYQ6.")),
    *(("SAS transport", shown, DAY * 86_400) for shown in ("DATETIME22.3", "DTDATE9.", "E8601DZ.")),
    *(("SPSS", shown, SPSS_DAY) for shown in ("EDATE8", "MOYR8", "QYR8", "DATETIME23.2")),
]


@pytest.mark.parametrize(("kind", "shown", "stored"), DECLARED)
def test_a_date_is_what_the_file_declares(labs, tmp_path, kind, shown, stored):
    assert as_dates(pd.Series([stored]), kind, shown)[0].startswith("2016-04-01")
    table = labs[["lab", "disease", "age"]].assign(seen=stored + labs.age.where(labs.index > 0))
    path = tmp_path / "table"
    getattr(pyreadstat, f"write_{WRITERS[kind]}")(table, path, variable_format={"seen": shown})
    intake = read(path)
    assert intake.cohort.names == ("age",)
    assert "Left out of the markers: seen (dates or times)." in intake.account
    with pytest.raises(InputError, match="Subtract the start"):
        read(path, time="seen", horizon=1)


@pytest.mark.parametrize(
    ("kind", "shown"),
    [
        ("Stata", "%10.0g"),
        ("Stata", "%tg"),
        ("SAS", "BEST12."),
        ("SAS", "DAYSF."),
        ("SPSS", "F8.2"),
    ],
)
def test_other_formats_are_of_numbers(kind, shown):
    assert as_dates(pd.Series([3.0]), kind, shown) is None


def test_dates_of_entry_and_exit_give_no_time_away(other):
    intake = read(other / "dates_ddmmyyyy.dta", outcome="died", time="days", horizon=365)
    assert intake.cohort.names == ("x",)


def test_a_date_out_of_range_spoils_no_file(other):
    assert read(other / "spss_date_typo.sav", outcome="y").cohort.names == ("x1", "x2", "age")


IDS = {
    "a sample of a register": lambda rng, site: rng.permutation(4000)[: len(site)],
    "a block for each hospital": lambda rng, site: 10**5 * site + rng.permutation(2000)[:600],
    "with a check digit": lambda rng, site: 10 * np.arange(600) + rng.integers(10, size=600),
    "in steps of fifty": lambda rng, site: 50 * np.arange(600),
    "anew at each site": lambda rng, site: 3 * pd.Series(site).groupby(site).cumcount() + site % 2,
    "with one given twice": lambda rng, site: np.append(rng.permutation(2000)[:597], [1, 2, 2]),
}


@pytest.mark.parametrize("form", IDS)
def test_numbers_that_never_tie_are_ids(labs, form):
    table = labs.assign(q=IDS[form](np.random.default_rng(0), pd.factorize(labs.lab)[0]))
    assert read(table).cohort.names == read(labs).cohort.names
    assert "q" in read(table, markers="q,age").cohort.names


@pytest.mark.parametrize("name", ["pidnum", "seqno"])
def test_ids_too_sparse_to_tie_are_told_by_name(labs, name):
    table = labs.assign(**{name: np.random.default_rng(0).integers(10**8, size=600)})
    assert name not in read(table).cohort.names


@given(st.integers(0, 10**6), st.sampled_from([40, 100, 300, 2000]), st.sampled_from([1, 4, 20]))
def test_whole_measurements_tie_as_often_as_they_should(seed, size, sites):
    rng = np.random.default_rng(seed)
    site = rng.integers(sites, size=size)
    for scale in np.geomspace(10, 10**7, 25):
        for values in rng.normal(size=size), rng.lognormal(size=size), rng.random(size):
            assert numbering("q", (values * scale).round() * rng.choice([1, 10]), site) is None


@pytest.mark.parametrize(("typed", "arms"), [("1,0", ("0", "1")), ("2,0", ("0", "2"))])
def test_a_comma_parts_two_arms(labs, typed, arms):
    intake = read(labs.assign(arm=labs.index % 3), treatment="arm", treated=typed)
    assert (intake.arms, intake.dropped) == (arms, 200)


def test_a_comma_parts_two_outcomes(labs):
    table = labs.assign(disease=labs.index % 3, t=labs.marker_01.abs())
    assert read(table, positive="1,0").cohort.labels == ("2", "0 or 1")
    timed = {"time": "t", "horizon": 10, "markers": "age"}
    assert read(table, positive="1,0", **timed).cohort.labels == ("2", "0 or 1")
    with pytest.raises(InputError, match="names '0'"):
        read(table.assign(disease=table.disease + 1), positive="1,0")


@pytest.mark.parametrize("label", ["1,5", "Dead, of cancer"])
def test_a_label_may_hold_a_comma(labs, label):
    table = labs.assign(disease=np.resize([label, "1", "5"], 600))
    assert read(table, positive=label).cohort.labels[1] == label
