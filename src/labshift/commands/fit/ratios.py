"""A fit to rows that give ratios and no predictions: matched sets, or intervals of follow-up."""

from dataclasses import replace
from functools import partial

import numpy as np

from labshift.commands.fit import page, regression_page
from labshift.commands.fit.analysis import coefficient_table, straight_effects
from labshift.commands.fit.options import FitOptions
from labshift.commands.fit.selection import Selection
from labshift.core.claim import Claim, plain
from labshift.core.cohort import Cohort
from labshift.core.errors import InputError, counted, listed
from labshift.engine.workers import Workers
from labshift.evaluation.results.added_value import added_value
from labshift.evaluation.risks import FitRecord, fit_split
from labshift.evaluation.splits import Split
from labshift.intake.read import Intake
from labshift.predictors.export import score_of
from labshift.reporting.claims import sentence
from labshift.reporting.document import Block, Brief, Document, Section
from labshift.reporting.paper.appendix import with_paper
from labshift.reporting.paper.data import Data
from labshift.reporting.paper.manuscript import MainText
from labshift.reporting.regression import Explaining
from labshift.training.recipe import Recipe
from labshift.training.regression.contrasts import INTERCEPT
from labshift.training.regression.tables import effect_curves, regression_of
from labshift.training.trained import train

_WITHIN_SETS = "repeats others", "repeats others, does not vary within a set"
_NO_CALCULATOR = Claim("calculator.calculator.declined", why="it gives no risks")


def _train(recipe: Recipe, split: Split, cohort: Cohort, seed: int) -> tuple[FitRecord, None]:
    trained = train(recipe, cohort, seed)
    made = FitRecord(split, effects=trained.effects(), findings=trained.findings, trained=trained)
    return made, None


def document(
    recipe: Recipe, intake: Intake, options: FitOptions, seed: int, workers: Workers
) -> Document:
    cohort, rows = intake.cohort, np.arange(len(intake.cohort))
    made, _ = fit_split(partial(_train, recipe), cohort, seed, Split("all", rows, rows))
    if made.trained is None:
        raise InputError(f"The model '{recipe.name}' could not be fitted: {made.failure}.")
    trained = made.trained
    score = score_of(trained, cohort)
    assert made.effects is not None  # Only regressions take such rows.
    used = [cohort.names[k] for k in np.argsort(-np.abs(made.effects)) if made.effects[k]]
    coefficients, regression = coefficient_table(score), None
    if recipe.is_plain_regression:
        regression = regression_of(trained, cohort, coefficients)
        if cohort.matched is not None:  # A set lies within a site.
            regression = replace(regression, within_sites=None)
        coefficients = regression.coefficients
    words = Explaining.of(cohort).ratios_alone(cohort, regression)
    tested = added_value([recipe], cohort, seed, workers)
    words = regression_page.with_added_value(words, tested, recipe)
    words = regression_page.with_inference(regression, words)
    selection = Selection.of(recipe, cohort, made, [made], seed, workers)  # It is not refitted.
    data = Data.read([intake], options, recipe.clinical, used)
    where = f" at {len(cohort.sites)} sites" if len(cohort.sites) > 1 else ""
    among = f"{len(used) or 'none'} of {counted(len(cohort.names), 'marker')}"
    answer = [
        f"Fitted {recipe.name} to {counted(len(cohort), 'row')}{where}.",
        f"It uses {among}{f': {listed(used)}' if used else ''}.",
    ]
    *said, advice = words.verdict
    # What the recipe says of sites is of their risks.
    methods = [replace(recipe, site_intercepts=False).describe(), *page.knot_sentences(score)]
    if where and recipe.stratified:
        methods[0] += " It was stratified by site."
    findings, results = [*made.findings, *selection.findings], [answer[1]]
    tables, sections, headline = {**selection.tables, **words.tables}, [], None
    inference = regression.inference if regression else None
    if regression:
        said.insert(0, regression_page.adjustment(regression, words))
        findings += regression.findings
    if regression and inference:
        headline = regression_page.ratio_table(score, regression, words)
        if cohort.matched is not None:
            headline = replace(headline, note=headline.note.replace(*_WITHIN_SETS))
        results += [said[0], *regression_page.ratio_sentence(score, regression, words)]
    if (curves := effect_curves(trained, cohort, inference)) is not None:
        tables["effects"] = curves
        sections.append(Section("Effects of the terms", [page.term_curves(curves, words)]))
    coefficients = coefficients[coefficients.marker != INTERCEPT].reset_index(drop=True)
    if used:
        shown = replace(page.shown_coefficients(score, coefficients, words), note=words.score)
        blocks: list[Block] = [
            *page.effect_figure(score, straight_effects(trained), regression, words)
        ]
        if headline or shown.folded:
            blocks.append(shown)
        else:
            headline = shown
        sections.append(Section("The model", blocks))
    report = Document(
        title=f"What are the {words.scale} ratios?",
        subtitle=f"{recipe.name}, for {options.outcome}",
        verdict=[*plain(answer), *words.doubts, *plain(said), _NO_CALCULATOR],
        headline=headline,
        sections=[
            *(part for part in sections if part.blocks),
            *words.sections,
            *selection.sections(),
            data.section(),
        ],
        findings=tuple(findings),
        tables={"coefficients": coefficients, **tables},
        brief=Brief(" ".join(answer), advice, figure="effects"),
    )
    results = [data.results(), " ".join([*results, *map(sentence, words.doubts)])]
    methods += words.methods
    title = f"{words.effect.capitalize()}s for {options.outcome}"
    text = MainText.of(title, report, *page.EXHIBITS)
    return with_paper(
        report, data, methods=methods, results=results, seed=seed, topics=None, main_text=text
    )
