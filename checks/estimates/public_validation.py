"""Does `validate` find what is known about the public data sets?

Run: python checks/estimates/public_validation.py [FOLDER], where FOLDER holds heart.csv and
crc.csv.
"""

import argparse
import sys
from pathlib import Path
from typing import Any

import labshift

DATA = Path(__file__).parents[3] / "shared" / "data"
# The options, and the range that the lasso's mean external AUC over sites must lie in.
EXPECTED: dict[str, tuple[dict[str, Any], float, float]] = {
    "heart.csv": ({"outcome": "disease", "site": "site"}, 0.74, 0.81),
    "crc.csv": ({"outcome": "crc", "site": "study", "transform": "log-relative"}, 0.81, 1.0),
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", default=DATA)
    parser.add_argument("--tiny", action="store_true", help="the heart data alone")
    given = parser.parse_args()
    if not given.folder.is_dir():
        print(f"Skipped: the public data sets are not in {given.folder}.")
        return 0
    failed = False
    for name, (options, least, most) in list(EXPECTED.items())[: 1 if given.tiny else None]:
        result = labshift.validate(given.folder / name, models="lasso", quiet=True, **options)
        means = result.losses.pivot(index="metric", columns="part", values="site_mean")
        levels = means[["internal", "internal_within", "external", "after_offset"]]
        print(f"{name}: plain means over sites\n{levels.round(3)}\n")
        failed |= not least <= levels.loc["auc", "external"] <= most
    return int(failed and not given.tiny)


if __name__ == "__main__":
    sys.exit(main())
