"""Give risks where the training data can vouch for them."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from labshift.commands.saved import Saved, labels_of, threshold_of
from labshift.core.arrays import Bools, Floats
from labshift.core.cohort import Cohort
from labshift.core.errors import InputError, counted, listed
from labshift.core.finding import Finding
from labshift.intake.read import Intake
from labshift.metrics.sample import called_positive
from labshift.outcomes.survival.outcome import TimeToEvent
from labshift.predictors.applicability.applying import Prediction, applied
from labshift.predictors.applicability.judging import judge
from labshift.predictors.saved_model import SavedModel

_MOST_OBJECTIONS = 3


def predict(model: SavedModel, cohort: Cohort, extrapolate: bool = False) -> Prediction:
    """Refuse a site, or withhold a row's risk, where the training data cannot vouch for it."""
    judgement = judge(model, cohort)
    if judgement.objections and not extrapolate:
        raise _refusal(judgement.objections)
    odd, prediction = judgement.odd, applied(model, cohort)
    risk = prediction.risk.copy() if extrapolate else np.full(len(cohort), np.nan)
    if not odd.all():
        if odd.any():  # A harmoniser must not learn a site's shift from the odd rows.
            prediction = applied(model, cohort.take(~odd))
        risk[~odd] = prediction.risk
    if not extrapolate:
        risk[judgement.sparse] = np.nan
    findings = (
        *judgement.objections,
        *_odd_rows(cohort, odd | judgement.sparse, extrapolate),
        *(() if odd.all() else prediction.findings),
    )
    return Prediction(model, cohort, risk, prediction.medians, findings, judgement.notes)


def _refusal(objections: Sequence[Finding]) -> InputError:
    shown, rest = objections[:_MOST_OBJECTIONS], len(objections) - _MOST_OBJECTIONS
    sentences = [finding.explanation for finding in shown]
    if rest > 0:
        sentences.append(f"There {'is' if rest == 1 else 'are'} {rest:,} more like these.")
    sentences += dict.fromkeys(finding.remedy for finding in shown)
    return InputError(" ".join([*sentences, "--extrapolate gives the risks regardless."]))


def _odd_rows(cohort: Cohort, odd: Bools, extrapolate: bool) -> Iterator[Finding]:
    if not odd.any():
        return
    rows = f"{counted(int(odd.sum()), 'row')} (row {listed(cohort.rows[odd], most=5)})"
    if extrapolate:
        doubt = f"The training data cannot vouch for the risk of {rows}."
        yield Finding("rows_extrapolated", doubt, "The note column says why.", urgent=True)
    else:
        yield Finding(
            "rows_withheld",
            f"No risk is given for {rows}.",
            "Correct or measure the values, give a code for unknown with --missing, or give "
            "--extrapolate.",
        )


def predictions(
    model: Saved, intake: Intake, risk: Floats, notes: Sequence[str], known: Cohort | None
) -> pd.DataFrame:
    """A row for each row of the table. `known` holds those that have an outcome."""
    cohort, ids = intake.cohort, intake.ids
    labels = pd.Series(np.array(labels_of(model))[called_positive(risk, threshold_of(model)) * 1])
    rows = pd.DataFrame({"row": cohort.rows, "risk": risk, "label": labels.mask(np.isnan(risk))})
    if len(cohort.site_names) > 1:
        rows["site"] = np.array(cohort.site_names)[cohort.site]
    if ids is not None:
        rows["id"] = ids
    if known is not None:
        codes = known.events.event
        if isinstance(known.outcome, TimeToEvent):
            codes = known.outcome.codes
            rows["time"] = rows["row"].map(pd.Series(known.outcome.time, known.rows))
        rows["outcome"] = rows["row"].map(pd.Series(codes, known.rows)).astype("Int64")
    return rows.assign(note=notes)
