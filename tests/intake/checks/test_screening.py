"""Copies of the outcome, confounded sites and hidden codes for missing."""

import numpy as np
import pandas as pd
import pytest
from intake.forms import codes, read

from labshift import InputError

SIZE = 600


@pytest.mark.parametrize(
    "copy",
    [
        lambda case, n: case * (1 + n % 4),
        lambda case, n: np.sin(n) / 3 - case,
        lambda case, n: np.where(case, 1 + 2 * (n % 2), 2),
        lambda case, n: np.where(case, np.where(n % 2, "mild", "severe"), "healthy"),
        lambda case, n: np.where(case, 1 + n % 4, np.nan),
    ],
)
def test_copy_of_the_outcome_is_refused_until_named(labs, copy):
    labs["grade"] = copy(labs["disease"].to_numpy(), np.arange(SIZE))
    with pytest.raises(InputError, match=r"'grade' alone separates.*--exclude grade.*--markers"):
        read(labs)
    assert "grade" not in read(labs, exclude="grade").cohort.names
    assert "grade" in read(labs, markers="age,grade").cohort.names


def test_copy_needs_fifty_in_each_class_and_no_exception(labs):
    labs["grade"] = labs["disease"]
    assert "grade" in read(labs.groupby("disease").head(49)).cohort.names
    with pytest.raises(InputError, match="likely a copy"):
        read(labs.groupby("disease").head(50))
    labs.loc[0, "grade"] = 1 - labs.loc[0, "grade"]
    assert "grade" in read(labs).cohort.names


def test_sites_of_one_class_each_are_refused(labs):
    with pytest.raises(InputError, match="site and outcome cannot be told apart"):
        read(labs.assign(disease=labs["lab"].isin(["north", "east"])))


@pytest.mark.parametrize("skewed", [False, True])
@pytest.mark.parametrize("spikes", [[-9], [999], [998, 999], [-99, -9]])
def test_spike_is_urgent_until_declared(labs, skewed, spikes):
    normal = np.random.default_rng(3).standard_normal(SIZE)
    labs["x"] = (np.exp(3 + normal) if skewed else 50 + 9 * normal).round(1)
    labs.loc[118:141, "x"] = np.resize(spikes, 24)
    findings, each = read(labs).findings, 12 // len(spikes)
    assert len(findings) == len(spikes)
    for finding, spike in zip(sorted(findings, key=str), sorted(spikes, key=str), strict=True):
        assert finding.urgent
        assert (
            f"'x' is exactly {spike} in {2 * each} rows ({each} at north and {each} at east)"
            in str(finding)
        )
        assert f"--missing x={spike}" in finding.remedy
    assert codes(read(labs, missing={"x": spikes})) == []


ORDINARY = {
    "counts": lambda rng: rng.negative_binomial(0.3, 0.002, SIZE),
    "poisson": lambda rng: rng.poisson(9, SIZE),
    "zero-inflated": lambda rng: rng.negative_binomial(3, 0.1, SIZE) * (rng.random(SIZE) < 0.5),
    "pack-years": lambda rng: rng.gamma(2, 12, SIZE).round() * (rng.random(SIZE) < 0.4),
    "rare species": lambda rng: rng.lognormal(5, 2, SIZE).round() * (rng.random(SIZE) < 0.05),
    "ceiling": lambda rng: rng.normal(90, 10, SIZE).clip(max=100).round(),
    "floor": lambda rng: rng.lognormal(0, 1, SIZE).clip(min=0.5).round(2),
    "half the limit": lambda rng: np.where((x := rng.lognormal(0, 1, SIZE)) < 0.4, 0.2, x),
    "in fives": lambda rng: 5 * rng.normal(30, 4, SIZE).round(),
    "change": lambda rng: rng.normal(5, 2.5, SIZE).round(),
}


@pytest.mark.parametrize("kind", ORDINARY)
def test_ordinary_markers_raise_nothing(labs, kind):
    for seed in range(4):
        rng = np.random.default_rng(seed)
        markers = {f"x{n}": ORDINARY[kind](rng) for n in range(8)}
        assert codes(read(labs[["lab", "disease"]].assign(**markers))) == []


def test_many_spikes_make_few_findings(labs):
    labs.iloc[:20, 4:] = -9
    assert len(read(labs).findings) == 6
    assert codes(read(labs, missing="-9")) == []


def test_public_data(shared_data):
    (spike,) = read(shared_data / "heart.csv", site="site").findings
    assert "'chol' is exactly 0 in 172 rows (123 at switzerland and 49 at va)" in str(spike)
    crc = read(shared_data / "crc.csv", outcome="crc", site="study")
    assert codes(crc) == []
    np.testing.assert_array_equal(
        crc.cohort.markers, pd.read_csv(shared_data / "crc.csv").iloc[:, 3:]
    )
    ist = read(shared_data / "ist.csv", outcome="dead_or_dependent_6m", site="COUNTRY")
    assert (ist.dropped, len(ist.cohort.site_names), codes(ist)) == (150, 35, ["rows_left_out"])
