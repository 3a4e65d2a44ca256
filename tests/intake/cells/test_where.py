"""--where keeps the rows that pandas would, in every command."""

import numpy as np
import pytest
from intake.forms import read

import labshift
from labshift import InputError


@pytest.mark.parametrize(
    ("where", "query"),
    [
        ("lab != 'North'", "lab != 'north'"),
        ("lab in ('east', 'west') and age ≥ 60", "lab in ('east', 'west') and age >= 60"),
        (
            "lab not in ('east') & (sex = 'male' | age < 50)",
            "lab != 'east' & (sex == 'male' | age < 50)",
        ),
        ("marker_01 > 10 or 40 < age <= 55", "marker_01 > 10 or 40 < age <= 55"),
        ("log(marker_02) > 2.3", "log(marker_02) > 2.3"),
    ],
)
def test_the_cohort_is_that_of_the_filtered_table(labs, where, query):
    kept = labs.query(query)
    found, expected = read(labs, where=where), read(kept)
    assert list(found.cohort.rows) == list(kept.index + 1)
    assert (found.cohort.site_names, found.dropped) == (expected.cohort.site_names, 0)
    np.testing.assert_array_equal(found.cohort.markers, expected.cohort.markers)
    assert f"{len(kept)} of 600 rows" in " ".join(found.account)


def test_the_other_rows_are_not_read_at_all(labs):
    spoilt = labs.astype({"disease": str, "age": str})
    spoilt.loc[labs.lab == "west", ["disease", "age"]] = "pending"
    assert len(read(spoilt, where="lab != 'west'").cohort) == 485


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("lab != 'nort'", "Did you mean 'north'"),
        ("lab == north", "between quotes"),
        ("age", "needs a condition"),
        ("age > 200", "No row"),
        ("lab == 'east' or 'west'", "site in"),
        ("age.__class__() > 1", "no function"),
    ],
)
def test_faults_are_named(labs, where, message):
    with pytest.raises(InputError, match=message):
        read(labs, where=where)


def test_predictions_keep_their_row_numbers(labs):
    options = {"outcome": "disease", "site": "lab", "quiet": True, "jobs": 1}
    model = labshift.fit(labs, where="lab != 'west'", model="ridge", markers="age", **options)
    rows = labshift.predict(model, labs, where="lab == 'west'", quiet=True).predictions
    assert model.model.training.rows == 485
    assert list(rows.row) == list(labs.index[labs.lab == "west"] + 1)
