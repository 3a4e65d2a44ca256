"""Bands and limits against R and closed forms. A long check has their coverage."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import binomtest

from labshift.evaluation.results.net_benefit import benefit_difference
from labshift.metrics.curves import calibration_curve, equal_groups, spread
from labshift.metrics.sample import Sample
from labshift.metrics.thresholds import benefit_estimates
from labshift.outcomes.binary.scoring import share_of_cases
from labshift.outcomes.survival.metrics.sample import TimedSample
from labshift.pooling.paired import Pair

AT = np.array([0.2])


@pytest.fixture(scope="module")
def sample(reference):
    table = pd.read_csv(reference / "risks.csv")
    return Sample(table["outcome"].to_numpy(), table["risk"].to_numpy())


def uncensored(sample):
    time = np.where(sample.case, 0.5, 2.0)
    seen = {"time": time, "event": sample.outcome, "site": 0 * sample.outcome, "horizon": 1.0}
    return TimedSample(sample.outcome, sample.risk, **seen)


def test_the_calibration_band_is_rs(sample):
    # R 4.5.3: predict(glm(outcome ~ ns(qlogis(risk), ...), binomial), se.fit = TRUE), with knots
    # at the quantiles seq(0.1, 0.9, length = 4), at risks of 0.2, 0.5 and 0.8. It has no ridge.
    in_r = [[0.1926, 0.4495, 0.6942], [0.1520, 0.3957, 0.6331], [0.2410, 0.5044, 0.7492]]
    for rows in sample, uncensored(sample):
        assert calibration_curve(rows)[:, [19, 49, 79]] == pytest.approx(np.array(in_r), abs=3e-3)


def test_the_errors_of_net_benefit_are_those_of_a_mean(sample):
    worth = np.where(sample.case, 1, -0.25)
    each = np.array([worth * (sample.risk > 0.2), -worth * (sample.risk <= 0.2)])
    for rows in sample, uncensored(sample):
        value, se, lower, upper = benefit_estimates(rows, AT)[..., 0].T
        assert value == pytest.approx(each.mean(axis=1))
        assert se == pytest.approx(each.std(axis=1) / len(sample) ** 0.5, rel=0.01)
        assert upper - lower == pytest.approx(2 * 1.96 * se, rel=0.05)


def test_at_a_given_prevalence_they_come_from_sensitivity_and_specificity(sample):
    found, false = (sample.risk[rows] > 0.2 for rows in (sample.case, ~sample.case))
    value, se, *_ = benefit_estimates(sample, AT, prevalence=0.1)[0, :, 0]
    assert value == pytest.approx(0.1 * found.mean() - 0.225 * false.mean())
    assert se**2 == pytest.approx(
        0.1**2 * found.var() / len(found) + 0.225**2 * false.var() / len(false)
    )


def test_where_nobody_is_called_the_limits_are_wilsons():
    rows = Sample(np.arange(50) % 2, np.full(50, 0.1))
    most = binomtest(0, 50).proportion_ci(method="wilson").high
    for sample in rows, uncensored(rows):
        assert benefit_estimates(sample, AT)[0, 2:, 0] == pytest.approx([-most / 4, most])


def test_copies_of_a_patients_row_narrow_nothing(sample):
    patient = np.repeat(np.arange(len(sample)), 3)
    copied = Sample(sample.outcome[patient], sample.risk[patient], patient=patient)
    assert benefit_estimates(copied, AT) == pytest.approx(benefit_estimates(sample, AT), abs=1e-4)
    once, thrice = (calibration_curve(rows)[:, 19:80] for rows in (sample, copied))
    assert thrice == pytest.approx(once, abs=3e-3)
    once, thrice = (share_of_cases(rows, rows.risk > 0.5) for rows in (sample, copied))
    assert thrice == pytest.approx(once, abs=1e-3)


def test_a_difference_in_net_benefit_is_paired(sample):
    rival = Sample(sample.outcome, expit(sample.logits - 1))
    each = np.where(sample.case, 1, -0.25) * ((sample.risk > 0.2) & (rival.risk <= 0.2))
    half = 1.96 * each.std() / len(each) ** 0.5
    for pair in Pair(sample, rival), Pair(uncensored(sample), uncensored(rival)):
        gap = benefit_difference([pair], 0.2, None)
        assert [gap.lower, gap.upper] == pytest.approx(
            each.mean() + np.array([-half, half]), abs=1e-4
        )


def test_groups_and_bars_hold_five_patients_or_more(sample):
    assert sum(equal_groups(sample, 10)).tolist() == [1] * len(sample)
    few = Sample(np.arange(60) % 2, np.r_[np.linspace(0.1, 0.3, 54), [0.9] * 6])
    one_person = Sample(few.outcome, few.risk, patient=np.arange(60).clip(max=54))
    assert spread(few)[-1, 1:] == pytest.approx([0.9, 6])
    assert spread(one_person)[:, 1].max() < 0.9
    for above, up_to, count in spread(sample):
        assert count == ((above < sample.risk) & (sample.risk <= up_to)).sum() >= 5
