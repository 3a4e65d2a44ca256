"""What the report says of refitting a model that already exists."""

from collections.abc import Iterator

import pandas as pd

from labshift.commands.validate.view import ValidationView
from labshift.core.claim import Claim
from labshift.evaluation.results.refitting import (
    COEFFICIENT_PRIOR_SD,
    FEWEST_OF_A_CLASS,
    LOCAL_FOLDS,
    MOST_SITE_FOLDS,
)
from labshift.metrics.recalibration import Recalibration
from labshift.reporting.document import Block, ShownTable
from labshift.reporting.metrics import metric_name, worded
from labshift.reporting.words import UNDEFINED, capitalised

_REFITS = {
    "intercept": "the intercept",
    "slope": "the intercept and slope",
    "coefficients": "every coefficient",
}
_SOURCES = {"other_sites": "the other sites", "same_site": "other local patients"}
_WORTHWHILE = 0.005
"""The further fall in log loss for which a larger refit is preferred."""


def claim(view: ValidationView) -> Claim | None:
    """The simplest refit that does about as well as any."""
    rows = view.rows("refitting", model=view.lead, metric="log_loss")
    if rows.empty:
        return None
    rows = rows[rows["fitted_on"] == rows["fitted_on"].iloc[0]]
    source = _SOURCES[rows["fitted_on"].iloc[0]]
    if (best := rows["estimate"].min()) > -_WORTHWHILE:
        return Claim("validate.refit_no_gain", source=source)
    gain = rows[rows["estimate"] <= best + _WORTHWHILE].iloc[0]
    if (gain["refit"], gain["fitted_on"]) == ("intercept", "same_site"):
        return None  # The advice on a local intercept has said so.
    return Claim("validate.refit_gains", what=_REFITS[gain["refit"]], source=source, gain=gain)


def section(view: ValidationView) -> Iterator[Block]:
    for place, model in enumerate(view.models, start=1):
        if (gains := view.rows("refitting", model=model)).empty:
            continue
        rows = []
        for (source, refit), found in gains.groupby(["fitted_on", "refit"], sort=False):
            cells = {row["metric"]: worded(row, 3) for _, row in found.iterrows()}
            rows.append(
                {"Refitted": capitalised(_REFITS[refit]), "On": _SOURCES[source]}
                | {
                    metric_name(metric, capital=True): cells.get(metric, UNDEFINED)
                    for metric in ("log_loss", "brier", "auc")
                }
                | {"Sites": str(found["sites"].iloc[0])}
            )
        yield ShownTable(
            f"refitting_{place}",
            f"The change at a held-out site from refitting {model}, with 95% intervals",
            pd.DataFrame(rows),
            "Lower is better, except for the AUC, which only new coefficients can change. No "
            "patient is scored by a refit that saw them. A refit needs "
            f"{FEWEST_OF_A_CLASS} of each outcome to learn from.",
            folded=model != view.tables["refitting"]["model"].iloc[0],
        )


def methods(view: ValidationView) -> Iterator[str]:
    if "refitting" not in view.tables:
        return
    table = view.tables["refitting"]
    ways = {
        "other_sites": f"on the other sites (in {MOST_SITE_FOLDS} groups, if there were more)",
        "same_site": f"by {LOCAL_FOLDS}-fold cross-validation within each site",
    }
    how = " and ".join(ways[source] for source in table["fitted_on"].unique())
    yield f"Existing models were refitted {how}, and compared with themselves as they stand."
    yield from Recalibration.of(view.outcome).REFITS
    if (table["refit"] == "coefficients").any():
        yield (
            "To refit every coefficient, the model's terms were added to its own score, each with "
            f"a normal prior of SD {COEFFICIENT_PRIOR_SD:g} per SD of the term."
        )
