"""Per-site metrics and their pooling, against pROC, glm and metafor."""

import json

import pandas as pd
import pytest

from labshift.metrics.catalogue import METRICS, metric_values
from labshift.metrics.sample import Sample
from labshift.metrics.scoring import estimate_of
from labshift.metrics.summary import summarise
from labshift.pooling.classical import classical, reml

POOLED = ("estimate", "lower", "upper", "pi_lower", "pi_upper", "tau2")


def test_pooling_matches_metafor(reference):
    for case in json.loads((reference / "metafor.json").read_text()):
        pooled = reml(case["y"], case["v"])
        for name in (*POOLED, "se", "i2"):
            assert getattr(pooled, name) == pytest.approx(case[name], abs=1e-4), case["name"]


def test_site_metrics_match_r(reference):
    risks = pd.read_csv(reference / "risks.csv")
    for row in pd.read_csv(reference / "risks_sites.csv").itertuples():
        site = risks[risks.site == row.site]
        sample = Sample(site.outcome.to_numpy(), site.risk.to_numpy())
        ours = estimate_of(row.metric, sample)
        assert ours.estimate == pytest.approx(row.estimate, abs=1e-6)
        assert metric_values(sample)[row.metric] == ours.estimate
        assert pd.isna(row.se) or ours.se == pytest.approx(row.se, abs=1e-4)


def test_pooled_metrics_match_r(reference):
    risks = pd.read_csv(reference / "risks.csv")
    sites = [
        Sample(own.outcome.to_numpy(), own.risk.to_numpy()) for _, own in risks.groupby("site")
    ]
    for row in pd.read_csv(reference / "risks_pooled.csv").itertuples():
        pooled = classical(METRICS[row.metric], [summarise(site) for site in sites])
        for name in POOLED:
            assert getattr(pooled, name) == pytest.approx(getattr(row, name), abs=1e-4)
