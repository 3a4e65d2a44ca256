"""How a model was updated from labelled samples, or mapped from controls."""

from collections.abc import Iterator, Sequence
from functools import partial

import matplotlib.figure
import numpy as np
import pandas as pd

from labshift.commands.saved import subtitle
from labshift.core.claim import Claim, plain
from labshift.metrics.sample import called_positive
from labshift.predictors.applicability.inputs import figure
from labshift.predictors.bridging.controls import Matching, specificity_range
from labshift.predictors.predictor import threshold_of
from labshift.predictors.updating import Recalibrated, Updating
from labshift.predictors.updating_with_cases import UpdatingWithCases
from labshift.preprocessing.rescaling import Line
from labshift.reporting.document import Bullets, Document, Figure, Section, ShownTable
from labshift.reporting.figures.style import FAINT, GREY, legend_above, model_colours, panels
from labshift.reporting.words import with_interval
from labshift.stats.estimate import Z

_MATCHING = (
    "Each continuous marker of the new lab's controls was matched in mean and SD to the training "
    "controls, in logs where the model takes them or the marker is skewed. Offsets and log slopes "
    "were shrunk across markers. The score was then matched in mean, and in a shrunken SD, to "
    "what new controls would score at the training labs, allowing for overfitting. This assumes "
    "that the two labs' controls are alike. Any markers that are not mapped were compared between "
    "them, and taken to differ if over a quarter of an SD apart and significant by a z test at the "
    "1% level with Bonferroni's correction."
)

MOST_SHOWN = 30


def of_update(done: Recalibrated, account: Sequence[str], *more: Claim) -> Document:
    change, model, family = done.change, done.model, Updating.of(done.model)
    intercepts = family.intercepts(model), np.ravel(change.intercept), np.ravel(change.intercept_se)
    terms = [*zip(*intercepts, strict=True)]
    if change.slope_se:
        terms.append(("slope", change.slope, change.slope_se))
    exact = pd.DataFrame(terms, columns=["term", "estimate", "se"])
    exact["lower"], exact["upper"] = exact.estimate - Z * exact.se, exact.estimate + Z * exact.se
    shown = {
        "Term": exact.term,
        "Estimate (95% interval)": map(with_interval, exact.estimate, exact.lower, exact.upper),
    }
    return Document(
        title="A model recalibrated for a new lab",
        subtitle=subtitle(model),
        verdict=[*family.verdict(done), *family.decision(done), *more],
        headline=ShownTable(
            "update",
            f"New {family.SCALE} = intercept + slope × old {family.SCALE}",
            pd.DataFrame({name: list(cells) for name, cells in shown.items()}),
            "An intercept of 0 and a slope of 1 would change nothing.",
        ),
        sections=Section.each({"The update": _update_figure(done), "Data": [Bullets(account)]}),
        findings=done.findings,
        appendix=[Section("Methods", [family.method(done), model.description])],
        tables={"update": exact},
    )


def _update_figure(done: Recalibrated) -> Iterator[Figure]:
    if family := UpdatingWithCases.offered(done.model):
        caption = "How the update changes a risk. Above the diagonal, risks are raised."
        yield Figure("update", caption, partial(_draw_update, done, family))


def _draw_update(done: Recalibrated, family: UpdatingWithCases) -> matplotlib.figure.Figure:
    figure, (axes,) = panels(height=3.0)
    change, name = done.change, done.model.name
    old = np.linspace(0.001, 0.999, 200)
    if band := family.band(change, old):
        axes.fill_between(old, *band, color=FAINT, label="95% interval")
    axes.plot(old, change.apply(old), color=model_colours([name])[name], label="updated")
    axes.plot([0, 1], [0, 1], color=GREY, linestyle=":", label="no change")
    axes.set(xlim=(0, 1), ylim=(0, 1), xlabel="Risk before", ylabel="Risk after")
    legend_above(figure)
    return figure


def of_controls(done: Matching, account: Sequence[str]) -> Document:
    model = done.model
    lines = {
        m.name: getattr(m, "line", None) for m in model.markers if m.name in done.known.markers
    }
    shown = [marker.name for marker in model.weighted if marker.name in lines][:MOST_SHOWN]
    frame = pd.DataFrame({"Marker": shown, "Training's value": [equation(lines[n]) for n in shown]})
    note = "map.csv has every marker."
    if model.shares:
        note += f" Values are those after the {model.transform} transform."
    table = ShownTable("map", "From the new lab's scale to that of training", frame, note)
    return Document(
        title="A model adapted to a new lab from its controls",
        subtitle=subtitle(model),
        verdict=list(_controls_verdict(done, sum(line is not None for line in lines.values()))),
        headline=table if shown else None,
        sections=Section.each({"The controls": _covariates(done), "Data": [Bullets(account)]}),
        findings=done.findings,
        appendix=[Section("Methods", [_MATCHING, model.description])],
        tables={"map": lines_table(list(lines), list(lines.values()))} if lines else {},
    )


def _covariates(done: Matching) -> Iterator[ShownTable]:
    rows = [
        (each.covariate, figure(each.here), figure(each.training), "yes" if each.differs else "no")
        for each in done.comparisons
    ]
    if rows:
        frame = pd.DataFrame(rows, columns=["Covariate", "Here", "In training", "Clearly differs"])
        caption, note = "Covariates among the controls", "Each is a mean, or a category's share."
        yield ShownTable("covariates", caption, frame, note)


def _controls_verdict(done: Matching, mapped: int) -> Iterator[Claim]:
    model, size = done.model, len(done.controls)
    if unlike := [each for each in done.comparisons if each.differs]:
        yield Claim("recalibrate.controls_unlike", unlike=unlike[:3])
    yield Claim(
        "recalibrate.controls_matched",
        model=model.model,
        controls=size,
        mapped=mapped,
        right=int((~called_positive(model.risk(done.controls), threshold_of(model))).sum()),
    )
    if not unlike:
        yield Claim("recalibrate.controls_assumed_alike", compared=len(done.comparisons))
    yield from plain([Updating.of(model).rule(model)])
    if done.target:
        lower, upper = specificity_range(target := done.target.value, size)
        yield Claim("recalibrate.specificity_set", target=target, lower=lower, upper=upper)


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
