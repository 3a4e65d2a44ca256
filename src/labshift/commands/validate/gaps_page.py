"""The report's calibration in rows with missing values."""

from collections.abc import Iterator

import pandas as pd

from labshift.commands.validate.view import View
from labshift.evaluation.results.gaps import ANY_MARKER
from labshift.reporting.document import Block, ShownTable
from labshift.reporting.metrics import worded
from labshift.reporting.words import p_value, shortened


def section(view: View) -> Iterator[Block]:
    if "gaps" not in view.tables:
        return
    rows = []
    for (model, marker), split in view.tables["gaps"].groupby(["model", "marker"], sort=False):
        (_, missing), (_, other) = split.iterrows()
        rows.append(
            {
                "Model": shortened(model),
                "Missing": "any marker" if marker == ANY_MARKER else shortened(marker),
                "Rows": f"{missing['n']:,}",
                "In those rows": worded(missing),
                "In the rest": worded(other),
                "p": p_value(missing["p"]),
            }
        )
    yield ShownTable(
        "gaps",
        "Observed/expected in rows with and without a missing value, with 95% intervals",
        pd.DataFrame(rows),
        "The ideal is 1 in both. If they differ, then whether a value was measured tells of the "
        "outcome. Only sites with rows of both kinds count. The p-value compares rows of the same "
        "site and risk, and allows for the search over markers.",
    )


def methods(view: View) -> Iterator[str]:
    if "gaps" in view.tables:
        within = " within each site that had both" if len(view.sites("auc")) > 1 else ""
        yield (
            f"Observed/expected was compared between rows with and without missing values{within}, "
            "by a score test adjusted for the predicted risk, with Bonferroni's correction for the "
            "markers examined."
        )
