import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from labshift import InputError
from labshift.outcomes.binary.outcome import binary_cohort
from labshift.preprocessing.harmonise import Harmoniser
from labshift.preprocessing.preparation import Preparation
from labshift.preprocessing.transform import transformed
from labshift.training.recipe import Recipe

NAN = np.nan


def cohort(rows, site=None, **changes):
    markers = np.array(rows, float)
    return replace(binary_cohort(markers, np.arange(len(markers)) % 2, site), **changes)


def design(training, new, **options):
    return Preparation.learn(Recipe("m", None, **options), training).design(new, same_sites=False)


def test_log_adds_one_only_where_a_marker_has_zeros():
    logs = transformed(cohort([[1, 0], [np.e, 3]]), "log").markers
    assert logs == pytest.approx(np.array([[0, 0], [1, np.log(4)]]))


def test_a_zero_that_training_never_saw_becomes_half_the_least_value():
    new = design(cohort([[4], [8], [9]]), cohort([[0], [1]]), transform="log")
    assert new[:, 0] == pytest.approx(np.log([2, 1]))


def test_log_relative_leaves_clinical_covariates_out_of_the_total():
    markers = transformed(cohort([[1, 3, 60], [0, 0, 70]]), "log-relative", ("x3",)).markers
    assert markers[0] == pytest.approx([np.log10(0.25001), np.log10(0.75001), 60])
    assert markers[1] == pytest.approx([-5, -5, 70])


def test_ranks_are_within_rows_and_skip_missing_values():
    markers = transformed(cohort([[5, 1, 5, 9], [2, NAN, 1, NAN]]), "rank").markers
    expected = [[0.5, 0.125, 0.5, 0.875], [0.75, NAN, 0.25, NAN]]
    np.testing.assert_allclose(markers, expected)


def test_a_log_of_negative_values_names_the_marker():
    with pytest.raises(InputError, match="negative values in 'x2'"):
        transformed(cohort([[1, -9], [2, 3]]), "log")


def test_missing_and_unseen_values_get_what_training_saw():
    levels = {"x2": ("a", "b", "c", "d")}
    training = cohort([[1, 0, NAN], [2, 0, NAN], [9, 1, NAN], [NAN, 2, NAN]], levels=levels)
    new = cohort([[NAN, 3, 7], [5, 1, 7]], levels=levels)
    assert design(training, new).tolist() == [[2, 0, 0.5, 0.25, 0.25], [5, 0, 0, 1, 0]]


def test_a_marker_that_training_barely_measured_is_ignored():
    markers = np.full((100, 2), NAN)
    markers[:4, 0], markers[:5, 1] = np.arange(4), np.arange(5)
    assert design(cohort(markers), cohort([[9, 9]])).tolist() == [[1.5, 9]]


def test_combat_matches_an_independent_implementation(reference):
    case = json.loads((reference / "combat.json").read_text())
    X, site = np.array(case["X"]), np.array(case["site"])
    combat = Harmoniser.learn(Recipe("m", None, harmonise="combat"), cohort(X, site))
    np.testing.assert_allclose(
        combat.apply(binary_cohort(X, 0 * site, site), True).markers,
        case["harmonised"],
        atol=1e-4,
    )


def test_centring_removes_a_new_sites_shift_even_if_its_code_is_a_training_sites():
    X = np.random.default_rng(0).normal(size=(30, 3))
    training, shifted = cohort(X), cohort(X + 5)
    assert design(training, shifted, harmonise="centre") == pytest.approx(X)


@given(
    arrays(float, (9, 3), elements=st.sampled_from([0, 0, 1, 2.5, 70, NAN])),
    arrays(np.int64, 9, elements=st.integers(0, 3)),
    st.sampled_from([None, "centre", "combat"]),
    st.sampled_from([None, "log", "log-relative", "rank"]),
)
def test_the_design_is_always_finite(markers, site, harmonise, transform):
    whole = cohort(markers, site)
    training, new = whole.take(np.arange(6)), whole.take(np.arange(6, 9))
    assert np.isfinite(design(training, new, harmonise=harmonise, transform=transform)).all()
