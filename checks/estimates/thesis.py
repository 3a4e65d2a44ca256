"""The thesis study at full size: against R, and exact against sampled evaluation."""

import argparse
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import labshift
from labshift.storage.study_file import read_study

CELL = ["mu", "tau2", "model"]
R_VALUES = Path(__file__).parents[2] / "tests" / "reference" / "thesis_r.csv"


def accuracy(result: labshift.Result) -> pd.DataFrame:
    return result.summary.query("metric == 'accuracy'").set_index(CELL)[["estimate", "mcse"]]


def compare(name: str, ours: pd.DataFrame, theirs: pd.DataFrame) -> bool:
    """A cell agrees when it is within 4 combined Monte Carlo errors plus 0.001."""
    gap = (ours["estimate"] - theirs["estimate"]).abs()
    error = np.hypot(ours["mcse"], theirs["mcse"])
    agreeing = int((gap <= 4 * error + 0.001).sum())
    print(f"{name:<26}{agreeing:>3} of 84{100 * gap.max():>13.3f}{(gap / error).max():>12.1f}")
    return agreeing == 84


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tiny", action="store_true", help="only see that it runs")
    tiny = parser.parse_args().tiny
    thesis = read_study("lindblad2017")
    models = {recipe.name: recipe.estimator for recipe in thesis.recipes}
    evaluation = {"method": "sampled", "new_labs": 5}
    sampling = labshift.Study(thesis.factors, models, metrics="accuracy", evaluation=evaluation)
    result = labshift.simulate(
        thesis, replications=3 if tiny else None, small_protocol=True, quiet=True
    )
    sampled = labshift.simulate(sampling, replications=3 if tiny else 500, seed=1, quiet=True)
    from_r = pd.read_csv(R_VALUES).set_index(CELL).rename(columns={"accuracy": "estimate"})

    print(f"{result.verdict}\n\n{'':<26}   agree  largest gap   in errors")
    agreed = [
        compare("exact against R", accuracy(result), from_r.loc[accuracy(result).index]),
        compare("exact against sampled", accuracy(result), accuracy(sampled)),
    ]
    print(f"\n{result.protocol.groupby(['protocol', 'shift'])['inside'].sum().to_string()}")
    return 0 if tiny or all(agreed) else 1


if __name__ == "__main__":
    sys.exit(main())
