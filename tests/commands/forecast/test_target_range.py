"""Calibration can miss on either side, so its target is a range."""

import pytest
from made_up import labs

import labshift
from labshift.core.target import Target, parse_targets
from labshift.metrics.catalogue import METRICS


@pytest.mark.parametrize("metric", ["calibration_slope", "calibration_intercept", "oe_ratio"])
def test_a_single_value_is_refused_with_a_range_that_can_be_typed(metric):
    with pytest.raises(labshift.InputError, match="needs a range") as refusal:
        Target.parse(f"{metric}=1", METRICS)
    low, high = parse_targets(str(refusal.value).split("'")[-2], METRICS)
    values = [-3, (low.value + high.value) / 2, 3]
    assert (low.met(values) & high.met(values)).tolist() == [False, True, False]


def test_a_range_is_met_only_by_labs_between_its_ends():
    options = {"outcome": "y", "site": "lab", "folds": 3, "jobs": 1, "quiet": True}
    target = "calibration_slope>=0.8,calibration_slope<=1.2"
    result = labshift.forecast(
        labs(sites=4), models="logistic", target=target, skip_remedies=True, **options
    )
    above, below, between = result.targets["probability"]
    assert 0 < between < min(above, below)
    assert between == pytest.approx(above + below - 1)
