import numpy as np
import pytest

import labshift
from labshift.core.errors import InputError
from labshift.evaluation.planning import riley
from labshift.outcomes.survival.planning import EventRate
from labshift.stats.cox import fit_cox
from labshift.stats.follow_up import FollowUp

TIMED = {"outcome": "relapse", "time": "years", "horizon": 5, "site": "lab"}


def plan(data=None, **options):
    data = labshift.example("survival") if data is None else data
    return labshift.plan(data, **TIMED | {"quiet": True, "jobs": 1} | options)


def test_riley_gives_the_values_of_pmsampsize():
    events = EventRate(0.065, 2.07, 2)
    assert events.largest_r2 == pytest.approx(0.555, abs=5e-4)
    assert riley(0.051, 30, events)[:2] == (5143, 1039)
    assert riley(0.051, 25, events)[:2] == (4286, 866)


@pytest.mark.parametrize("rate", [0.02, 0.065, 0.4])
def test_the_third_size_is_the_least_that_knows_the_risk_to_five_points(rate):
    def margin(patients):
        ends = rate + np.array([-1.96, 1.96]) * np.sqrt(rate / (patients * 2.07))
        return np.abs(np.exp(-2 * ends) - np.exp(-2 * rate)).max()

    size = riley(0.1, 5, EventRate(rate, 2.07, 2)).overall_risk
    assert margin(size) <= 0.05 < margin(size - 1)


def test_a_pilot_gives_its_rate_its_parameters_and_the_r2_of_the_true_score():
    data = labshift.example("survival").assign(grade=np.resize(list("abc"), 1000))
    row = plan(data, model="cox").riley.iloc[0]
    assert row["rate"] == pytest.approx(data["relapse"].sum() / data["years"].sum())
    assert row["parameters"] == 9 + 2
    score = data.eval("age / 9 + marker_01 + marker_02 + marker_03").to_numpy()[:, None]
    follow_up = FollowUp(data["years"].to_numpy(), data["relapse"].to_numpy())
    site = data["lab"].factorize()[0]
    true, null = (fit_cox(score, follow_up, site, ridge).log_likelihood for ridge in (0, 1e12))
    assert -0.03 < row["r2"] + np.expm1(2 * (null - true) / len(data)) < 0


def test_noise_needs_a_stated_r2():
    with pytest.raises(InputError, match="--r2"):
        plan(markers="marker_05,marker_06", model="cox")
    assert plan(markers="marker_05,marker_06", r2=0.051).riley["patients"][0] == 343


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"labs": [4]}, "simulates no designs"),
        ({"target": "auc>=0.7"}, "simulates no designs"),
        ({"r2": 0.1, "model": "cox"}, "nothing is fitted"),
        ({"competing": 2}, "competing"),
    ],
)
def test_what_cannot_be_done_for_times_is_refused(options, cause):
    with pytest.raises((InputError, TypeError), match=cause):
        plan(**options)
