"""Sound tables raise no alarm."""

import re
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
from intake.forms import codes, read

import labshift
from labshift.commands.check import command
from labshift.intake.roles.copies import copied_rows


@pytest.mark.parametrize("file", ["abundances.csv", "log_floor.csv"])
def test_a_shared_floor_is_no_spike(other, file):
    assert codes(read(other / file, outcome="y", site="site")) == []


def test_floors_and_codes_are_told_apart(labs):
    rng = np.random.default_rng(0)
    values, absent = rng.normal(50, 4, (600, 12)), rng.random((600, 12)) < 0.1

    def found(markers):
        return codes(read(labs[["lab", "disease"]].join(pd.DataFrame(markers).add_prefix("x"))))

    zeroed = np.where(absent, 0, values)
    assert found(zeroed) == found(np.where(absent, -20, values)) == []
    assert found(zeroed[:, :6] / zeroed[:, :6].sum(axis=1, keepdims=True)) == []
    assert found(zeroed[:, :5]) == ["spike"] * 5
    assert "spike" in found(np.where(absent, -99, values))
    assert "spike" in found(np.where(absent, 999.9, values))


ROLES = {
    "heart.csv": ("disease", "site"),
    "crc.csv": ("crc", "study"),
    "ist.csv": ("dead_or_dependent_6m", "COUNTRY"),
}
# No cholesterol is 0. Five scans have a qi_2 of exactly 1, where its median is 0.004.
TRUE_ALARMS = {"heart.csv": ["'chol' is exactly 0"], "mri_quality.csv": ["'qi_2' is exactly 1"]}


def test_the_public_sets(shared_data, monkeypatch):
    # Reading is most of the cost, so the cohort that `check` read is used again.
    spy = Mock(wraps=command.check_cohort)
    monkeypatch.setattr(command, "check_cohort", spy)
    listed = pd.read_csv(shared_data / "sites" / "manifest.csv").file
    paths = [*(shared_data / name for name in ROLES), *(shared_data / "sites" / f for f in listed)]
    assert len(paths) == 14
    for path in paths:
        outcome, site = ROLES.get(path.name, ("outcome", "site"))
        result = labshift.check(path, outcome=outcome, site=site, quiet=True)
        urgent = [str(finding).split(" in ")[0] for finding in result.findings if finding.urgent]
        assert urgent == TRUE_ALARMS.get(path.name, []), path.name
        assert not re.search(r"from [\d,]+ patients", result.verdict), path.name
        # Without --site, its column must not pass for the patient, nor a site for a copy.
        unsited = read(path, outcome=outcome, site=None)
        assert not unsited.patient_keys, path.name
        assert len(set(unsited.cohort.patients)) > 0.95 * len(unsited.cohort), path.name
        (cohort,) = spy.call_args.args
        for code in cohort.sites[:5]:
            here = cohort.site == code
            assert not copied_rows(cohort.markers[~here], cohort.markers[here]).any(), path.name


def test_times_that_some_sites_round_are_no_patients(shared_data):
    path = shared_data / "survival" / "breast6.csv"
    assert read(path, outcome="event", site=None, exclude="time").cohort.patient is None
