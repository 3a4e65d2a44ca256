"""What the Methods say was done is what was done."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import labshift
from labshift.evaluation.results.added_value import _ordered_folds
from labshift.outcomes.binary.outcome import binary_cohort

RNG = np.random.default_rng(0)
CASE = np.arange(240) % 2
TABLE = pd.DataFrame(
    {"y": CASE, "a": np.exp(RNG.normal(CASE)), "b": RNG.normal(CASE), "lab": np.arange(240) // 120}
)
QUIET = {"outcome": "y", "quiet": True, "jobs": 1}


def paper_of(result):
    methods, results, *_ = result.document.manuscript().sections
    return " ".join([*methods.blocks, *results.blocks])


@pytest.mark.parametrize(
    ("rule", "words"), [(None, "regression on order statistics"), ("half", "half that limit")]
)
def test_values_beyond_a_limit_are_counted_and_their_stand_in_is_stated(rule, words):
    low = TABLE.a < 0.5
    table = TABLE.assign(a=TABLE.a.astype(str).mask(low, "<0.5"))
    paper = paper_of(labshift.fit(table, markers="a,b", detection_limits=rule, **QUIET))
    assert words in paper
    assert f"{low.sum()} values lay beyond an assay's limit" in paper


def test_a_lone_markers_gap_is_filled_as_stated():
    table = TABLE.assign(b=TABLE.b.mask(np.arange(240) < 20))
    fitted = labshift.fit(table, markers="b", transform="none", **QUIET)
    assert "the average of the training cases' and controls' means" in paper_of(fitted)
    midway = table.groupby("y").b.mean().mean()
    with pytest.warns(UserWarning, match="1 row"):
        risks = fitted.predict(pd.DataFrame({"b": [np.nan, midway]}), extrapolate=True).risk
    assert risks[0] == pytest.approx(risks[1], abs=0.01)


def test_a_target_is_stated_in_the_digits_that_it_was_given_in():
    fitted = labshift.fit(TABLE, markers="a,b", threshold="specificity=0.975", **QUIET)
    assert "a specificity of 97.5%" in paper_of(fitted)


def test_two_sites_are_said_to_leave_no_shift_to_learn():
    tested = labshift.validate(TABLE, site="lab", models="robust_lasso", folds=2, **QUIET)
    assert "learned nothing of shifts between sites" in paper_of(tested)


def test_the_folds_of_the_added_value_keep_matched_sets_whole():
    cohort = binary_cohort(TABLE[["a", "b"]].to_numpy(), CASE)
    fold, _ = _ordered_folds(replace(cohort, matched=np.arange(240) // 2), False, 0)
    assert (fold[::2] == fold[1::2]).all()
    assert fold.max() > 1


def test_a_given_prevalence_is_not_forced_on_each_subgroup():
    rng = np.random.default_rng(1)
    old = rng.random(3000) < 0.5
    risk = 1 / (1 + np.exp(1.7 - 1.6 * old - rng.normal(size=3000)))
    table = pd.DataFrame({"y": 1 * (rng.random(3000) < risk), "true": risk, "old": old})
    tested = labshift.validate(table, risk="true", by="old", prevalence=table.y.mean(), **QUIET)
    assert {"auc", "sensitivity", "calibration_slope"} <= set(tested.subgroups.metric)
    assert not {"calibration_intercept", "oe_ratio", "ppv"} & set(tested.subgroups.metric)


def test_only_a_model_that_shrinks_its_panel_is_said_to():
    options = {"markers": "a,b", "max_markers": 1, **QUIET}
    assert "and shrunk by" in paper_of(labshift.fit(TABLE, model="lasso", **options))
    assert "and shrunk by" not in paper_of(labshift.fit(TABLE, model="stepwise", **options))
