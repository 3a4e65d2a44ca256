"""How a model was recalibrated."""

from collections.abc import Iterator, Sequence
from functools import partial

import matplotlib.figure
import numpy as np
import pandas as pd
from scipy.special import expit, logit

from labshift.commands.recalibrate import timed_page
from labshift.commands.recalibrate.analysis import KeptTarget, Updating
from labshift.commands.saved import rule, subtitle
from labshift.core.claim import plain
from labshift.core.errors import counted
from labshift.metrics.recalibration import OFFSET_PRIOR_SD, SLOPE_PRIOR_SD
from labshift.outcomes.survival.metrics.recalibration import HazardRecalibration
from labshift.predictors.formula import Formula
from labshift.reporting.document import Bullets, Document, Figure, Section, ShownTable
from labshift.reporting.figures.style import FAINT, GREY, legend_above, model_colours, panels
from labshift.reporting.words import number, percent, percent_span, with_interval
from labshift.stats.estimate import Z
from labshift.storage import formula_file


def document(updating: Updating, account: Sequence[str]) -> Document:
    change, model = updating.change, updating.model
    terms = [("intercept", change.intercept, change.intercept_se)]
    if change.slope_se:
        terms.append(("slope", change.slope, change.slope_se))
    exact = pd.DataFrame(terms, columns=["term", "estimate", "se"])
    exact["lower"], exact["upper"] = exact.estimate - Z * exact.se, exact.estimate + Z * exact.se
    shown = {
        "Term": exact.term,
        "Estimate (95% interval)": map(with_interval, exact.estimate, exact.lower, exact.upper),
    }
    caption = "How the update changes a risk. Above the diagonal, risks are raised."
    return Document(
        title="A model recalibrated for a new lab",
        subtitle=subtitle(model),
        verdict=plain(_update_verdict(updating)),
        headline=ShownTable(
            "update",
            timed_page.EQUATION
            if updating.before.timed
            else "New log odds = intercept + slope × old log odds",
            pd.DataFrame({name: list(cells) for name, cells in shown.items()}),
            "An intercept of 0 and a slope of 1 would change nothing.",
        ),
        sections=[
            Section("The update", [Figure("update", caption, partial(_draw_update, updating))]),
            Section("Data", [Bullets(account)]),
        ],
        findings=updating.findings,
        appendix=[Section("Methods", [_update_method(updating), model.description])],
        tables={"update": exact},
    )


def _update_verdict(updating: Updating) -> Iterator[str]:
    if isinstance(updating.change, HazardRecalibration):
        yield from timed_page.verdict(updating, updating.change)
    else:
        yield from _binary_verdict(updating)
    yield f"{rule(updating.model)} Patients keep their order, so the AUC is unchanged."
    if updating.kept:
        yield _target_status(updating.kept, timed=updating.before.timed)
    if isinstance(updating.model, Formula):
        yield f"The updated equation is in {formula_file.FILE_NAME}."


def _binary_verdict(updating: Updating) -> Iterator[str]:
    before, change, model = updating.before, updating.change, updating.model
    outcome = before.outcome
    yield (
        f"Recalibrated {model.name} on {counted(len(outcome), 'local sample')}: it predicted "
        f"{number(before.risk.sum(), 1)} events among them, and there were {outcome.sum():,}."
    )
    half = float(expit(change.intercept))
    lower, upper = expit(change.intercept + Z * change.intercept_se * np.array([-1, 1]))
    yield f"A risk of 50% now becomes {percent(half)} (95% interval {percent_span(lower, upper)}%)."
    if lower < 0.5 < upper and not change.slope_se:
        yield "That interval includes 50%, so these samples do not show that an update was needed."
    if updating.prevalence is None:
        yield (
            "This takes the samples to be typical of the lab's patients. If cases and controls "
            "were chosen separately, give the lab's true --prevalence."
        )
    else:
        yield f"The risks are set for a prevalence of {percent(updating.prevalence, 1)}."


def _target_status(kept: KeptTarget, timed: bool) -> str:
    goal = f"a {kept.target.metric} of at least {percent(kept.target.value)}"
    how = (
        f"The threshold was chosen from these samples, for {goal}."
        if kept.afresh
        else f"The threshold moved with the risks, to keep {goal}, so no label changes."
    )
    if not kept.judged:
        return how
    truly = (
        f"Its true {kept.target.metric} at this lab may be from {percent(kept.reached.lower)} to "
        f"{percent(kept.reached.upper)} (Clopper and Pearson's 95% CI)."
    )
    if timed:
        return f"{how} Allowing for censoring, it reaches {percent(kept.share)} here. {truly}"
    right = round(kept.share * kept.judged)
    group = "local case" if kept.target.metric == "sensitivity" else "local control"
    return f"{how} It labels {right:,} of {counted(kept.judged, group)} rightly. {truly}"


def _update_method(updating: Updating) -> str:
    if updating.before.timed:
        return timed_page.method(updating)
    slope = bool(updating.change.slope_se)
    priors = f"{OFFSET_PRIOR_SD:g} for the intercept"
    priors += f" and {SLOPE_PRIOR_SD:g} for the slope" if slope else ""
    sentence = (
        "The local outcomes were regressed on the model's log odds"
        f"{'' if slope else ', taken as an offset'}, under a weak normal prior centred on no "
        f"change (SD {priors})."
    )
    if updating.prevalence is None:
        return sentence
    return f"{sentence} The intercept was then moved from the samples' prevalence to the lab's."


def _draw_update(updating: Updating) -> matplotlib.figure.Figure:
    figure, (axes,) = panels(height=3.0)
    change, name = updating.change, updating.model.name
    old = np.linspace(0.001, 0.999, 200)
    if isinstance(change, HazardRecalibration):
        band = change.moved(old, -Z), change.moved(old, Z)
        axes.fill_between(old, *band, color=FAINT, label="95% interval")
    elif not change.slope_se:
        new, reach = change.intercept + logit(old), Z * change.intercept_se
        band = expit(new - reach), expit(new + reach)
        axes.fill_between(old, *band, color=FAINT, label="95% interval")
    axes.plot(old, change.apply(old), color=model_colours([name])[name], label="updated")
    axes.plot([0, 1], [0, 1], color=GREY, linestyle=":", label="no change")
    axes.set(xlim=(0, 1), ylim=(0, 1), xlabel="Risk before", ylabel="Risk after")
    legend_above(figure)
    return figure
