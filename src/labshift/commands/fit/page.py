"""What was fitted."""

from collections.abc import Iterator, Sequence
from functools import partial

import matplotlib.figure
import numpy as np
import pandas as pd
from scipy.special import expit, logit

from labshift.commands.fit import curves, regression_page, timed_page
from labshift.commands.fit.analysis import FitReport
from labshift.commands.fit.options import FitOptions
from labshift.commands.next_step import at_new_lab, saved_model
from labshift.commands.saved import rule, subtitle
from labshift.core.claim import Claim, plain
from labshift.core.errors import counted, listed
from labshift.evaluation.risks import THRESHOLD_FOLDS
from labshift.intake.read import Intake
from labshift.metrics.target import Target
from labshift.predictors.saved_model import SavedModel
from labshift.reporting.claims import sentence
from labshift.reporting.document import Block, Brief, Document, Figure, Section, ShownTable
from labshift.reporting.figures.style import GREY, model_colours, panels
from labshift.reporting.leading import leading_claim
from labshift.reporting.paper.appendix import with_paper
from labshift.reporting.paper.data import Data
from labshift.reporting.thresholds import REACHED_METHOD, reached_claim
from labshift.reporting.words import UNDEFINED, number, percent, share, shortened

_MOST_DRAWN = 25
_MOST_LISTED = 200
_SHOWN = ("marker", "category", "coefficient", "se", "competing_coefficient", "transform")
_UNTESTED = Claim(
    "untested",
    "Fitting says nothing of how well it works: labshift validate measures that. "
    "Apply model.json with labshift predict.",
)


def document(
    fitting: FitReport, options: FitOptions, intake: Intake, clinical: Sequence[str]
) -> Document:
    model, effects = fitting.model, fitting.effects
    data = Data.read([intake], options, clinical, fitting.used)
    sections, tables = [data.section()], {}
    methods = [model.description, *_knots(model), *_moving(fitting)]
    if model.time and (grid := model.baseline):
        tables["baseline"] = timed_page.baseline_table(grid)
        sections.insert(0, timed_page.baseline_section(model, model.time, grid))
        methods.append(timed_page.method(grid))
    if effects is not None and fitting.coefficients is not None:
        tables["coefficients"] = fitting.coefficients
        blocks = _linear_blocks(model, effects, fitting.coefficients)
        if fitting.regression:
            blocks += regression_page.equation(model, fitting.coefficients)
        sections.insert(0, Section("The model", blocks))
    if fitting.curves is not None:
        tables["effects"] = fitting.curves
        sections.insert(0, curves.section(model, fitting.curves))
    headline = None
    if (regression := fitting.regression) and regression.inference:
        tables["tests"] = regression.tests
        headline = regression_page.ratio_table(model, regression)
        sections.insert(0, Section("Tests", [regression_page.test_table(regression)]))
        methods.append(regression_page.method(model, regression.inference, regression.tests))
    told = list(_verdict(fitting, options.threshold))
    report = Document(
        title="A model to take to a new lab",
        subtitle=subtitle(model),
        verdict=[*plain(told[:2]), *_leading(fitting), *plain(told[2:]), _UNTESTED],
        headline=headline,
        sections=sections,
        findings=fitting.findings,
        tables=tables,
        brief=_brief(" ".join(told[:2]), bool(fitting.used), options),
    )
    return with_paper(
        report,
        data,
        methods=[*methods, " ".join([rule(model), *_choice(options.threshold)])],
        results=[data.results(), " ".join(_results(fitting, headline))],
        seed=options.seed,
        topics=["training"],
    )


def _leading(fitting: FitReport) -> Iterator[Claim]:
    if fitting.leading:
        yield leading_claim(fitting.leading)


def _brief(answer: str, useful: bool, options: FitOptions) -> Brief:
    told = partial(Brief, answer, said=[_UNTESTED.code])
    if not useful:
        return told("Do not use it. It needs more patients or better markers.")
    advice = (
        "Fitting does not test it, so run labshift validate if you have not. Then send model.json "
        "to the new lab, to be recalibrated on patients of its own:"
    )
    return told(
        advice, at_new_lab("recalibrate", saved_model(options.out), options, fitted=True), "effects"
    )


def _results(fitting: FitReport, ratios: ShownTable | None) -> Iterator[str]:
    used, among = fitting.used, counted(fitting.offered, "candidate predictor")
    names = f": {listed(used, _MOST_DRAWN)}" * bool(used)
    yield f"The model used {f'{len(used):,}' if used else 'none'} of {among}{names}."
    if ratios and fitting.regression:
        yield regression_page.claim(fitting.model, fitting.regression)
        yield from regression_page.ratio_sentence(fitting.model, ratios)


def _verdict(fitting: FitReport, threshold: float | Target | None) -> Iterator[str]:
    model, origin = fitting.model, fitting.model.training
    where = f" at {origin.sites} sites" if origin.sites > 1 else ""
    yield (
        f"Fitted {model.model} to {counted(origin.rows, 'row')}{where}, "
        f"with {counted(origin.events, 'event')}."
    )
    used = fitting.used
    if not used:
        yield "It selected no marker, so it gives every patient the same risk."
    else:
        yield f"It uses {len(used):,} of {counted(fitting.offered, 'marker')}: {listed(used)}."
    optional = model.optional
    if used and (needed := len(model.markers) - len(optional)) > len(used):
        yield f"A new lab must measure {needed:,}, since they are scaled together."
    if optional:
        yield f"Optional, and used only to fill gaps in those: {listed(sorted(optional))}."
    if fitting.regression:
        yield regression_page.claim(model, fitting.regression)
    if model.time:
        yield from timed_page.horizons(model.outcome, model.time)
    if model.prevalence:
        yield (
            f"Its risks are set for a prevalence of {100 * model.prevalence:g}%, where the data "
            f"had {share(origin.events / origin.rows)}."
        )
    if isinstance(threshold, Target):
        reached = reached_claim({"metric": threshold.metric} | fitting.reached._asdict())
        yield (
            f"{rule(model)} That gave a {threshold.metric} of at least "
            f"{percent(threshold.value)} in cross-validation. {sentence(reached)} A new lab's may "
            "differ."
        )
    elif threshold and fitting.shift:
        yield (
            f"{rule(model)} To test that rule, give validate --threshold "
            f"{expit(logit(threshold) - fitting.shift):.4g}, the same cut at the data's prevalence."
        )
    else:
        yield rule(model)


def _choice(threshold: float | Target | None) -> Iterator[str]:
    if isinstance(threshold, Target):
        yield (
            f"That threshold was chosen to reach a {threshold.metric} of "
            f"{percent(threshold.value)} in {THRESHOLD_FOLDS}-fold cross-validation."
        )
        yield REACHED_METHOD


def _knots(model: SavedModel) -> Iterator[str]:
    for spline in model.expansion.splines:
        knots = listed((f"{knot:.6g}" for knot in spline.knots), most=20)
        yield f"The knots of {spline.text} were at {knots}."


def _moving(fitting: FitReport) -> Iterator[str]:
    if prevalence := fitting.model.prevalence:
        yield (
            f"The intercept was then moved by {number(fitting.shift, signed=True)}, the log odds "
            f"of a prevalence of {100 * prevalence:g}% less those of the data's. This takes the "
            "data's cases and controls to be like those where the model will be used."
        )


def _linear_blocks(
    model: SavedModel, effects: dict[str, float], exact: pd.DataFrame
) -> list[Block]:
    exact = exact.filter(_SHOWN)
    shown = exact.assign(
        **{
            name: exact[name].map("{:.4g}".format).str.replace("-", "−").replace("nan", UNDEFINED)
            for name in exact.select_dtypes("number")
        }
    ).rename(columns={"competing_coefficient": "for the competing event"})
    ratio = "hazard" if model.baseline else "odds"
    scale = ", after its transform" if any(exact["transform"]) else ""
    if not scale:
        shown = shown.drop(columns="transform")
    score = "The score, or log hazard ratio, is" if model.baseline else "The log odds are"
    note = f"{score} the intercept plus each marker's value times its coefficient{scale}."
    if model.baseline:
        note += " The intercept only makes the training rows' mean score 0."
    if len(shown) > _MOST_LISTED:
        note += f" These are the first {_MOST_LISTED} of {len(shown):,} in coefficients.csv."
    if not model.levels:
        shown = shown.drop(columns="category")
    table = ShownTable(
        "coefficients",
        "Coefficients",
        shown.head(_MOST_LISTED).rename(columns=str.capitalize).rename(columns={"Se": "SE"}),
        note,
        folded=len(shown) > 30,
    )
    strongest = sorted((name for name in effects if effects[name]), key=lambda n: -abs(effects[n]))
    if not strongest:
        return [table]
    drawn = {name: effects[name] for name in strongest[:_MOST_DRAWN]}
    which = "strongest effect" if model.terms else "strongest term"
    apart = ", apart from those that are plotted above" * bool(model.terms)
    caption = (
        f"The {counted(len(drawn), which)}{apart}. A bar to the right raises the "
        f"{'hazard of the event' if model.baseline else 'risk'}, and its label is the {ratio} "
        "ratio per SD."
    )
    return [Figure("effects", caption, partial(_draw_effects, model.model, ratio, drawn)), table]


def _draw_effects(name: str, ratio: str, effects: dict[str, float]) -> matplotlib.figure.Figure:
    figure, (axes,) = panels(height=0.5 + 0.24 * len(effects))
    places, sizes = -np.arange(len(effects)), np.array(list(effects.values()))
    bars = axes.barh(places, sizes, height=0.6, color=model_colours([name])[name])
    ratios = np.exp(sizes.clip(max=700))
    axes.bar_label(bars, [number(r) if r < 1000 else ">1,000" for r in ratios], padding=3)
    axes.axvline(0, color=GREY, linewidth=0.8)
    axes.set_yticks(places, [shortened(marker, 40) for marker in effects])
    axes.set_xlabel(f"Change in log {ratio} per SD of the marker")
    axes.grid(axis="y", visible=False)
    axes.margins(x=0.2, y=0.02)
    return figure
