"""A remedy is judged by what it does to the AUC as well, and sample sizes on the same sites."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.special import expit

from labshift.commands.forecast.verdict import remedy_claims
from labshift.engine.workers import Workers
from labshift.evaluation.risks import Procedure, Risks
from labshift.evaluation.stress import remedies
from labshift.models import Lasso
from labshift.outcomes.binary.outcome import binary_cohort
from labshift.reporting.claims import sentence
from labshift.reporting.metrics import matching
from labshift.training.recipe import Recipe


def held_out(sizes, offsets=0.0):
    site = np.arange(len(sizes)).repeat(sizes)
    outcome = np.arange(len(site)) % 2
    score = np.random.default_rng(0).normal(2 * outcome - 1, 1.4)
    risk = expit(score + (np.zeros(len(sizes)) + offsets)[site])
    cohort = binary_cohort(score[:, None], outcome, site)
    return Risks(cohort, risk, np.full(len(site), 0.5))


def judged(plain, can_shift=True):
    table = remedies.remedies(Recipe("m", Lasso()), plain, Procedure(0), can_shift, Workers())
    view = SimpleNamespace(
        models=["m"], has=bool, rows=lambda _, model, **wanted: matching(table, **wanted)
    )
    return table, list(remedy_claims(view))


@pytest.mark.parametrize(
    ("offsets", "spoiled", "verdict", "code"),
    [
        ([0, 0, 0, 9], [0, 1, 2, 3], "harms", "remedy_lowers_auc"),
        ([6, -6, 6, -6], [0, 1, 2, 3], "mixed", "remedy_mixed"),
        ([0, 0, 0, 4], [1], "may harm", "remedy_may_harm"),
        ([4, -4, 4, -4], [], "helps", "remedies"),
    ],
)
def test_harm_to_the_auc_is_never_hidden(monkeypatch, offsets, spoiled, verdict, code):
    plain = held_out([60] * 4, offsets)
    score = plain.cohort.markers[:, 0] * np.where(np.isin(plain.cohort.site, spoiled), -0.05, 1)
    monkeypatch.setattr(remedies, "_held_out", lambda *_: replace(plain, risk=expit(score)))
    table, claims = judged(plain)
    assert set(matching(table, remedy="combat")["verdict"]) == {verdict}
    assert claims[0].code == code
    assert "ComBat" in " ".join(map(sentence, claims))
    if spoiled:
        assert all("ComBat" not in part["remedies"] for part in claims[-1]["each"])


@pytest.mark.parametrize(
    ("sizes", "sites"),
    [
        ([30, 50, 80, 130, 130], [2, 2, 2]),
        ([50, 80, 80, 80, 130, 130], [5, 5, 0]),
        ([30, 30, 130], [0, 0, 0]),
    ],
)
def test_sample_sizes_are_compared_on_the_same_sites(sizes, sites):
    table, _ = judged(held_out(sizes), can_shift=False)
    assert matching(table, metric="log_loss")["sites"].tolist()[:3] == sites
