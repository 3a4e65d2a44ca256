"""How often repeated patients are found without --patient, and how often they are imagined.

Run from the repository's root: python checks/estimates/repeated_patients.py. The tables are
simulated.
"""

import argparse
import sys
from pathlib import Path
from typing import Any

import pandas as pd

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))

from intake.forms import read
from intake.people import lookalikes, visits

DESIGNS: dict[str, dict[str, Any]] = {
    "60 patients, 3 rows each": {},
    "20 patients, 2 rows each": {"patients": 20, "each": 2, "sites": 1},
    "60 patients, alike in outcome only": {"alike": 0},
    "60 patients, alike in markers only": {"steady": False},
    "10 of 100 patients repeated": {"patients": 100, "each": [2] * 10 + [1] * 90},
}


def is_right(table: pd.DataFrame, truth: pd.Series, **options: str) -> bool:
    patient = read(table, **options).cohort.patient
    return patient is not None and (pd.factorize(patient)[0] == pd.factorize(truth)[0]).all()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tiny", action="store_true", help="only see that it runs")
    count = 1 if parser.parse_args().tiny else 100
    seeds = range(count)
    for name, design in DESIGNS.items():
        tables = [visits(seed, **design) for seed in seeds]
        print(f"{name}: found in {sum(is_right(t, t.who) for t in tables)} of {count}")
    tables = [visits(seed) for seed in seeds]
    parted = sum(is_right(t.assign(who=t.who // 3), t.who, patient="who") for t in tables)
    print(f"IDs that restart at 3 sites: parted in {parted} of {count}")
    tables = [visits(seed, 20, sites=1).assign(lab=list("abc") * 20) for seed in seeds]
    shared = sum(is_right(t, t.who, patient="who") for t in tables)
    print(f"20 patients seen at all 3 sites: kept together in {shared} of {count}")
    for size in 60, 120, 300, 1500:
        imagined = sum(read(lookalikes(seed, size)).cohort.patient is not None for seed in seeds)
        print(f"{size} strangers with ages, wards and plates: grouped in {imagined} of {count}")


if __name__ == "__main__":
    main()
