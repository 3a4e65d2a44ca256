"""`labshift.recalibrate`: a saved model, updated for one lab."""

from dataclasses import replace
from functools import partial
from typing import Unpack

import numpy as np

from labshift.commands.keywords import RecalibrateKeywords
from labshift.commands.model import GivenModel, ModelResult
from labshift.commands.next_step import at_new_lab, led_by_verdict, saved_model
from labshift.commands.recalibrate import bridge_page, page
from labshift.commands.recalibrate.options import RecalibrateOptions
from labshift.commands.run import Run
from labshift.commands.saved import opened, read_for, remembering
from labshift.core.claim import Claim
from labshift.core.cohort import Cohort
from labshift.core.errors import InputError
from labshift.core.names import fold, quoted
from labshift.core.options.base import OTHER_MIX
from labshift.intake.existing import gap_findings
from labshift.intake.pairing import pair_up
from labshift.intake.read import Intake, folded_names
from labshift.intake.sources import Source, load_samples
from labshift.predictors import updating
from labshift.predictors.bridging.bridging import bridged
from labshift.predictors.bridging.controls import matched
from labshift.predictors.bridging.paired_outliers import FEWEST_PAIRS
from labshift.predictors.formula import Formula
from labshift.predictors.predictor import Saved
from labshift.predictors.saved_model import SavedModel
from labshift.predictors.updating import Updating
from labshift.reporting.calculator.report import with_calculator
from labshift.reporting.document import Document
from labshift.storage.envelope import checksum
from labshift.storage.model_file import FORMULA_FILE


@RecalibrateOptions.of_function
def recalibrate(
    model: GivenModel, data: Source, **keywords: Unpack[RecalibrateKeywords]
) -> ModelResult:
    """Update a saved model's intercept, or its intercept and slope, from local labelled samples.

    With `bridge` or `controls_only`, map the lab's markers instead, which needs no outcomes.
    `model` is as for `predict`, and `outcome` is the model's own by default.

    Examples:
        >>> import labshift
        >>> labs = labshift.example("labs")
        >>> home, away = labs[labs["lab"] != "north"], labs[labs["lab"] == "north"]
        >>> model = labshift.fit(home, outcome="disease", site="lab", quiet=True)
        >>> local = labshift.recalibrate(model, away, quiet=True)
        >>> print(round(labshift.predict(local, away, quiet=True).predictions["risk"].mean(), 2))
        0.25
    """
    options = RecalibrateOptions.of(keywords)
    with Run("recalibrate", options, model, data) as run:
        saved = opened(model, options, None if options.target else options.threshold)
        for option, reason in Updating.of(saved).UNSUITED.items():
            options.refuse([option], reason)
        if saved.harmonises:
            options.refuse(["prevalence", "weights"], OTHER_MIX)
        if saved.adaptation and (options.bridge is not None or options.controls_only):
            raise InputError(
                "This model already maps one lab's markers. Start from the model that it was "
                "made from."
            )
        if options.bridge is not None:
            return _from_pairs(run, saved, data, options)
        if isinstance(saved, Formula):
            return _update_formula(run, saved, data, options)
        return (_from_controls if options.controls_only else _update)(run, saved, data, options)


def _update(run: Run, model: SavedModel, data: Source, options: RecalibrateOptions) -> ModelResult:
    reading = replace(options, outcome=options.outcome or model.outcome.column)
    intake = run.understood(read_for(data, reading, model, labelled=True))
    run.begin(options.recorded() | {"model": checksum(model)})
    asked = options.slope, options.prevalence, options.target
    done = updating.recalibrate(model, intake.cohort, *asked)
    updated = remembering(done.model, intake, options)
    document = page.of_update(done, intake.account)
    return _finished(run, updated, intake.cohort, document, options, sentences=2)


def _update_formula(
    run: Run, formula: Formula, data: Source, options: RecalibrateOptions
) -> ModelResult:
    options.refuse(["controls_only"], "a formula has no training controls to map to")
    intake = run.understood(read_for(data, options, formula, labelled=True))
    run.begin(options.recorded() | {"model": checksum(formula)})
    lost = np.isnan(formula.risk(intake.cohort))
    gaps = tuple(gap_findings(formula.name, intake.cohort, lost, "left out"))
    if lost.all():
        raise InputError(f"{gaps[0].explanation} Give samples with all of its markers.")
    asked = options.slope, options.prevalence, options.target
    done = updating.recalibrate_formula(formula, intake.cohort.take(~lost), *asked)
    done = replace(done, findings=(*gaps, *done.findings))
    file = Claim("recalibrate.account.formula", file=FORMULA_FILE)
    document = page.of_update(done, intake.account, file)
    return _finished(run, done.model, intake.cohort, document, options, sentences=2)


def _from_pairs(run: Run, model: Saved, data: Source, options: RecalibrateOptions) -> ModelResult:
    new = _one_lab(run.understood(read_for(data, options, model, labelled=False)))
    paired = replace(options, where=None)  # The new lab's rows say which pairs there are.
    home = run.understood(read_for(options.bridge, paired, model, labelled=False))
    if new.checksum == home.checksum:
        raise InputError("Both tables are the same. Give the home lab's measurements to --bridge.")
    pairs = pair_up(new, home, FEWEST_PAIRS, complete=not model.imputes)
    run.begin(options.recorded() | {"model": checksum(model), "bridge": home.source})
    done = bridged(model, pairs.new, pairs.home, pairs.ids)
    document = bridge_page.document(done, pairs, [*new.account, *home.account])
    return _finished(run, done.adapted.model, new.cohort, document, options)


def _from_controls(
    run: Run, model: SavedModel, data: Source, options: RecalibrateOptions
) -> ModelResult:
    # Cases among the controls would lower every risk, so an outcome column is always heeded.
    outcome = options.outcome or model.outcome.column
    loaded, _ = load_samples(data, options, {fold(outcome), *folded_names(model.names)})
    labelled = options.outcome is not None or outcome in loaded.table.index
    reading = replace(options, outcome=outcome)
    local = _one_lab(run.understood(read_for(data, reading, model, labelled=labelled)))
    run.begin(options.recorded() | {"model": checksum(model)})
    done = matched(model, local.cohort, options.target)
    return _finished(run, done.model, local.cohort, page.of_controls(done, local.account), options)


def _one_lab(intake: Intake) -> Intake:
    cohort = intake.cohort
    if len(cohort.sites) > 1:
        sites = quoted((cohort.site_names[code] for code in cohort.sites), 4)
        raise InputError(
            f"{intake.source} holds the sites {sites}, and a map serves one lab. Give only that "
            "lab's rows."
        )
    return intake


def _finished(
    run: Run,
    model: Saved,
    local: Cohort,
    document: Document,
    options: RecalibrateOptions,
    sentences: int = 1,
) -> ModelResult:
    document = with_calculator(document, model, local)
    if model.adaptation and model.adaptation.warning:
        document = led_by_verdict(document, "Do not use the model there yet.")
    else:
        advice = "Apply the new model to this lab's patients:"
        words = at_new_lab("predict", saved_model(options.out), options)
        document = led_by_verdict(document, advice, words, sentences)
    return run.finish_as(partial(ModelResult, model=model), document)
