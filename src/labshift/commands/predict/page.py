"""What a saved model predicts at a new lab."""

from collections.abc import Iterator, Sequence
from functools import partial

import matplotlib.figure
import numpy as np
import pandas as pd

from labshift.commands.next_step import led_by_verdict
from labshift.commands.saved import (
    HIGH_RISK,
    Saved,
    by_when,
    labels_of,
    rule,
    subtitle,
    threshold_of,
)
from labshift.core.arrays import Floats
from labshift.core.claim import plain
from labshift.core.errors import counted
from labshift.metrics.sample import called_positive
from labshift.predictors.applicability.applying import Prediction
from labshift.predictors.saved_model import NumericMarker, SavedModel
from labshift.preprocessing.transform import AUTO, unlogged
from labshift.reporting.document import Bullets, Document, Figure, Section, ShownTable
from labshift.reporting.figures.style import INK, model_colours, panels
from labshift.reporting.words import UNDEFINED, percent

FIND_THEM = "Each row's risk and label are in predictions.csv."

_MOST_LISTED = 50
_FEWEST_TO_SUMMARISE = 10
"""A summary of fewer rows would show the patients themselves."""


def document(prediction: Prediction, rows: pd.DataFrame, account: Sequence[str]) -> Document:
    model, given = prediction.model, ~np.isnan(prediction.risk)
    verdict = [count(model, prediction.risk)]
    if withheld := int((~given).sum()):
        verdict.append(
            f"{counted(withheld, 'row is', 'rows are')} too incomplete or too unlike the training "
            "data for a risk, and the note column says why."
        )
    sections = [Section("Data", [Bullets(account)])]
    for sentence in summary(model, prediction.risk):
        share = percent(model.training.events / model.training.rows)
        trained = "" if model.time else f", where {share} of the training rows had the outcome"
        verdict.append(f"{sentence}{trained}.")
        sections = [*risks(model, prediction.risk), *_markers(prediction), *sections]
    answered = len(verdict)
    verdict += [rule(model), _calibration_status(model), FIND_THEM]
    report = Document(
        title="Predictions at a new lab",
        subtitle=subtitle(model),
        verdict=plain(verdict),
        sections=sections,
        findings=prediction.findings,
        appendix=[Section("Methods", [model.description])],
        tables={"predictions": rows},
    )
    return led_by_verdict(report, FIND_THEM, sentences=answered)


def _calibration_status(model: SavedModel) -> str:
    if (how := model.adaptation) and not any(update.events for update in model.recalibrations):
        samples = counted(how.samples, "bridging sample" if how.method == "bridge" else "control")
        return f"The markers were mapped to the home lab's scale, by {samples} of one lab."
    if not model.recalibrations:
        return (
            "The model has not been recalibrated, so its risks may run too high or too low at "
            "this lab. labshift recalibrate corrects that from a few labelled samples."
        )
    samples = counted(model.recalibrations[-1].samples, "local sample")
    return f"The model was recalibrated on {samples}, and suits the lab that gave them."


def count(model: Saved, risk: Floats) -> str:
    given = int((~np.isnan(risk)).sum())
    some = f"{given:,} of " * (given < len(risk))
    return f"Predicted {some}{counted(len(risk), 'row')} with {model.name}."


def summary(model: Saved, risk: Floats) -> Iterator[str]:
    """Without its full stop."""
    if len(risk := risk[~np.isnan(risk)]) >= _FEWEST_TO_SUMMARISE:
        positive = called_positive(risk, threshold_of(model))
        label = HIGH_RISK if labels_of(model)[1] == HIGH_RISK else "positive"
        yield (
            f"{int(positive.sum()):,} ({percent(positive.mean())}) are labelled {label}. The mean "
            f"risk is {percent(risk.mean())}"
        )


def risks(model: Saved, risk: Floats) -> Iterator[Section]:
    if len(risk := risk[~np.isnan(risk)]) >= _FEWEST_TO_SUMMARISE:
        caption = "How many rows fall in each band of risk. The line is the decision threshold."
        yield Section("Risks", [Figure("risks", caption, partial(_draw_risks, model, risk))])


def _markers(prediction: Prediction) -> Iterator[Section]:
    model, rows = prediction.model, []
    for marker in model.weighted[:_MOST_LISTED]:
        missing = np.isnan(prediction.cohort.markers[:, model.names.index(marker.name)])
        usual = median = UNDEFINED
        if isinstance(marker, NumericMarker):
            values = np.array([*marker.usual_range, prediction.medians.get(marker.name, np.nan)])
            if floor := model.floor_of(marker):
                values = np.array([float(f"{value:.3g}") for value in unlogged(values, floor)])
            usual = "{:g} to {:g}".format(*values).replace("-", "−")
            if (~missing).sum() >= _FEWEST_TO_SUMMARISE and marker.name in prediction.medians:
                median = f"{values[2]:.4g}".replace("-", "−")
        rows.append((marker.name, usual, median, percent(missing.mean())))
    if rows:
        columns = ["Marker", "Central 90% in training", "Median here", "Missing here"]
        as_read = model.transform in (None, AUTO)
        note = "" if as_read else f"Values are after the {model.transform} transform. "
        note += "The medians are once mapped. " * bool(model.adaptation)
        if len(model.weighted) > len(rows):
            note += f"These are the first {len(rows)} of {len(model.weighted):,} markers."
        caption = "The model's markers, here and in training"
        table = ShownTable("markers", caption, pd.DataFrame(rows, columns=columns), note.strip())
        yield Section("Markers", [table])


def _draw_risks(model: Saved, risk: Floats) -> matplotlib.figure.Figure:
    figure, (axes,) = panels(height=2.4)
    colour = model_colours([model.name])[model.name]
    axes.hist(risk, bins=10, range=(0, 1), color=colour, edgecolor="white")
    axes.axvline(threshold_of(model), color=INK, linestyle="--", linewidth=1)
    axes.set(xlim=(0, 1), xlabel=f"Predicted risk{by_when(model)}", ylabel="Rows")
    axes.locator_params(axis="y", integer=True)
    return figure
