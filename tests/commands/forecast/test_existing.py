"""Forecasts for predictors that were made elsewhere."""

import numpy as np
import pytest
from made_up import claimed, labs, rows
from scipy.special import ndtr

import labshift
from labshift.predictors.formula import Formula

OPTIONS = {"outcome": "y", "quiet": True, "jobs": 1}
OLD = Formula(name="old", link="logit", intercept=-0.72, terms={"x1": 1.2, "x2 > 9": 1.0})


def test_the_next_lab_is_that_of_validate():
    table, options = labs(shift=0.5), {"models": OLD, "score": "x2", "site": "lab", **OPTIONS}
    result, tested = labshift.forecast(table, **options), labshift.validate(table, **options)
    both = result.forecast.merge(tested.summary, on=["model", "metric"], suffixes=("", "_mean"))
    assert len(both) == len(result.forecast)
    assert list(both.lower) == pytest.approx(list(both.pi_lower))
    assert "calibration_slope" not in set(rows(both, model="x2").metric)
    assert list(result.contrasts.estimate) == pytest.approx(list(tested.contrasts.estimate))
    assert list(result.markers.marker) == ["x1"]
    assert set(result.remedies.model) == {"old"}
    assert claimed(result, "comparisons")


def test_a_shift_costs_what_the_closed_form_says():
    """At the midway cut-off, normal scores d apart have an accuracy of Φ(d / 2 / √(1 + τ²))."""
    table = labs(sites=1, size=30_000)
    result = labshift.forecast(table, models=OLD, score="x1", cutoff=0.6, **OPTIONS)
    curve = rows(result.stress, metric="accuracy")
    assert set(curve.model) == {"old", "x1"}
    assert list(curve.estimate) == pytest.approx(
        list(ndtr(0.6 / np.sqrt(1 + curve.tau2))), abs=0.01
    )


def test_a_cox_formula_that_calls_everyone_positive_has_a_forecast():
    formula = Formula(
        name="f",
        link="cox",
        horizon=5,
        baseline_survival=0.6,
        threshold=0.01,
        centre=5,
        terms={"marker_01": 0.5},
    )
    options = OPTIONS | {"outcome": "relapse", "time": "years", "where": "lab == 'east'"}
    result = labshift.forecast(labshift.example("survival"), models=formula, **options)
    assert rows(result.forecast, metric="sensitivity").estimate.item() > 0.95
