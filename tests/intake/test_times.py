"""A time-to-event outcome as users give it."""

import numpy as np
import pandas as pd
import pytest
from intake.forms import codes, read

from labshift import InputError
from labshift.core.reading import Reading
from labshift.intake.like import read_beside


def study(size=120):
    rng = np.random.default_rng(0)
    event, leaving = rng.exponential(4, size), rng.uniform(1, 9, size)
    columns = {"months": np.minimum(event, leaving).round(1), "disease": (event < leaving) * 1}
    return pd.DataFrame(
        columns | {"lab": np.tile(["a", "b"], size // 2), "x": rng.normal(size=size)}
    )


def timed(table, **options):
    return read(table, **{"time": "months", "horizon": 3} | options)


def test_the_time_is_no_marker_and_zero_is_a_time():
    table = study()
    table.loc[0, "months"], table.loc[1, "months"] = 0, np.nan
    intake = timed(table, missing="0")
    assert (intake.cohort.names, intake.dropped, codes(intake)) == (("x",), 1, ["rows_left_out"])
    assert intake.cohort.outcome.time.tolist() == table.months.dropna().tolist()


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (
            lambda t: t.assign(disease=t.disease + 1),
            {},
            r"'1' in \d+ and '2' in \d+ rows.*--positive",
        ),
        (lambda t: t.assign(disease=t.index % 3), {}, "--competing"),
        (lambda t: t.rename(columns={"disease": "CNSR"}), {"outcome": "CNSR"}, "which value"),
        (lambda t: t.assign(months=t.months - 1), {}, "cannot be negative"),
        (lambda t: t.assign(disease=0), {}, "nobody has the event"),
        (lambda t: t.assign(months="2021-03-04"), {}, "Subtract the start"),
        (
            lambda t: t.assign(months=t.months.astype(str).mask(t.months > 5, ">5")),
            {"detection_limits": "missing"},
            "plain numbers",
        ),
        (lambda t: t, {"horizon": None}, r"would suit --horizon \d"),
        (
            lambda t: t.assign(disease=t.disease * (t.months < 7)),
            {"horizon": 36},
            "Nobody is followed past 36",
        ),
    ],
)
def test_what_is_in_doubt_is_asked(change, options, message):
    with pytest.raises(InputError, match=message):
        timed(change(study()), **options)


def test_a_competing_event_is_neither_the_event_nor_censored():
    table = study().assign(disease=lambda t: t.index % 3)
    assert timed(table, competing=2).cohort.outcome.codes.tolist() == table.disease.tolist()


@pytest.mark.parametrize(
    ("change", "code"),
    [
        (lambda b: b.assign(months=b.months * 30), "mixed_time_units"),
        (lambda b: b.assign(disease=1), "no_censoring"),
        (
            lambda b: b.assign(months=b.months.clip(upper=2), disease=b.disease * (b.months < 2)),
            "short_follow_up",
        ),
        (
            lambda b: b.assign(months=b.months.clip(upper=3), disease=b.disease * (b.months < 3)),
            "cut_at_horizon",
        ),
    ],
)
def test_a_site_whose_follow_up_is_odd_is_named(change, code):
    table = study()
    (finding,) = timed(
        pd.concat([table[table.lab == "a"], change(table[table.lab == "b"])])
    ).findings
    assert (finding.code, " at b" in finding.explanation) == (code, code != "cut_at_horizon")


def test_times_that_differ_by_rounding_error_are_equal():
    table = study()
    table.loc[:2, "months"] = [0.1 + 0.2, 0.3, 0.1 * 30]
    assert timed(table).cohort.outcome.time[:3].tolist() == [0.3, 0.3, 3]


def beside(second):
    reading = Reading(outcome="disease", positive="1", site="lab", time="months", horizon=3)
    return read_beside(second, reading, timed(study()).cohort, None, ())


def test_a_second_table_is_held_to_the_codes_and_the_unit_of_the_first():
    table = study()
    assert not codes(beside(table))
    assert "mixed_time_units" in codes(beside(table.assign(months=table.months * 12)))
    assert "outcome_merged" in codes(beside(table.assign(disease=table.index % 3)))
    with pytest.raises(InputError, match="Code the status alike"):
        beside(table.assign(disease=table.disease + 1))
