"""Sites that chose other patients, or gave their times in another unit."""

import numpy as np
import pytest

import labshift

TIMED = {"outcome": "status", "time": "years", "horizon": 1, "positive": 1, "competing": 2}


@pytest.fixture(scope="module")
def table(make):
    rows = make([200, 200, 200])
    names = [f"Patient{k}" for k in rows.index]
    return rows.assign(age=40 + rows.index % 50, name=names, centre=rows.index // 200)


def pooled(table, *conditions, **options):
    summaries = [
        labshift.summarise(
            table if options else table[table["lab"] == f"lab {k}"],
            **{"outcome": "ill", "risk": "p", "name": f"lab {k}", "quiet": True} | options,
            where=where,
        )
        for k, where in enumerate(conditions)
    ]
    return labshift.pool(summaries, quiet=True), summaries


def methods(result):
    return str(next(part for part in result.document.appendix if part.title == "Methods").blocks)


@pytest.mark.parametrize(
    ("conditions", "said"),
    [
        ([None, "age >= 65", None], "lab 1 kept only rows with age >= 65; lab 0 and lab 2"),
        (["age >= 65", "age > 65"], "lab 0 kept only rows with age >= 65; lab 1 kept"),
        (["sex == 'f'", "sex == 'm'"], "lab 1 kept only rows with sex == 'm'"),
        (["lab == 'lab 0' and (age < 50 or x > 0)", None], "with age < 50 or x > 0; lab 1"),
        (["lab == 'lab 0' or age < 50", None], "with lab == 'lab 0' or age < 50"),
    ],
)
def test_the_verdict_opens_with_a_difference_in_the_patients_chosen(table, conditions, said):
    result, _ = pooled(table, *conditions)
    assert result.document.warnings[0].code == "selections_differ"
    assert said in result.verdict.splitlines()[0]
    assert said in methods(result)


def test_one_condition_in_other_words_is_the_same_and_is_in_the_methods(table):
    result, _ = pooled(table, "age >= 55 and sex == 'f'", 'SEX=="F" & 55.0<=age')
    assert not result.document.warnings
    assert "every site kept only rows with age >= 55 and sex == 'f'" in methods(result)


@pytest.mark.parametrize(
    ("column", "options"),
    [("unit", {"site": "unit", "name": None}), ("unit", {"seed": 1}), ("lab", {"seed": 1})],
)
@pytest.mark.parametrize("more", ["", " and age >= 50"])
def test_cutting_ones_own_site_from_a_table_raises_nothing(table, column, options, more):
    cuts = [f"{column} == 'lab {k}'{more}" for k in range(2)]
    result, summaries = pooled(table.assign(unit=table["lab"]), *cuts, **options)
    assert not result.document.warnings
    assert [one.site_summary.where for one in summaries] == [["age >= 50"] * bool(more)] * 2


def test_a_site_may_be_cut_by_its_code_or_as_several(table):
    result, _ = pooled(table, "centre == 0", "centre in (1, 2)", seed=1)
    assert not result.document.warnings


def test_a_patients_name_in_the_condition_does_not_leave_the_site(table):
    result, summaries = pooled(table, "name != 'Patient7'", None)
    assert "Patient7" not in summaries[0].text + result.verdict
    assert summaries[0].site_summary.where == ["name != '…'"]


@pytest.fixture(scope="module")
def followed(make):
    rows = make([500, 500, 500])
    return [site for _, site in rows.groupby("lab")]


def timed(rows, **options):
    return labshift.summarise(rows, site="lab", risk="p", quiet=True, **TIMED | options)


@pytest.mark.parametrize("in_months", [[1], [1, 2]])
def test_a_site_in_months_is_refused_and_named(followed, in_months):
    sites = [
        timed(rows.assign(years=rows["years"] * (12 if k in in_months else 1)))
        for k, rows in enumerate(followed)
    ]
    with pytest.raises(labshift.InputError, match=r"At site 'lab [12]'.* lab 0.*another unit"):
        labshift.pool(sites, quiet=True)
    assert len(labshift.pool(sites, same_time_unit=True, quiet=True).cohorts) == 3


def test_the_site_may_vouch_for_its_unit(followed):
    vouched = timed(followed[1].eval("years = 12 * years"), same_time_unit=True)
    assert len(labshift.pool(timed(followed[0]), vouched, quiet=True).cohorts) == 2


def test_long_follow_up_with_the_right_risks_is_not_refused(followed):
    years = followed[1]["years"]
    longer = followed[1].assign(years=np.where(years > 1, 20 * years, years))
    assert len(labshift.pool(timed(followed[0]), timed(longer), quiet=True).cohorts) == 2
