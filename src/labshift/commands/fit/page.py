"""What was fitted."""

from collections.abc import Iterator
from functools import partial

import matplotlib.figure
import numpy as np
import pandas as pd
from scipy.special import expit, logit

from labshift.commands.fit import regression_page
from labshift.commands.fit.analysis import FitReport
from labshift.commands.fit.options import FitOptions
from labshift.commands.next_step import at_new_lab, saved_model
from labshift.commands.saved import subtitle
from labshift.core.claim import Claim, plain
from labshift.core.errors import counted, listed
from labshift.core.nouns import Nouns
from labshift.core.target import Target
from labshift.evaluation.risks import THRESHOLD_FOLDS
from labshift.intake.read import Intake
from labshift.predictors.export import Fitted
from labshift.predictors.updating import Updating
from labshift.reporting.claims import sentence
from labshift.reporting.document import Block, Brief, Document, Figure, Section, ShownTable
from labshift.reporting.figures.style import GREY, SERIES, model_colours, panels, ratio_axis
from labshift.reporting.paper.appendix import with_paper
from labshift.reporting.paper.data import Data
from labshift.reporting.paper.manuscript import MainText
from labshift.reporting.regression import Explaining, Explanation
from labshift.reporting.thresholds import REACHED_METHOD, reached_claim
from labshift.reporting.words import UNDEFINED, given_percent, number, share, shortened
from labshift.training.recipe import Recipe
from labshift.training.regression.tables import CLASS, Regression

_MOST_LISTED = 200
_SHOWN = ("class", "marker", "category", "coefficient", "se", "competing_coefficient", "transform")
_UNTESTED = Claim("fit.untested")
_MOST_DRAWN = 25
EXHIBITS = ("added_value_test", "proportional_hazards", "terms", "baseline")
ACCOUNT = ("account", "calculator")
"""The codes of the claims that only describe the model, and so stay off the screen."""


def document(fitting: FitReport, options: FitOptions, intake: Intake, recipe: Recipe) -> Document:
    model, effects, regression = fitting.model, fitting.effects, fitting.regression
    data = Data.read([intake], options, recipe.clinical, fitting.used)
    words = Explaining.of(model).examined(model, intake.cohort, regression)
    words = regression_page.with_added_value(words, fitting.added_value, recipe)
    words = regression_page.with_inference(regression, words)
    rule = Updating.of(model).rule(model)
    sections = [*fitting.selection.sections(), *words.sections, data.section()]
    tables = {**words.tables, **fitting.selection.tables}
    methods = [model.description, *knot_sentences(model), *_moving(fitting), *words.methods]
    if effects is not None and fitting.coefficients is not None:
        tables["coefficients"] = fitting.coefficients
        blocks: list[Block] = [
            *effect_figure(model, effects, regression, words),
            shown_coefficients(model, fitting.coefficients, words),
        ]
        if fitting.regression:
            blocks += regression_page.equation(model)
        sections.insert(0, Section("The model", blocks))
    if fitting.curves is not None:
        tables["effects"] = fitting.curves
        drawn = term_curves(fitting.curves, words)
        sections.insert(0, Section("Effects of the terms", [drawn]))
    headline = None
    if regression and regression.inference:
        headline = regression_page.ratio_table(model, regression, words)
    told = list(_verdict(fitting, options.threshold, words, rule))
    markers = list(fitting.leading)
    leading = [Claim("common.leading_markers", markers=markers)] if markers else []
    adjusted = []
    if regression:
        adjusted = [Claim("fit.adjustment", text=regression_page.adjustment(regression, words))]
    report = Document(
        title="A model to take to a new lab",
        subtitle=subtitle(model),
        verdict=[*plain(told[:2]), *leading, *adjusted, *words.doubts, *plain(told[2:]), _UNTESTED],
        headline=headline,
        sections=sections,
        findings=fitting.findings,
        tables=tables,
        brief=_brief(" ".join(told[:2]), bool(fitting.used), options),
    )
    return with_paper(
        report,
        data,
        methods=[*methods, " ".join([rule, *_choice(options.threshold)])],
        results=[data.results(), " ".join(_results(fitting, headline, words))],
        seed=options.seed,
        topics=["training"],
        main_text=MainText.of(
            f"Development of a prediction model for {model.predicts}",
            report,
            *([] if headline else ["coefficients"]),
            *EXHIBITS,
        ),
    )


def _brief(answer: str, useful: bool, options: FitOptions) -> Brief:
    told = partial(Brief, answer, said=[_UNTESTED.code], aside=ACCOUNT)
    if not useful:
        return told("Do not use it. It needs more patients or better markers.")
    advice = (
        "Fitting does not test it, so run labshift validate if you have not. Then send model.json "
        "to the new lab, to be recalibrated on patients of its own:"
    )
    return told(
        advice, at_new_lab("recalibrate", saved_model(options.out), options, fitted=True), "effects"
    )


def _results(fitting: FitReport, ratios: ShownTable | None, words: Explanation) -> Iterator[str]:
    used, among = fitting.used, counted(fitting.offered, "candidate predictor")
    names = f": {listed(used, _MOST_DRAWN)}" if used else ""
    yield f"The model used {f'{len(used):,}' if used else 'none'} of {among}{names}."
    if ratios and fitting.regression:
        yield regression_page.adjustment(fitting.regression, words)
        yield from regression_page.ratio_sentence(fitting.model, fitting.regression, words)
    yield from map(sentence, words.doubts)


def _verdict(
    fitting: FitReport, threshold: float | Target | None, words: Explanation, rule: str
) -> Iterator[str]:
    model, origin = fitting.model, fitting.model.training
    where = f" at {origin.sites} sites" if origin.sites > 1 else ""
    events = "" if origin.events is None else f", with {counted(origin.events, 'event')}"
    weighted = ", under their sampling weights" if fitting.weighted else ""
    yield f"Fitted {model.model} to {counted(origin.rows, 'row')}{where}{events}{weighted}."
    used = fitting.used
    if not used:
        noun = Nouns.of(model).prediction
        yield f"It selected no marker, so it gives every patient the same {noun}."
    else:
        yield f"It uses {len(used):,} of {counted(fitting.offered, 'marker')}: {listed(used)}."
    optional = model.optional
    if used and (needed := len(model.markers) - len(optional)) > len(used):
        yield f"A new lab must measure {needed:,}, since they are scaled together."
    if optional:
        yield f"Optional, and used only to fill gaps in those: {listed(sorted(optional))}."
    yield from words.verdict
    if model.prevalence:
        yield (
            f"Its risks are set for a prevalence of {given_percent(model.prevalence)}, where the "
            f"data had {share(origin.share)}."
        )
    if isinstance(threshold, Target):
        reached = reached_claim({"metric": threshold.metric} | fitting.reached._asdict())
        yield (
            f"{rule} That gave a {threshold.metric} of at least "
            f"{given_percent(threshold.value)} in cross-validation. {sentence(reached)} A new "
            "lab's may differ."
        )
    elif threshold and fitting.shift:
        yield (
            f"{rule} To test that rule, give validate --threshold "
            f"{expit(logit(threshold) - fitting.shift):.4g}, the same cut at the data's prevalence."
        )
    else:
        yield rule


def _choice(threshold: float | Target | None) -> Iterator[str]:
    if isinstance(threshold, Target):
        yield (
            f"That threshold was chosen to reach a {threshold.metric} of "
            f"{given_percent(threshold.value)} in {THRESHOLD_FOLDS}-fold cross-validation."
        )
        yield REACHED_METHOD


def knot_sentences(model: Fitted) -> Iterator[str]:
    for spline in model.expansion.splines:
        knots = listed((f"{knot:.6g}" for knot in spline.knots), most=20)
        yield f"The knots of {spline.text} were at {knots}."


def _moving(fitting: FitReport) -> Iterator[str]:
    if prevalence := fitting.model.prevalence:
        yield (
            f"The intercept was then moved by {number(fitting.shift, signed=True)}, the log odds "
            f"of a prevalence of {given_percent(prevalence)} less those of the data's. This takes "
            "the data's cases and controls to be like those where the model will be used."
        )


def shown_coefficients(model: Fitted, exact: pd.DataFrame, words: Explanation) -> ShownTable:
    exact = exact.filter(_SHOWN)
    shown = exact.assign(
        **{
            name: exact[name].map("{:.4g}".format).str.replace("-", "−").replace("nan", UNDEFINED)
            for name in exact.select_dtypes("number")
        }
    ).rename(columns={"competing_coefficient": "for the competing event"})
    scale = ", after its transform" if any(exact["transform"]) else ""
    if not scale:
        shown = shown.drop(columns="transform")
    note = f"{words.score} the intercept plus each marker's value times its coefficient{scale}."
    note = " ".join([note, *words.intercept])
    if len(shown) > _MOST_LISTED:
        note += f" These are the first {_MOST_LISTED} of {len(shown):,} in coefficients.csv."
    if not model.levels:
        shown = shown.drop(columns="category")
    frame = shown.head(_MOST_LISTED).rename(columns=str.capitalize).rename(columns={"Se": "SE"})
    return ShownTable("coefficients", "Coefficients", frame, note, folded=len(shown) > 30)


def effect_figure(
    model: Fitted, effects: dict[str, float], regression: Regression | None, words: Explanation
) -> list[Figure]:
    """The table's ratios, or else bars for a model whose effects have no intervals."""
    if regression and regression.inference:
        return [*regression_page.ratio_forest(model, regression, words)]
    strongest = sorted((name for name in effects if effects[name]), key=lambda n: -abs(effects[n]))
    if not (drawn := {name: effects[name] for name in strongest[:_MOST_DRAWN]}):
        return []
    which = counted(len(drawn), "strongest effect" if model.terms else "strongest term")
    apart = ", apart from those that are plotted above" if model.terms else ""
    caption = (
        f"The {which}{apart}. A bar to the right raises the {words.raised}, and its label is the "
        f"{words.effect}: per SD of a measurement, or for having a category or a yes."
    )
    return [Figure("effects", caption, partial(_draw_bars, model.name, words, drawn))]


def term_curves(table: pd.DataFrame, words: Explanation) -> Figure:
    bands = " Bands are 95% intervals." if table.lower.notna().any() else ""
    caption = (
        f"The {words.effect} along each marker in a term, against a patient with every median and "
        f"every reference category.{bands}"
    )
    return Figure("terms", caption, partial(_draw_curves, words, table))


def _draw_bars(
    name: str, words: Explanation, effects: dict[str, float]
) -> matplotlib.figure.Figure:
    figure, (axes,) = panels(height=0.5 + 0.24 * len(effects))
    places, sizes = -np.arange(len(effects)), np.array(list(effects.values()))
    bars = axes.barh(places, sizes, height=0.6, color=model_colours([name])[name])
    ratios = (number(r) if r < 1000 else ">1,000" for r in np.exp(sizes.clip(max=700)))
    labels = ratios if words.multiplies else (f"{size:.3g}".replace("-", "−") for size in sizes)
    axes.bar_label(bars, [*labels], padding=3)
    axes.axvline(0, color=GREY, linewidth=0.8)
    axes.set_yticks(places, [shortened(marker, 40) for marker in effects])
    axes.set_xlabel(f"Change in {'log' if words.multiplies else 'the'} {words.scale}")
    axes.grid(axis="y", visible=False)
    axes.margins(x=0.2, y=0.02)
    return figure


def _draw_curves(words: Explanation, curves: pd.DataFrame) -> matplotlib.figure.Figure:
    groups = list(curves.groupby([*curves.filter(["marker", "by", CLASS])], sort=False))
    figure, all_axes = panels(len(groups), 2 if len(groups) in (2, 4) else 3, height=2.6)
    for axes, ((marker, by, *of), panel) in zip(all_axes, groups, strict=True):
        for colour, (given, line) in zip(SERIES, panel.groupby("given", sort=False), strict=False):
            axes.plot(line.value, line.ratio, color=colour, label=f" {shortened(str(given), 16)}")
            line = line.dropna()
            axes.fill_between(line.value, line.lower, line.upper, color=colour, alpha=0.15, lw=0)
        axes.axhline(int(words.multiplies), color=GREY, linewidth=0.8)
        axes.set(xlabel=shortened(str(marker), 30), ylabel=words.effect.capitalize())
        axes.set_title(shortened("".join(map(str, of)), 30))
        if words.multiplies:
            ratio_axis(axes, "y")
        if by:
            axes.legend(title=shortened(str(by), 20))
    return figure
