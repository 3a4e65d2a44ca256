"""What is said of a categorical marker names the category."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from made_up import finding, validated
from scipy.special import expit, logit

import labshift

RARE = Path(__file__).parents[2] / "inputs" / "other" / "rare_category.csv"


@pytest.mark.parametrize(("model", "tolerance"), [("logistic", 0.02), ("lasso", 0.15)])
def test_each_effect_is_a_named_category_against_a_named_one(model, tolerance):
    rng = np.random.default_rng(0)
    grade = rng.choice(3, 1500, p=[0.6, 0.25, 0.15])
    table = pd.DataFrame({"killip": np.array(["I", "II", "III"])[grade]})
    table["y"] = 1 * (rng.random(1500) < expit(np.array([-2, -0.5, 0.5])[grade]))
    result = validated(table, site=None, models=model)
    chosen, odds = result.selection.set_index("category"), logit(table.groupby("killip").y.mean())
    assert set(chosen.index) == {"II", "III"} and set(chosen["compared_with"]) == {"I"}
    for category, effect in chosen["effect"].items():
        assert effect == pytest.approx(odds[category] - odds["I"], abs=tolerance)
    labels = [label.get_text() for label in result.plot("stability").axes[0].get_yticklabels()]
    assert labels == ["killip: III vs I", "killip: II vs I"]


@pytest.mark.parametrize("as_number", [False, True])
def test_a_rare_category_is_named_and_not_called_perfect_separation(as_number):
    table = pd.read_csv(RARE)
    alike = table["y"] == table.loc[table["c"] == "rare", "y"].iloc[0]
    table.loc[table.index[alike][:5], "c"] = "rare"  # Fewer would be merged, and never named.
    if as_number:
        table["c"] = 1 * (table["c"] == "rare")
    fitted = labshift.fit(table, outcome="y", site="site", model="logistic", quiet=True, jobs=1)
    for result in (validated(table, site="site"), fitted):
        named = finding(result, "one_outcome_category")
        assert named.count("c = 1" if as_number else "c = rare") == 1
        assert not finding(result, "separation")
