"""How a model was recalibrated."""

from collections.abc import Iterator, Sequence
from functools import partial

import matplotlib.figure
import numpy as np
import pandas as pd

from labshift.commands.saved import rule, subtitle
from labshift.core.claim import Claim
from labshift.predictors.recalibrating import Recalibrated
from labshift.predictors.updating import Updating
from labshift.reporting.document import Bullets, Document, Figure, Section, ShownTable
from labshift.reporting.figures.style import FAINT, GREY, legend_above, model_colours, panels
from labshift.reporting.words import with_interval
from labshift.stats.estimate import Z


def document(done: Recalibrated, account: Sequence[str], *more: Claim) -> Document:
    change, model, family = done.change, done.model, Updating.of(done.model)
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
        verdict=[*_verdict(done, family), *more],
        headline=ShownTable(
            "update",
            f"New {family.SCALE} = intercept + slope × old {family.SCALE}",
            pd.DataFrame({name: list(cells) for name, cells in shown.items()}),
            "An intercept of 0 and a slope of 1 would change nothing.",
        ),
        sections=[
            Section("The update", [Figure("update", caption, partial(_draw_update, done))]),
            Section("Data", [Bullets(account)]),
        ],
        findings=done.findings,
        appendix=[Section("Methods", [family.method(done), model.description])],
        tables={"update": exact},
    )


def _verdict(done: Recalibrated, family: Updating) -> Iterator[Claim]:
    yield from family.verdict(done)
    yield Claim("recalibrate.account.rule", rule=rule(done.model))
    if done.kept:
        yield Claim("recalibrate.account.target", kept=done.kept, reached=family.reached(done.kept))


def _draw_update(done: Recalibrated) -> matplotlib.figure.Figure:
    figure, (axes,) = panels(height=3.0)
    change, name = done.change, done.model.name
    old = np.linspace(0.001, 0.999, 200)
    if band := Updating.of(done.model).band(change, old):
        axes.fill_between(old, *band, color=FAINT, label="95% interval")
    axes.plot(old, change.apply(old), color=model_colours([name])[name], label="updated")
    axes.plot([0, 1], [0, 1], color=GREY, linestyle=":", label="no change")
    axes.set(xlim=(0, 1), ylim=(0, 1), xlabel="Risk before", ylabel="Risk after")
    legend_above(figure)
    return figure
