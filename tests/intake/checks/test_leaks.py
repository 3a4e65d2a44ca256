"""Follow-up among the markers, and training rows in an external table."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from intake.forms import read
from intake.people import visits

import labshift
from labshift import InputError
from labshift.commands.predictors import read_for_models
from labshift.commands.validate.options import ValidateOptions
from labshift.intake.roles.copies import copied_rows


@pytest.mark.parametrize("command", ["check", "validate", "fit", "forecast", "benefit", "plan"])
def test_follow_up_is_refused_by_every_command(other, command):
    table = pd.read_csv(other / "follow_up.csv").assign(arm=[0, 1] * 100)
    options = {"treatment": "arm"} if command == "benefit" else {}
    with pytest.raises(InputError, match=r"--exclude PFS_Months,PFS_Event.*--markers"):
        getattr(labshift, command)(table, outcome="y", site="site", quiet=True, **options)


def test_follow_up_is_read_once_named(other):
    path, roles = other / "follow_up.csv", {"outcome": "y", "site": "site"}
    assert read(path, **roles, exclude="PFS_Months,PFS_Event").cohort.names == ("age",)
    assert read(path, **roles, markers="age,PFS_Months").cohort.names == ("age", "PFS_Months")


LATE = (
    "OS,OS.time,os_months,OSMonths,rfstime,DFS_STATUS,futime,days_to_death,vital_status,"
    "Overall Survival (Months),days_to_last_follow_up,FollowUpYears,time_to_relapse,censored,"
    "death_30d,survtime,recurrence_free_months,fu_days"
)
EARLY = (
    "OS9,DSS1,prior_recurrence,metastasis,time,status,age_years,days_in_hospital,FOS,5-FU,MOS,"
    "death receptor 5,survivin,smoking_status,time_to_treatment,vital capacity,STAT1,"
    "disease_duration,years,dose,OSM,CD4,TIMD4,MTHFD1,event"
)


def test_names_of_follow_up(labs):
    labs = labs[:60].assign(new=np.random.default_rng(0).exponential(size=60))
    for name in LATE.split(","):
        with pytest.raises(InputError, match="looks like follow-up"):
            read(labs.rename(columns={"new": name}))
    for name in EARLY.split(","):
        assert name in read(labs.rename(columns={"new": name})).cohort.names
    with pytest.raises(InputError, match="'time' looks like follow-up"):
        read(labs.rename(columns={"new": "time", "disease": "DEATH_EVENT"}), outcome="DEATH_EVENT")


def test_the_gene_efs_is_no_follow_up():
    assert "EFS" in read(visits(each=1, markers=120).rename(columns={"x7": "EFS"})).cohort.names


def external(first, second, **options):
    given = ValidateOptions(**{"outcome": "disease", "site": "lab", "models": "lasso"} | options)
    return read_for_models(first, replace(given, external=second)).intakes[-1]


@pytest.mark.parametrize("count", [1, 25])
@pytest.mark.parametrize(
    "saved",
    [
        lambda t: t,
        lambda t: t.round(2),
        lambda t: t.map(lambda cell: float(f"{cell:.2g}") if isinstance(cell, float) else cell),
        lambda t: t.assign(x3=np.nan),
        lambda t: t.assign(x3=t.x3.mask(t.index < 125)),
        lambda t: t.assign(x3=t.x3 * 1.7, x4=t.x4 + 0.1),
    ],
)
def test_training_rows_in_the_external_table_are_counted(count, saved):
    table = visits(each=1, patients=200).drop(columns="who")
    second = saved(table[120 - count :]).assign(lab="new").iloc[::-1, ::-1]
    with pytest.raises(InputError, match=rf"^{count} of the {80 + count} rows .* training data"):
        labshift.validate(table[:120], external=second, outcome="disease", site="lab", quiet=True)
    assert len(external(table[:120], saved(table[120:])).cohort) == 80


@pytest.mark.parametrize("markers", [1, 3, 8, 14, 30])
def test_rows_that_agree_by_chance_are_no_copies(markers):
    rng = np.random.default_rng(markers)
    values = 1.0 * (rng.normal(size=(900, markers)) + 2 * rng.normal(size=(900, 1)) > 1)
    values[:, 0] = rng.integers(40, 80, 900)
    assert not copied_rows(values[:600], values[600:]).any()


def test_copies_among_binary_markers():
    values = np.random.default_rng(0).integers(2, size=(500, 40)).astype(float)
    assert copied_rows(values[:300], values[260:]).sum() == 40


@pytest.mark.parametrize("each", [2, 3])
def test_other_samples_of_training_patients_are_refused(each):
    table = visits(each=each).rename(columns={"who": "subject"})
    later = table.index % each == 0
    with pytest.raises(InputError, match="60 patient IDs"):
        external(table[~later], table[later].assign(lab="new"))


def test_an_external_table_may_number_its_own_patients():
    first, second = visits(seed=1), visits(seed=2)
    assert len(external(first, second.assign(lab="new"), patient="who").cohort) == 180
    with pytest.raises(InputError, match="60 patient IDs"):
        external(first, second, patient="who")  # the same IDs at the same sites
