"""A plan's sentences against its own tables, over random studies."""

import numpy as np
import pytest
from made_up import claimed, labs, rows

import labshift
from labshift import Study
from labshift.reporting.claims import sentence

QUICK = {"replications": 10, "jobs": 1, "quiet": True}


def methods(result):
    (section,) = result.document.appendix
    return " ".join(section.blocks)


@pytest.mark.parametrize("seed", range(5))
def test_no_sentence_denies_the_table_of_designs(seed):
    rng = np.random.default_rng(seed)
    counts, goal = [[1], [1, 3], [2]][seed % 3], round(rng.uniform(0.55, 0.85), 2)
    scenario = {"markers": 3, "mu": rng.uniform(0.2, 0.8), "tau2": 0.3, "skew": 0.5 * (seed == 4)}
    grid = {"labs": counts, "patients": [20, 80], "target": f"auc>={goal}"}
    result = labshift.plan(Study(scenario, "logistic"), **grid, **QUICK)
    meeting = rows(result.designs, status="meets")
    chosen, close = claimed(result, "design_chosen"), claimed(result, "too_close")
    assert bool(chosen) == bool(len(meeting)) != bool(claimed(result, "no_design"))
    expected = claimed(result, "expectation")
    design = expected["design"]._asdict()
    for told in expected["performance"]:
        assert (
            told["value"] == rows(result.plan, metric=told["metric"], **design)["estimate"].item()
        )
    if chosen:
        assert chosen["cost"] == meeting["cost"].min()
        assert expected["performance"][0]["value"] >= goal
        enough = chosen["total"] >= result.riley["patients"].max()
        assert claimed(result, "riley", enough=enough)
    if close:
        assert rows(result.designs, **close["design"]._asdict())["status"].item() != "meets"
    said = methods(result)
    assert ("left out in turn" in said) == (max(counts) > 1)
    assert ("sampled patients" in said) == (seed == 4) != ("exactly" in said)
    assert "missing" not in said.lower()


@pytest.mark.parametrize("seed", range(6))
def test_no_sentence_denies_the_sizes_for_a_fixed_model(seed):
    rng = np.random.default_rng(seed)
    counts = [[1], [3, 10]][seed % 2]
    stated = {"auc": rng.uniform(0.6, 0.9), "prevalence": rng.uniform(0.05, 0.5)}
    target = f"auc_width<={rng.choice([0.03, 0.15])}"
    result = labshift.plan(labs=counts, patients=[200], target=target, quiet=True, **stated)
    assert claimed(result, "riley")["needed"] == rows(result.sizes, labs=1)["patients"].max()
    several = result.sizes.query("labs > 1").dropna()
    if needed := claimed(result, "labs_needed"):
        assert needed["total"] == (several["labs"] * several["patients"]).min()
    assert bool(claimed(result, "too_few_labs")) == (max(counts) > 1 and several.empty)
    assert ("several labs" in methods(result)) == (max(counts) > 1)


def test_a_target_missed_at_the_default_threshold_is_put_down_to_it():
    grid = {"labs": [1], "patients": [200], "target": "sensitivity>=0.85"}
    options = {"outcome": "y", "exclude": "lab", "model": "logistic", "tau2": 0} | grid | QUICK
    default = labshift.plan(labs(1, 200), **options)
    assert "default threshold" in sentence(claimed(default, "no_design"))
    assert claimed(labshift.plan(labs(1, 200), threshold=0.2, **options), "design_chosen")
