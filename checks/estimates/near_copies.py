"""How many replicates without an ID share a fold, and how many real rows are linked in error.

Run from the repository's root: python checks/estimates/near_copies.py [FOLDER], where FOLDER holds
the public data. Without it, only the simulated tables are tried.
"""

import argparse
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))

from intake.forms import read
from intake.people import pairs_kept, replicates

from labshift.core.cohort import Cohort
from labshift.intake.roles.copies import rescaled_rows
from labshift.outcomes.binary.outcome import binary_cohort

DATA = Path(__file__).parents[3] / "shared" / "data"
# Changes to 60 patients in triplicate, with 200 markers and noise of SD 0.3, and the least share of
# their pairs that must be kept together. The designs with no such share show where the test fades.
DESIGNS: list[tuple[dict[str, Any], float]] = [
    ({}, 0.99),
    ({"each": 2}, 0.99),
    ({"patients": 20, "each": 12}, 0.99),
    ({"patients": 100, "each": [2] * 3 + [1] * 97}, 0.99),
    *(({"spoil": spoil}, 0.99) for spoil in ("dilution", "plate", "site", "gaps", "counts")),
    ({"noise": 1}, 0.99),
    ({"markers": 20}, 0.99),
    ({"noise": 1.5}, 0),
    ({"noise": 2}, 0),
    ({"markers": 10}, 0),
]
MOST_LINKED = 0.02
ROLES = {
    "heart.csv": {"outcome": "disease", "site": "site"},
    "crc.csv": {"outcome": "crc", "site": "study"},
    "ist.csv": {"outcome": "dead_or_dependent_6m", "site": "COUNTRY", "exclude": "HOSPNUM,RXASP"},
}


def simulated(count: int) -> bool:
    failed = False
    for design, least in DESIGNS:
        tables = (replicates(seed, **design) for seed in range(count))
        kept = [pairs_kept(read(table).cohort.patient, who) for table, who in tables]
        name = {key: value for key, value in design.items() if not isinstance(value, list)}
        print(f"{name}: {np.mean(kept):.1%} of pairs kept (error {np.std(kept) / count**0.5:.1%})")
        failed |= np.mean(kept) < least
    return failed


def standardised(cohort: Cohort) -> Cohort:
    values = pd.DataFrame(cohort.markers)
    scaled = ((values - values.mean()) / values.std().replace(0, 1)).to_numpy()
    return binary_cohort(scaled, cohort.events.event)


def public(folder: Path) -> bool:
    """Each site in turn is an external table, and so is a third of the rows, standardised."""
    sets = {folder / name: roles for name, roles in ROLES.items()}
    for name in pd.read_csv(folder / "sites" / "manifest.csv").file:
        sets[folder / "sites" / name] = {"outcome": "outcome", "site": "site"}
    for path in sorted((folder / "survival").iterdir()):
        if "site" in pd.read_csv(path, nrows=0):
            sets[path] = {"outcome": "event", "site": "site", "exclude": "time", "positive": "1"}
    failed = False
    for path, roles in sets.items():
        cohort = read(path, **roles).cohort
        linked = 0 if cohort.patient is None else pd.Series(cohort.patient).duplicated(False).sum()
        splits = (cohort.site == code for code in cohort.sites)
        refused = sum(rescaled_rows(cohort.take(~at), cohort.take(at)).any() for at in splits)
        third = standardised(cohort.take(np.arange(0, len(cohort), 3)))
        print(
            f"{path.name}: {linked} of {len(cohort)} rows linked ({linked / len(cohort):.1%}); "
            f"{refused} of {len(cohort.sites)} sites refused; "
            f"{rescaled_rows(cohort, third).mean():.0%} of the copied third found"
        )
        failed |= bool(linked > MOST_LINKED * len(cohort) or refused > 0)
    return failed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", default=DATA)
    parser.add_argument("--tiny", action="store_true", help="only see that it runs")
    given = parser.parse_args()
    failed = simulated(1 if given.tiny else 40)
    if given.tiny:
        return 0
    if not given.folder.is_dir():
        print(f"Skipped: the public data sets are not in {given.folder}.")
        return int(failed)
    return int(public(given.folder) or failed)


if __name__ == "__main__":
    sys.exit(main())
