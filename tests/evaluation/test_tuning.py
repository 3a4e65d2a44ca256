"""Among very many sites, the network's tuning is shared."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import labshift
from labshift.evaluation import tuning
from labshift.evaluation.risks import Procedure, leave_one_site_out
from labshift.evaluation.splits import site_splits
from labshift.models import Network
from labshift.outcomes.binary.outcome import binary_cohort
from labshift.training.recipe import Recipe

NETWORK = Recipe("network", Network())


def labs(sites, each=12, markers=3):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(sites * each, markers))
    outcome = values[:, 0] + values[:, 1] ** 2 + rng.logistic(size=len(values)) > 1
    return binary_cohort(values, outcome, np.arange(sites).repeat(each))


def shared(cohort):
    return tuning.shared_tuning(NETWORK, cohort, 1, site_splits(cohort, 1), None)


def test_a_sites_own_rows_never_reach_the_tuning_of_its_model():
    cohort = labs(45)
    own = cohort.site == 7
    markers = np.where(own[:, None], 50 * cohort.markers**3, cohort.markers)
    changed = binary_cohort(markers, cohort.outcome.event ^ own, cohort.site)
    before, after = (
        {key: recipe.estimator.decay for key, recipe in shared(each).items()}
        for each in (cohort, changed)
    )
    assert len(before) == 45 and len(set(before.values())) == tuning.GROUPS
    assert before["site 7"] == after["site 7"]
    assert sum(before[key] != after[key] for key in before) >= 30


def test_no_tuning_is_borrowed_that_saw_a_patient_of_the_site(monkeypatch):
    def train(recipe, rows, seed):
        seen.append(rows.patient)
        return SimpleNamespace(estimator=SimpleNamespace(hidden_=2, decay_=len(seen)))

    monkeypatch.setattr(tuning, "train", train)
    cohort, seen = labs(45), []
    patient = np.arange(len(cohort))
    patient[:240:12] = patient[-240::12]  # The first 20 sites each share one with another site.
    cohort = replace(cohort, patient=patient)
    found = shared(cohort)
    assert len(found) == 45
    for split in site_splits(cohort, 1):
        assert not np.isin(seen[found[split.key].estimator.decay - 1], patient[split.test]).any()


@pytest.mark.parametrize("cohort", [labs(40), labs(41, each=3, markers=60)], ids=["few", "wide"])
def test_few_sites_and_screened_columns_are_tuned_in_each_fit(cohort):
    assert shared(cohort) == {}


def test_it_predicts_as_well_as_tuning_each_fit(monkeypatch):
    def log_loss():
        risks = leave_one_site_out(NETWORK, labs(45, each=20), Procedure(1))
        return risks.all_rows(["log_loss"])["log_loss"].estimate

    quick = log_loss()
    monkeypatch.setattr(tuning, "MANY_SITES", 100)
    assert 0 < abs(quick - log_loss()) < 0.005


@pytest.mark.parametrize("markers", [3, 60])
def test_the_report_says_so_only_if_a_tuning_was_shared(markers, tmp_path):
    cohort = labs(41, each=5, markers=markers)
    table = pd.DataFrame(cohort.markers).add_prefix("m")
    table = table.assign(y=cohort.outcome.event, lab=cohort.site)
    labshift.validate(table, outcome="y", site="lab", models="network", folds=2, out=tmp_path)
    assert ("All other preparation" in (tmp_path / "report.html").read_text()) == (markers == 3)
