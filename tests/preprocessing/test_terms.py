"""The language of terms: what it computes, and that it takes nothing else."""

from contextlib import suppress
from dataclasses import replace
from time import process_time

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from labshift import InputError
from labshift.outcomes.binary.outcome import binary_cohort
from labshift.preprocessing.terms.parser import parse_term, parse_terms

NAN = np.nan
AGE, CRP = np.array([35, 50, 62, 80.0]), np.array([0.5, 2, NAN, 40])
COHORT = replace(
    binary_cohort(np.column_stack([AGE, CRP, [0, 1, 1, NAN], [0, 1, 2, 1]]), np.zeros(4)),
    names=("age", "CA 19-9", "sex", "grade"),
    levels={"sex": ("female", "Male"), "grade": ("1", "2", "3")},
)


def columns(text):
    return parse_term(text).learned(COHORT).columns(COHORT)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("log(`CA 19-9`)", np.log(CRP)),
        ("min(`ca 19-9`, 10) * AGE", np.minimum(CRP, 10) * AGE),
        ("(age / 10)^-2 - 0.3", (AGE / 10) ** -2 - 0.3),
        ("-age**2", -(AGE**2)),
        ("2^(age/50)^2", 2 ** ((AGE / 50) ** 2)),
        ("age - 10 - 5 × 2", AGE - 20),
        ("sex == ‘male’", [0, 1, 1, NAN]),
        ("'male' != sex", [1, 0, 0, NAN]),
        ("grade = 2.0", [0, 1, 0, 1]),
        ("35 < age ≤ 62", [0, 1, 1, 0]),
        ("(`CA 19-9` > 1) * (sex == 'male')", [0, 1, NAN, NAN]),
        ("`CA 19-9`^0", [1, 1, NAN, 1]),
        ("sex == 'male' or age > 70", [0, 1, 1, 1]),
        ("`CA 19-9` > 1 and age > 70", [0, 0, 0, 1]),
        ("grade not in (1, 3) and `CA 19-9` < 9", [0, 1, 0, 0]),
        ("age * sex", [0, 50, 62, NAN]),
    ],
)
def test_a_term_gives_the_hand_calculation(text, expected):
    (values,) = columns(text).values()
    assert values == pytest.approx(expected, abs=1e-12, nan_ok=True)


def test_a_spline_has_the_columns_that_hmisc_gives():
    # rcspline.eval(c(35, 50, 62, 80), knots = c(40, 55, 65, 75), inclx = TRUE)
    expected = [
        [35, 50, 62, 80],
        [0, 0.8163265306, 8.692244898, 42.8571428571],
        [0, 0, 0.28, 7.3469387755],
    ]
    found = np.array(list(columns("spline(age, 40, 55, 65, 75)").values()))
    assert found == pytest.approx(np.array(expected), abs=1e-9)


def test_what_training_fixed_holds_for_other_rows():
    term = parse_term("spline(age, 3) * grade").learned(COHORT.take(np.arange(2)))
    assert term.parts[0].knots == (36.5, 42.5, 48.5)
    found = term.columns(COHORT)
    assert list(found) == [f"(spline(age, 3)[{k}])*(grade == '2')" for k in (1, 2)]
    assert next(iter(found.values())) == pytest.approx([0, 50, NAN, 80], nan_ok=True)


def test_commas_inside_brackets_and_names_do_not_split_terms():
    terms = parse_terms("spline(age), min(tmb,50),`1,25-OH D`*sex")
    assert [term.markers for term in terms] == [("age",), ("tmb",), ("1,25-OH D", "sex")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("__import__('os')", "no function '__import__'"),
        ("age.real[0]", "but there is '\\['"),
        ("CA 19-9", "backticks"),
        ("log(age - 50)", "no value in 2 rows"),
        ("log(sex)", "holds categories"),
        ("age == 'old'", "holds numbers"),
        ("log(spline(age))", "several columns"),
        ("spline(age, 70, 40, 55)", "knots in order"),
        ("min(age)", "takes two"),
        ("agee", "Did you mean 'age'"),
        ("2 + 2", "names no marker"),
        pytest.param("(" * 5_000 + "age" + ")" * 5_000, "nested 20 deep", id="deep"),
        pytest.param("age" + "+age" * 5_000, "100 parts", id="long"),
        pytest.param("a" * 200_000, "limit", id="huge"),
        pytest.param("0<(" * 15 + "age" + ")<2" * 15, "100 parts", id="doubling"),
        pytest.param("age in (" + "1," * 5_000 + "1)", "100 parts", id="list"),
        ("*".join(["spline(age, 1, 2, 3, 4, 5, 6, 7)"] * 4), "columns"),
    ],
)
def test_anything_else_is_refused_by_name(text, message):
    began = process_time()
    with pytest.raises(InputError, match=message):
        columns(text)
    assert process_time() - began < 1


PIECES = [*"()+-*/^,<>`'\" .", "==", "age", "sex", "grade", "log(", "min(", "spline(", "3", "1e999"]
PIECES += [" and ", " or ", " not ", " in ("]


@settings(max_examples=500)
@given(st.text() | st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_any_text_gives_a_term_or_a_message(text):
    with suppress(InputError):
        for values in columns(text).values():
            assert values.shape == (4,)
            assert not np.isinf(values).any()
