"""Site summaries of every version open, and each number is pooled only with its own kind."""

import json
from pathlib import Path

import pandas as pd
import pytest

import labshift

OLD, NEW = (Path(__file__).parent / f"site_summary{version}" for version in (1, 2))
SETS = [(OLD, f"{size}{kind}") for size in ("", "grouped_") for kind in ("binary", "timed")]
SETS += [(NEW, "grouped_binary"), (NEW, "grouped_timed")]
MIXED = [OLD / "grouped_timed_0.json", NEW / "grouped_timed_1.json"]


def sent(path, metric):
    metrics = json.loads(path.read_text("utf-8"))["models"][0]["results"]["metrics"]
    return metrics[metric]["estimate"]


def methods(result):
    return str(next(part for part in result.document.appendix if part.title == "Methods").blocks)


@pytest.mark.parametrize(("folder", "name"), SETS)
def test_summaries_pool_to_what_their_rows_gave(folder, name):
    pooled = labshift.pool(sorted(folder.glob(f"{name}_?.json")), quiet=True).summary
    expected = pd.read_csv(folder / f"{name}_validated.csv")
    if folder == OLD and "timed" in name:
        assert pooled.query("metric == 'calibration_slope'")["estimate"].isna().all()
        expected = expected.replace({"calibration_slope": "hazard_slope"})
    # A score with no cut-off has calls only in validate.
    expected = expected[(expected["model"] != "marker") | (expected["metric"] == "auc")]
    found = expected[["model", "metric"]].merge(pooled)[expected.columns]
    tolerance = 0.01 if folder == OLD else 0.05  # Version 2 is rounded further.
    pd.testing.assert_frame_equal(found, expected.reset_index(drop=True), rtol=0, atol=tolerance)


def test_old_and_new_slopes_are_pooled_as_what_they_are():
    result = labshift.pool(MIXED, quiet=True)
    sites = result.sites.query("model == 'p'").pivot(index="metric", columns="site")["estimate"]
    old, new = MIXED
    hazards = [sent(old, "calibration_slope"), sent(new, "hazard_slope")]
    assert list(sites.loc["hazard_slope"]) == hazards
    pooled = result.summary.query("model == 'p'").set_index("metric")
    assert pooled.loc["hazard_slope", "sites"] == pooled.loc["oe_ratio", "sites"] == 2
    for metric in ("calibration_slope", "calibration_intercept"):
        assert sites.loc[metric].isna().tolist() == [True, False]
        assert tuple(pooled.loc[metric, ["estimate", "sites"]]) == (sent(new, metric), 1)
    groups = result.subgroups.query("model == 'p'").groupby("metric")["sites"].max()
    assert (groups["hazard_slope"], groups["calibration_slope"]) == (2, 1)
    assert set(result.refitting["sites"]) == {1}
    assert "earlier_summaries" in {finding.code for finding in result.findings}
    assert "The exception was lab 0" in methods(result)


def test_without_times_old_and_new_are_alike():
    paths = [OLD / "grouped_binary_0.json", NEW / "grouped_binary_1.json"]
    summary = labshift.pool(paths, quiet=True).summary.query("model == 'p'")
    assert set(summary["sites"]) == {2}
    assert "hazard_slope" not in set(summary["metric"])


def test_the_methods_of_old_summaries_are_those_that_made_them(tmp_path):
    result = labshift.pool(sorted(OLD.glob("timed_?.json")), out=tmp_path / "out", quiet=True)
    assert "Breslow's estimate" in methods(result)
    for later in ("binomial regression", "foretold censoring", "twentieth"):
        assert later not in methods(result)
