"""What a user can state of a fixed model, in place of pilot data. Nothing heavy is imported."""

import math
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from labshift.core.errors import InputError, unknown

MOST_LABS, MOST_PATIENTS = 200, 100_000
RILEYS_WIDTHS = {
    "auc": 0.1,
    "calibration_slope": 0.2,
    "oe_ratio": 0.2,
    "standardised_net_benefit": 0.2,
}
JUDGED = (*RILEYS_WIDTHS, "net_benefit")

_NUMBER = r"\s*([-+]?\d*\.?\d+)\s*"
_DISTRIBUTION = re.compile(rf"\s*(normal|beta)\s*\({_NUMBER},{_NUMBER}\)\s*")


class Distribution(NamedTuple):
    """`normal`, by the log odds' mean and SD, or `beta`, by the risks' two shapes."""

    name: str
    first: float
    second: float

    def __str__(self) -> str:
        return f"{self.name}({self.first:g},{self.second:g})"


class Stated(NamedTuple):
    """The figures of a fixed model. With `censored`, the prevalence is the risk by a horizon."""

    auc: float
    prevalence: float
    censored: float | None
    risk_distribution: Distribution | None
    sensitivity: float | None
    specificity: float | None

    @property
    def family(self) -> str:
        return "binary" if self.censored is None else "survival"


def distribution(typed: Any) -> Distribution | None:
    if isinstance(typed, Distribution):
        return typed
    if (form := _DISTRIBUTION.fullmatch(str(typed)[:100].lower().replace("−", "-"))) is None:
        return None
    found = Distribution(form[1], float(form[2]), float(form[3]))
    if found.name == "normal":
        return found if abs(found.first) <= 20 and 0.01 <= found.second <= 20 else None
    return found if 0.01 <= min(found[1:]) <= max(found[1:]) <= 1e4 else None


def between_labs(typed: Any) -> dict[str, float]:
    """SDs by metric, from 'auc=0.03,oe_ratio=0.2' or a mapping. A lone 0 is for every metric."""
    if str(typed).strip() in ("0", "0.0"):
        return dict.fromkeys(JUDGED, 0.0)
    if isinstance(typed, Mapping):
        typed = ",".join(f"{name}={sd}" for name, sd in typed.items())
    found = {}
    for part in str(typed).split(","):
        name, _, figure = (word.strip().lower() for word in part.partition("="))
        sd = float(figure) if re.fullmatch(_NUMBER, figure) else math.nan
        if not 0 <= sd <= (0.25 if name == "auc" else 3):
            raise InputError(
                "--between-labs takes SDs such as auc=0.03,calibration_slope=0.15, up to 0.25 for "
                f"the AUC and 3 for the others, or a lone 0. It cannot take '{part[:60]}'."
            )
        if name not in JUDGED:
            raise unknown("--between-labs metric", name, JUDGED)
        found[name] = sd
    return found
