"""A saved model's judgement of a new cohort, by marker, by site and by row."""

from dataclasses import dataclass

import numpy as np

from labshift.core.arrays import Bools
from labshift.core.cohort import Cohort
from labshift.core.finding import Finding
from labshift.predictors.applicability.gaps import MOST_UNKNOWN, filled_in, unknown_share
from labshift.predictors.applicability.rows import OddRows, odd_rows
from labshift.predictors.applicability.sites import objections
from labshift.predictors.applicability.view import View
from labshift.predictors.saved_model import SavedModel

_FAILED_BRIDGE = Finding(
    "failed_bridge",
    "This model's bridging samples showed that the lab does not give the home lab's risks.",
    "Put right what that report names, and bridge the original model again.",
    urgent=True,
)


@dataclass(frozen=True, eq=False)
class Judgement:
    """What stands against giving risks.

    Attributes:
        objections: Each reason why a whole site cannot be served.
        odd: The rows that are unlike the training data.
        sparse: The other rows of which too little was measured.
        notes: For each row, why it is odd or sparse, or what was filled in; or empty text.
    """

    objections: tuple[Finding, ...]
    odd: Bools
    sparse: Bools
    notes: list[str]


def judge(model: SavedModel, cohort: Cohort) -> Judgement:
    """A model of format 1 has no profile, and so objects to no value."""
    failed = (_FAILED_BRIDGE,) if model.adaptation and model.adaptation.failed else ()
    view, profile = View(model, cohort.select(model.names)), model.profile
    odd = odd_rows(view, profile) if profile else OddRows(len(cohort))
    unknown = unknown_share(view, profile) if profile else np.zeros(len(cohort))
    flagged, sparse = odd.flagged(), unknown > MOST_UNKNOWN
    notes = [
        why or _about_gaps(names, share)
        for why, names, share in zip(odd.notes(), filled_in(view), unknown.tolist(), strict=True)
    ]
    against = objections(view, profile, odd) if profile else ()
    return Judgement((*failed, *against), flagged, sparse & ~flagged, notes)


def _about_gaps(names: str, unknown: float) -> str:
    if unknown > MOST_UNKNOWN:
        return f"{unknown:.0%} of the score's variance is unknown without {names}"
    return names and f"filled in: {names}"
