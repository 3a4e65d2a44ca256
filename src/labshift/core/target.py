"""A goal for one metric, as the user writes it: `sensitivity>=0.8`."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

from labshift.core.errors import InputError, unknown

_FORM = re.compile(r"\s*([A-Za-z_]+)\s*(>=|<=|≥|≤|>|<|==?)\s*([^\s%]+)\s*(%?)\s*")
_RATE = SimpleNamespace(range=(0, 1), ideal=None, best="high")


@dataclass(frozen=True)
class Target:
    """A metric, a direction (`>=` or `<=`) and the value to reach."""

    metric: str
    direction: str
    value: float

    @classmethod
    def parse(cls, text: str, metrics: Mapping[str, Any], option: str = "--target") -> "Target":
        """A plain `=` means 'at least as good as'. `metrics` have a `range`, `ideal` and `best`."""
        form = _FORM.fullmatch(str(text))
        if form is None:
            first = next(iter(metrics))
            raise InputError(
                f"{option} '{text}' is not understood. Write it as '{first}>=0.8', with the "
                "quotes, since a shell takes a bare > for a redirection."
            )
        metric, sign, figure, per_cent = form.groups()
        metric = metric.lower()
        if metric not in metrics:
            raise unknown(f"{option} metric", metric, metrics)
        try:
            value = float(figure.replace(",", ".")) / (100 if per_cent else 1)
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise InputError(f"{option} '{text}' must end with a number, such as 0.8.")
        if metrics[metric].range == (0, 1) and not 0 <= value <= 1:
            raise InputError(f"In {option} '{text}', give the value from 0 to 1, or add a % sign.")
        if sign[0] == "=" and (ideal := metrics[metric].ideal) is not None:
            ends = f"{metric}>={ideal - 0.2:g},{metric}<={ideal + 0.2:g}"
            raise InputError(
                f"{option} '{text}' needs a range, since {metric} can be too high as well as too "
                f"low. Give both ends, as in {option} '{ends}'."
            )
        at_most = sign[0] in "<≤" or (sign[0] == "=" and metrics[metric].best == "low")
        return cls(metric, "<=" if at_most else ">=", value)

    def met(self, values: Any) -> Any:
        """Which values reach the target. An undefined value does not."""
        import numpy as np  # Options are read before NumPy is loaded.

        values = np.asarray(values, np.float64)
        return values >= self.value if self.direction == ">=" else values <= self.value

    def __str__(self) -> str:
        return f"{self.metric}{self.direction}{self.value:g}"


def parse_targets(typed: Any, metrics: Mapping[str, Any]) -> tuple[Target, ...]:
    """Targets in a list or with commas between them. A comma before a digit is a decimal one."""
    targets: list[Target] = []
    for item in typed if isinstance(typed, list | tuple) else [typed]:
        parts = re.split(r"[,;]\s*(?=[A-Za-z])", str(item))
        targets += [item] if isinstance(item, Target) else [Target.parse(p, metrics) for p in parts]
    return tuple(dict.fromkeys(targets))


def threshold_target(typed: Any) -> Target:
    """A sensitivity or specificity to reach in training."""
    if isinstance(typed, Target):
        return typed
    rates = {"sensitivity": _RATE, "specificity": _RATE}
    target = Target.parse(str(typed), rates, "--threshold")
    if target.direction != ">=":
        raise InputError(f"--threshold takes a least value, such as '{target.metric}>=0.9'.")
    return target
