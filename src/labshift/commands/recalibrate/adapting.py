"""`recalibrate --bridge` and `--controls-only`, which map the markers and need no outcomes."""

from dataclasses import replace

from labshift.commands.recalibrate import bridge_page, controls_page
from labshift.commands.recalibrate.bridge import bridged
from labshift.commands.recalibrate.controls import matched
from labshift.commands.recalibrate.options import RecalibrateOptions
from labshift.commands.run import Run
from labshift.commands.saved import read_for
from labshift.core.errors import InputError
from labshift.core.names import fold, quoted
from labshift.intake.layout.samples import load_samples
from labshift.intake.pairing import pair_up
from labshift.intake.read import Intake, folded_names
from labshift.intake.sources import Source
from labshift.metrics.target import Target
from labshift.predictors.bridging.paired_outliers import FEWEST_PAIRS
from labshift.predictors.bridging.scales import Scales
from labshift.predictors.saved_model import SavedModel
from labshift.reporting.document import Document
from labshift.storage.envelope import checksum


def adapt(
    run: Run, model: SavedModel, data: Source, options: RecalibrateOptions
) -> tuple[SavedModel, Document]:
    if model.adaptation:
        raise InputError(
            "This model already maps one lab's markers. Start from the model.json that fit wrote."
        )
    if not model.weighted:
        raise InputError("This model weighs no marker, so it is the same at every lab.")
    return (_from_controls if options.controls_only else _from_pairs)(run, model, data, options)


def _from_pairs(
    run: Run, model: SavedModel, data: Source, options: RecalibrateOptions
) -> tuple[SavedModel, Document]:
    if not Scales.of_saved(model).mapped.any():
        raise InputError(
            "This model has no continuous marker for a bridge to map. Code its markers as in "
            "training, and recalibrate on labelled samples."
        )
    new = _one_lab(run.understood(read_for(data, options, model, labelled=False)))
    paired = replace(options, where=None)  # The new lab's rows say which pairs there are.
    home = run.understood(read_for(options.bridge, paired, model, labelled=False))
    if new.checksum == home.checksum:
        raise InputError("Both tables are the same. Give the home lab's measurements to --bridge.")
    pairs = pair_up(new, home, FEWEST_PAIRS)
    run.begin(options.recorded() | {"model": checksum(model), "bridge": home.source})
    done = bridged(model, pairs)
    return done.model, bridge_page.document(done, [*new.account, *home.account])


def _from_controls(
    run: Run, model: SavedModel, data: Source, options: RecalibrateOptions
) -> tuple[SavedModel, Document]:
    # Cases among the controls would lower every risk, so an outcome column is always heeded.
    outcome = options.outcome or model.outcome.column
    loaded, _ = load_samples(data, options, {fold(outcome), *folded_names(model.names)})
    labelled = options.outcome is not None or outcome in loaded.table.index
    reading = replace(options, outcome=outcome)
    local = _one_lab(run.understood(read_for(data, reading, model, labelled=labelled)))
    run.begin(options.recorded() | {"model": checksum(model)})
    target = options.threshold if isinstance(options.threshold, Target) else None
    done = matched(model, local.cohort, target)
    return done.model, controls_page.document(done, local.account)


def _one_lab(intake: Intake) -> Intake:
    cohort = intake.cohort
    if len(cohort.sites) > 1:
        sites = quoted((cohort.site_names[code] for code in cohort.sites), 4)
        raise InputError(
            f"{intake.source} holds the sites {sites}, and a map serves one lab. Give only that "
            "lab's rows."
        )
    return intake
