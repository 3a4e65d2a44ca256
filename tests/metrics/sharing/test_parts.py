"""The pieces that make a site's summary fit to send."""

from collections import defaultdict
from itertools import product

import numpy as np
import pytest
from scipy.special import expit

from labshift.metrics import curves
from labshift.metrics.sample import Sample
from labshift.metrics.sharing.bands import bands_of, roc_corners, spread_out
from labshift.metrics.sharing.ledger import Ledger, blurred, classes_of
from labshift.metrics.sharing.rounding import rounded
from labshift.metrics.thresholds import benefit_estimates
from labshift.pooling.labs import Labs


def site(rows, seed, shift=0.0):
    rng = np.random.default_rng(seed)
    logits = 1.3 * rng.normal(size=rows) - 0.5
    return Sample((rng.random(rows) < expit(logits + shift)).astype(int), expit(logits), 0.3)


def test_pooling_rounded_summaries_moves_no_result_by_a_fifth_of_its_error():
    exact = Labs.of([site(rows, rows, shift) for rows, shift in [(24, 0.5), (40, 0), (90, -0.4)]])
    coarse = Labs([rounded(one) for one in exact.sites])
    for metric in ("auc", "brier", "calibration_intercept", "calibration_slope", "oe_ratio"):
        one, other = exact.pooled(metric), coarse.pooled(metric)
        ends = [[found.estimate, found.lower, found.upper] for found in (one, other)]
        assert ends[0] == pytest.approx(ends[1], abs=(one.upper - one.lower) / 4 / 5)


def test_bands_lie_on_the_true_roc_curve_and_give_nearly_the_true_net_benefit():
    sample = site(600, 1)
    ledger = Ledger(classes_of(sample), None, [sample.called])
    bands = bands_of(sample, 0.3, ledger, score=False)
    assert len(bands) > 8
    for band, corner in zip(bands[::-1], roc_corners(bands), strict=True):
        above = sample.risk > band.above
        assert corner == pytest.approx([above[~sample.case].mean(), above[sample.case].mean()])
    shared, true = (benefit_estimates(one, curves.RISK_GRID) for one in (spread_out(bands), sample))
    assert shared[0, 0, :70] == pytest.approx(true[0, 0, :70], abs=0.015)


def test_a_patient_with_many_rows_counts_once():
    everyone, first = np.ones(40, bool), np.arange(40) < 8
    assert Ledger([everyone], None).allows(first)
    assert not Ledger([everyone], np.arange(40) // 2).allows(first)


def test_no_small_cell_of_two_models_cross_table_can_be_told_from_its_neighbours():
    """Every cross-table of 16 cases, grouped by all that is then shown of it."""
    shown = defaultdict(list)
    for cells in (cells for cells in product(range(17), repeat=4) if sum(cells) == 16):
        mine, theirs = np.repeat([[1, 1, 0, 0], [1, 0, 1, 0]], cells, axis=1)
        model, reference = (Sample(np.ones(16, int), calls * 1.0) for calls in (mine, theirs))
        called = blurred(model, reference).called
        assert called.sum() == theirs.sum()
        shown[mine.sum(), called.sum(), (called & model.called).sum()].append(cells)
    for (mine, theirs, _), (cells, *others) in shown.items():
        in_their_own_tables = {mine, theirs, 16 - mine, 16 - theirs}
        if min(in_their_own_tables) > 0 and not others:
            assert not {*cells} & {1, 2, 3, 4} - in_their_own_tables, cells
