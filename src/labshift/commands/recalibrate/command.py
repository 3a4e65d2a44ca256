"""`labshift.recalibrate`: a saved model, updated for one lab."""

from dataclasses import replace
from functools import partial
from typing import Unpack

from labshift.commands.doubts import remembering
from labshift.commands.keywords import RecalibrateKeywords
from labshift.commands.next_step import at_new_lab, led_by_verdict, saved_model
from labshift.commands.recalibrate import analysis, page
from labshift.commands.recalibrate.adapting import adapt
from labshift.commands.recalibrate.options import RecalibrateOptions
from labshift.commands.run import Run
from labshift.commands.saved import Model, ModelResult, opened, read_for
from labshift.intake.sources import Source
from labshift.metrics.target import Target
from labshift.predictors.formula import Formula
from labshift.predictors.horizons import horizon_of
from labshift.reporting.document import Document
from labshift.storage.envelope import checksum


@RecalibrateOptions.of_function
def recalibrate(model: Model, data: Source, **keywords: Unpack[RecalibrateKeywords]) -> ModelResult:
    """Update a saved model's intercept, or its intercept and slope, from local labelled samples.

    With `bridge` or `controls_only`, map the lab's markers instead, which needs no outcomes.
    `model` is as for `predict`, and `outcome` is the model's own by default.
    """
    options = RecalibrateOptions.of(keywords)
    cut = options.threshold
    risk, target = (None, cut) if isinstance(cut, Target) else (cut, None)
    with Run("recalibrate", options, model, data) as run:
        saved = opened(model, options, risk)
        if horizon_of(saved):
            options.refuse(["prevalence"], "the model's risks come from the follow-up")
            options.refuse(["controls_only"], "a time to an event has no known controls")
        if isinstance(saved, Formula):
            options.refuse(["bridge", "controls_only"], "a formula has no home lab to map to")
            reading, update = options, partial(analysis.recalibrate_formula, saved)
        elif options.bridge is not None or options.controls_only:
            adapted, document = adapt(run, saved, data, options)
            return run.finish_as(partial(ModelResult, model=adapted), _led(document, options, 1))
        else:
            reading = replace(options, outcome=options.outcome or saved.outcome.column)
            update = partial(analysis.recalibrate, saved)
        intake = run.understood(read_for(data, reading, saved, labelled=True))
        run.begin(options.recorded() | {"model": checksum(saved)})
        done = update(intake.cohort, options.slope, options.prevalence, target)
        if not isinstance(done.model, Formula):
            done = replace(done, model=remembering(done.model, intake, options))
        document = page.document(done, intake.account)
        return run.finish_as(partial(ModelResult, model=done.model), _led(document, options, 2))


def _led(document: Document, options: RecalibrateOptions, sentences: int) -> Document:
    if document.verdict[0].code in ("lab_unusable", "lab_unsure"):
        return led_by_verdict(document, "Do not use the model there yet.")
    words = at_new_lab("predict", saved_model(options.out), options)
    return led_by_verdict(document, "Apply the new model to this lab's patients:", words, sentences)
