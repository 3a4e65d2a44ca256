"""Markers are judged many at a time."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import ndtri
from scipy.stats import rankdata

from labshift.evaluation.treatment.ranks import normal_scores

SHAPES = {
    "tied": lambda x: x.round(1),
    "counts": lambda x: np.floor(np.exp(x - 1)),
    "three": lambda x: np.digitize(x, [-1, 1]),
    "binary": lambda x: 1.0 * (x > 0),
    "outlier": lambda x: np.append(x[1:], 1e9),
    "gappy": lambda x: np.where(x > 1.5, np.nan, x),
}


@pytest.mark.parametrize("design", [{}, {"site": "site"}, {"patient": "patient"}])
def test_a_marker_among_others_is_judged_as_it_is_alone(trial, run, design):
    trial = trial.assign(**{name: shape(trial.x.to_numpy()) for name, shape in SHAPES.items()})
    trial["patient"] = trial.groupby("arm").cumcount() // 2 * 2 + trial.arm
    names = ["x", *SHAPES]
    together = run(trial, markers=names, **design)
    for name in names:
        alone = run(trial, markers=name, **design)
        for table, key in ("gains", "rule"), ("markers", "marker"), ("summary", "marker"):
            among = together.tables[table].query(f"{key} == @name").reset_index(drop=True)
            own = among.columns.difference(["p_adjusted", "beats_both"])
            pd.testing.assert_frame_equal(among[own], alone.tables[table][own], atol=1e-7)


def test_every_marker_whose_model_gives_one_advice_is_named_for_that(make_trial, run):
    trial = make_trial(300, logits=lambda x, arm: 0.5 - 2 * arm).drop(columns="site")
    trial = trial.join(pd.DataFrame(np.random.default_rng(1).random((300, 40))).add_prefix("n"))
    result = run(trial, markers=None, models="none")
    assert result.summary.query("measure == 'p_neg'")["apparent"].max() == 0
    turned = run(trial.assign(arm=1 - trial.arm), markers=None, models="none")
    assert (turned.summary.query("measure == 'p_neg'")["apparent"] == 1).all()
    codes = {finding.code for finding in turned.findings}
    assert "empty_subgroup" in codes and "subgroup_lacks_arm" not in codes


@settings(max_examples=50, deadline=None, derandomize=True)
@given(st.integers(0, 999), st.integers(1, 40), st.integers(1, 5))
def test_normal_scores_are_those_of_scipys_ranks(seed, rows, markers):
    values = np.random.default_rng(seed).choice([-1, 0, 0.5, 7, np.nan], (markers, rows))
    known = np.isfinite(values).sum(axis=1, keepdims=True).clip(1)
    expected = ndtri((rankdata(values, axis=1, nan_policy="omit") - 0.5) / known)
    assert normal_scores(values) == pytest.approx(expected, nan_ok=True)
