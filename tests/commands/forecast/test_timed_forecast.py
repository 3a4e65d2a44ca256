"""Forecasts for a time-to-event outcome."""

import numpy as np
import pandas as pd
import pytest

import labshift
from labshift.core.errors import InputError

TIMED = {"outcome": "event", "time": "time", "horizon": 5, "folds": 3, "quiet": True, "jobs": 1}


def followed(size, competing=False):
    """Site 0 ends before the horizon, and site 3 has three times the hazard."""
    rng = np.random.default_rng(0)
    x, site = rng.normal(size=size), np.arange(size) % 4
    ends = [
        rng.uniform(0, np.array([4, 8, 15, 40])[site]),
        rng.exponential(10 * np.exp(-x) / np.where(site == 3, 3, 1)),
        rng.exponential(15, size) if competing else np.full(size, np.inf),
    ]
    columns = {"time": np.min(ends, axis=0), "event": np.argmin(ends, axis=0), "site": site}
    return pd.DataFrame(columns | {"x": x}), (ends[1] <= np.minimum(5, ends[2])) * 1


@pytest.mark.parametrize("competing", [None, 2])
def test_the_next_lab_has_the_range_that_validate_gives(competing):
    table, _ = followed(320, competing)
    options = TIMED | {"site": "site", "models": "cox", "competing": competing}
    result = labshift.forecast(table, target="uno_c>=0.6", skip_remedies=True, **options)
    validated = labshift.validate(table, **options)
    ranges = validated.summary.query("scheme == 'external'").set_index("metric")
    found = result.tables["forecast"].set_index("metric")
    assert set(ranges.index) - set(found.index) == {
        "c_index",
        "log_loss",
        "scaled_brier",
        "hazard_slope",
    }
    assert found[["estimate", "lower", "upper"]].to_numpy() == pytest.approx(
        ranges.loc[found.index, ["estimate", "pi_lower", "pi_upper"]].to_numpy()
    )
    assert result.tables["net_benefit"].equals(
        validated.tables["net_benefit"].drop(columns="scheme")
    )
    codes = {claim.code for claim in result.claims}
    assert {"over_time", "target"} <= codes
    assert not {"target_missed", "no_bridge_is_enough"} & codes


def test_one_site_is_forecast_as_its_uncensored_outcome_would_be():
    table, truth = followed(3000)
    rows = table.site == 1
    alone = table[rows].drop(columns="site")
    timed = labshift.forecast(alone, models="cox", threshold=0.4, **TIMED)
    found = timed.tables["forecast"].set_index("metric")
    assert "calibration_slope" not in found.index
    assert found.prevalence.iloc[0] == pytest.approx(truth[rows].mean(), abs=0.04)
    cases, controls = (alone.x[truth[rows] == label].to_numpy() for label in (1, 0))
    assert found.estimate["auc"] == pytest.approx((cases[:, None] > controls).mean(), abs=0.03)


def test_recalibrating_helps_where_the_hazard_differs():
    table, _ = followed(800)
    remedies = labshift.forecast(table, site="site", models="cox", **TIMED).tables["remedies"]
    local = remedies.query("remedy == 'recalibrate_100' and metric == 'log_loss'").iloc[0]
    assert (local.sites, local.left_out) == (3, 1)
    assert local.estimate < -0.02
    assert not remedies.remedy.str.startswith("controls").any()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"prevalence": 0.1}, "follow-up gives the risk"),
        ({"target": "uno_c>=0.6"}, "several sites"),
    ],
)
def test_what_cannot_be_forecast_is_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        labshift.forecast(followed(100)[0].drop(columns="site"), **TIMED, **options)
