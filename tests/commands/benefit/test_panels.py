"""Markers are judged many at a time, and very many of them in one draw of the folds first."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import ndtri
from scipy.stats import rankdata

from labshift.commands.benefit import judging
from labshift.commands.benefit.selection.ranks import normal_scores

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


def test_drawing_the_folds_once_for_most_markers_changes_no_leading_rule(
    make_trial, run, monkeypatch
):
    trial = make_trial(400, logits=lambda x, arm: -2.5 * (arm - 0.5) * x).drop(columns="site")
    noise = np.random.default_rng(1).normal(size=(400, 1100))
    trial = trial.join(pd.DataFrame(noise).add_prefix("n"))
    quick = run(trial, markers=None, models="none")
    monkeypatch.setattr(judging, "_WORTH_NARROWING", np.inf)
    whole = run(trial, markers=None, models="none")
    draws = quick.markers.set_index("marker")["draws"]
    assert (whole.markers["draws"] == 10).all() and 0.4 < (draws == 1).mean() < 0.8
    pd.testing.assert_frame_equal(quick.gains[:20], whole.gains[:20])
    assert quick.gains["beats_both"].sum() == whole.gains["beats_both"].sum() == 1
    assert (draws[quick.gains["rule"][:200]] == 10).all()
    assert (draws[quick.gains.query("p_value < 0.1")["rule"]] == 10).all()


@settings(max_examples=50, deadline=None, derandomize=True)
@given(st.integers(0, 999), st.integers(1, 40), st.integers(1, 5))
def test_normal_scores_are_those_of_scipys_ranks(seed, rows, markers):
    values = np.random.default_rng(seed).choice([-1, 0, 0.5, 7, np.nan], (markers, rows))
    known = np.isfinite(values).sum(axis=1, keepdims=True).clip(1)
    expected = ndtri((rankdata(values, axis=1, nan_policy="omit") - 0.5) / known)
    assert normal_scores(values) == pytest.approx(expected, nan_ok=True)
