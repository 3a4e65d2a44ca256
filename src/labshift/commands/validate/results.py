"""A results section for a paper, from a validation's tables."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from labshift.commands.validate.view import ValidationView
from labshift.core.claim import Claim
from labshift.core.errors import counted, listed
from labshift.intake.checks.quality import FEW, controls_of
from labshift.reporting.claims import sentence
from labshift.reporting.metrics import worded, worded_metric
from labshift.reporting.words import capitalised, number, site_name, span, with_ci

_MOST_MODELS = 6
_MEASURES = {
    "uno_c": "Uno's C",
    "oe_ratio": "the ratio of observed to expected events",
    "calibration_intercept": "the calibration intercept",
    "calibration_slope": "the calibration slope",
    "brier": "the Brier score",
}
_CALLS = {"sensitivity": "sensitivity", "specificity": "specificity"}


def results(view: ValidationView, verdict: Sequence[Claim]) -> list[str]:
    """A paragraph for each model, and one that compares them."""
    compared = (sentence(claim) for claim in verdict if claim.code == "comparisons")
    return [*(" ".join(_model(view, name)) for name in view.models[:_MOST_MODELS]), *compared]


def _model(view: ValidationView, model: str) -> Iterator[str]:
    area, sites = view.overall("auc", model), view.sites("auc", model).dropna(subset="estimate")
    external = view.scheme_of(model) == "external"
    where = "In cross-validation"
    if external:
        kind = "external site" if view.cross_validated(model) else "site"
        kind = "held-out site" if view.left_out(model) else kind
        where = f"Pooled over {counted(len(sites), kind)}" if len(sites) > 1 else f"At the {kind}"
    called = view.about[model].called
    if np.isnan(area["estimate"]):
        yield f"The AUC of {called} could not be estimated."
    else:
        figure = with_ci(*area[["estimate", "lower", "upper"]])
        yield f"{where}, {called} had an AUC{view.nouns.at} of {figure}."
    if measures := list(_values(view, model, _MEASURES)):
        yield f"{capitalised(listed(measures))}."
    if calls := list(_values(view, model, _CALLS)):
        yield f"With {view.threshold_of(model)}, {listed(calls)}."
    large = sites[np.minimum(sites["events"], controls_of(sites)) >= FEW]
    if external and len(large) > 1:
        low, high = large["estimate"].idxmin(), large["estimate"].idxmax()
        ends = (f"{number(sites.loc[s, 'estimate'])} at {site_name(s)}" for s in (low, high))
        text = f"Its AUC ranged from {' to '.join(ends)}"
        if len(large) < len(sites):
            text += f" among the sites with {FEW} or more of each outcome"
        if not np.isnan(area["pi_lower"]):
            text += ", and the 95% prediction interval for a new site was "
            text += span(area["pi_lower"], area["pi_upper"])
        yield f"{text}."
    mixed = view.overall("auc", model, "internal")
    if external and not np.isnan(mixed["estimate"]):
        yield f"Cross-validation over all the development rows gave an AUC of {worded(mixed)}."


def _values(view: ValidationView, model: str, names: Mapping[str, str]) -> Iterator[str]:
    """A small site may give one measure and not another, so a differing count is stated."""
    usual = view.overall("auc", model)["sites"]
    for metric, name in names.items():
        if not np.isnan((row := view.overall(metric, model))["estimate"]):
            text = f"{name} was {worded_metric(metric, row)}"
            differs = view.scheme_of(model) == "external" and row["sites"] != usual
            yield f"{text} over {counted(int(row['sites']), 'site')}" if differs else text
