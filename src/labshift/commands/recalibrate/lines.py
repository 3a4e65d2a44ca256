"""A map's lines, for reading and as a table."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from labshift.predictors.applicability.inputs import figure
from labshift.preprocessing.rescaling import Line

MOST_SHOWN = 30


def equation(line: Line | None) -> str:
    if line is None or not line.slope:
        return "treated as missing" if line else "as read"
    if line.log_new and line.log_home:
        return f"{figure(np.exp(line.intercept))} × new^{line.slope:.2f}"
    sign, new = "−" if line.intercept < 0 else "+", "ln(new)" if line.log_new else "new"
    text = f"{figure(line.slope)} × {new} {sign} {figure(abs(line.intercept))}".replace("-", "−")
    return f"exp({text})" if line.log_home else text


def lines_table(names: Sequence[str], lines: Sequence[Line | None]) -> pd.DataFrame:
    """A marker without a line is used as read, which is the line of no change."""
    rows = [(line or Line(intercept=0, slope=1)).model_dump(exclude={"floor"}) for line in lines]
    return pd.DataFrame([{"marker": name, **row} for name, row in zip(names, rows, strict=True)])
