"""Formulas and saved models of the risk by a horizon, and how they move to another."""

import math
from abc import abstractmethod
from dataclasses import replace
from typing import Any, cast

import numpy as np

from labshift.core.arrays import Floats
from labshift.core.cohort import Cohort
from labshift.core.errors import InputError, counted
from labshift.core.finding import Finding
from labshift.core.names import fold, quoted
from labshift.core.options.reading import Reading
from labshift.metrics.sample import Sample
from labshift.outcomes.survival.cause_specific_cox import CauseSpecificCox
from labshift.outcomes.survival.metrics.sample import TimedSample
from labshift.outcomes.survival.outcome import TimeToEvent, follow_up_in, times_of
from labshift.predictors.applicability.inputs import places
from labshift.predictors.applicability.learning import spread_of
from labshift.predictors.baseline_hazard import BaselineHazard, HazardGrid
from labshift.predictors.formula import Formula
from labshift.predictors.predictor import threshold_of
from labshift.predictors.saved_model import AT_PREVALENCE, CARRIED, SavedModel
from labshift.predictors.saving import FormulaSaving, ModelSaving, Options, Saving
from labshift.predictors.time_unit import refuse_other_unit
from labshift.stats.baselines import FEWEST_FOLLOWED, Baselines
from labshift.stats.log_hazard import log_hazard, risk_from
from labshift.training.trained import Trained

_STEPS_TO_HORIZON = (60, 30, 10, 5, 2)
_EVENTS_A_STEP = 3
_MOST_STEPS = 300
_FEWEST_EVENTS = 10


class _LogHazards(Saving):
    @abstractmethod
    def restated(self, model: Any, horizon: float) -> Any:
        """The model for another horizon than its own."""

    @abstractmethod
    def follow_up(self, model: Any) -> tuple[float, str]:
        """How long its own patients were followed, and the words for where that is from."""

    def risk(self, score: Floats) -> Floats:
        return risk_from(score)

    def to_apply(self, model: Any, options: Reading) -> Any:
        horizon = options.horizon or model.horizon
        return model if horizon == model.horizon else self.restated(model, horizon)

    def to_test(self, model: Any, options: Options) -> tuple[Any, Options]:
        if options.time is None:
            raise InputError(
                f"{quoted([model.name])} gives the risk of an event by time {model.horizon:g}. "
                "Name the column of times with --time, and that of the status with --outcome."
            )
        model = _LogHazards.to_apply(self, model, options)
        return model, replace(options, horizon=model.horizon)

    def check_units(self, model: Any, cohort: Cohort, risk: Floats) -> None:
        usual, there = self.follow_up(model)
        for where, rows in places(cohort):
            here = times_of(cohort).take(rows)
            observed, _ = follow_up_in(cohort).take(rows).risk(here.horizon)
            expected = float(np.average(risk[rows], weights=cohort.weights[rows]))
            refuse_other_unit(_followed(here), usual, observed, expected, where, there)

    def check_update(self, sample: Sample) -> list[Finding]:
        if not sample.has_both_classes:
            raise InputError(
                f"An update needs samples with the event by {cast(TimedSample, sample).horizon:g}, "
                "and samples that are known to be without it. Add samples, or give another "
                "--horizon."
            )
        if (events := int(sample.case.sum())) >= _FEWEST_EVENTS:
            return []
        fault = f"With {counted(events, 'event')} by the horizon, the update is poorly known."
        return [Finding("few_events", fault, "Add samples, or follow them for longer.", True)]


class CoxFormula(_LogHazards, FormulaSaving):
    def constant(self, formula: Formula) -> float:
        return math.log(-math.log(cast(float, formula.baseline_survival))) - formula.centre

    def with_constant(self, constant: float, centre: float) -> dict[str, float]:
        # Within these bounds the baseline keeps its digits, and the centre takes the rest.
        baseline = min(max(constant + centre, -8.0), 3.0)
        survival = math.exp(-math.exp(baseline))
        return {"baseline_survival": survival, "centre": round(baseline - constant, 14)}

    def linear_predictor(self, model: Formula, risk: Floats) -> Floats:
        return log_hazard(risk)

    def restated(self, model: Formula, horizon: float) -> Formula:
        raise InputError(
            f"The formula '{model.name}' has a baseline only for time {model.horizon:g}, not "
            f"{horizon:g}. If that is the same time in another unit, write its horizon in the "
            "unit of the table."
        )

    def follow_up(self, model: Formula) -> tuple[float, str]:
        """A formula does not tell its follow-up, but that was no shorter than its horizon."""
        return cast(float, model.horizon), f"for the horizon of {model.name}"

    def reading(self, model: Formula, options: Reading) -> Reading:
        if options.time is None:
            raise InputError("A Cox formula is of a time to an event. Name its column with --time.")
        return replace(options, horizon=model.horizon)


class SurvivalModel(_LogHazards, ModelSaving):
    """A Cox model has a baseline. A classifier has none, and its score is a log odds."""

    def provenance(self, cohort: Cohort, options: Reading) -> dict[str, Any]:
        outcome = times_of(cohort)
        events, competing = (
            None if typed is None else np.asarray(typed).astype(str).tolist()
            for typed in (options.positive, options.competing)
        )
        time = BaselineHazard(
            column=str(options.time),
            horizon=outcome.horizon,
            followed=float(f"{_followed(outcome):.1g}"),
            events=events,
            competing=competing,
            entry=None if outcome.entry is None else str(options.entry),
            landmark=outcome.landmark or None,
        )
        return {"time": time}

    def completed(self, keys: dict[str, Any], trained: Trained, cohort: Cohort) -> dict[str, Any]:
        if not isinstance(trained.fit, CauseSpecificCox):
            return keys
        grid = on_grid(trained.fit.baselines, times_of(cohort))
        return keys | {"time": keys["time"].model_copy(update={"baseline": grid})}

    def outputs(self, model: SavedModel) -> int:
        return len(grid.hazards) if (grid := _time(model).baseline) else 1

    def score(self, model: SavedModel, outputs: Floats) -> Floats:
        time = _time(model)
        return time.baseline.log_hazards(outputs, time.horizon) if time.baseline else outputs[:, 0]

    def own_score(self, model: SavedModel, cohort: Cohort) -> Floats:
        time = _time(model)
        if time.entry is None or time.baseline is None:
            return super().own_score(model, cohort)
        scores, entry = model.first_layer(cohort), _entry(model, cohort)
        return time.baseline.log_hazards_after(scores, entry, time.horizon)

    def beyond_training(self, model: SavedModel, cohort: Cohort) -> list[str]:
        time = _time(model)
        if time.entry is None or time.baseline is None:
            return super().beyond_training(model, cohort)
        first, last = time.baseline.times[0], round(time.baseline.times[-1] - time.horizon, 9)
        outside = f"training's follow-up serves only a {time.entry} from {first:g} to {last:g}"
        return [
            f"no {time.entry}" if math.isnan(at) else "" if first <= at <= last else outside
            for at in _entry(model, cohort).tolist()
        ]

    def on_link(self, model: SavedModel, score: Floats) -> Floats:
        return score if _time(model).baseline else np.log(np.logaddexp(0, np.maximum(score, -700)))

    def linear_predictor(self, model: SavedModel, risk: Floats) -> Floats:
        return log_hazard(risk) if _time(model).baseline else super().linear_predictor(model, risk)

    def follow_up(self, model: SavedModel) -> tuple[float, str]:
        return _time(model).followed, f"in the training of {model.name}"

    def to_apply(self, model: SavedModel, options: Reading) -> SavedModel:
        if _time(model).competing is None:
            options.refuse(["competing"], "the model was fitted without a competing event")
        _with_design(model, options)
        return super().to_apply(model, options)

    def to_test(self, model: SavedModel, options: Options) -> tuple[SavedModel, Options]:
        model, options = super().to_test(model, options)
        return model, _with_design(model, options)

    def check_design(self, model: SavedModel, cohort: Cohort) -> list[Finding]:
        own, here = _time(model).landmark or 0, times_of(cohort).landmark or 0
        fact = (
            f"The model '{model.name}' counts its risks from the time {own:g}, but these patients "
            f"are those still at risk at {here:g}, and are followed from then."
        )
        remedy = f"For such patients, fit a model with --landmark {here:g}."
        return [] if own == here else [Finding("other_landmark", fact, remedy, urgent=True)]

    def unlabelled_reading(self, model: SavedModel, options: Reading) -> Reading:
        time = _time(model)
        if time.entry is None and options.outcome is None:
            return super().unlabelled_reading(model, options)
        entry = time.entry and (options.entry or time.entry)
        return replace(options, time=time.column, horizon=time.horizon, entry=entry, landmark=None)

    def reading(self, model: SavedModel, options: Reading) -> Reading:
        time = _time(model)
        return replace(
            _with_design(model, options),
            time=options.time or time.column,
            horizon=time.horizon,
            positive=time.events if options.positive is None else options.positive,
            competing=time.competing if options.competing is None else options.competing,
        )

    def check_labels(self, model: SavedModel, cohort: Cohort, options: Reading) -> None:
        """Training's 1 for the event, out of 0 and 1, would reverse a table of 1 and 2."""
        time, censored, known = _time(model), cohort.labels[0], model.outcome.negative
        assumed = (time.events or time.competing) and options.positive is None
        if assumed and not set(fold(censored).split(" or ")) <= set(fold(known).split(" or ")):
            raise InputError(
                f"In training, the censored rows had the status '{known}', and here they do not. "
                "Say which value is the event in this table with --positive."
            )

    def restated(self, model: SavedModel, horizon: float) -> SavedModel:
        """The baseline's shape carries the updates and the threshold to the new horizon."""
        time, grid = _time(model), _reaching(model, horizon)
        shift = grid.typical(horizon) - grid.typical(time.horizon)
        updates = [
            one.model_copy(
                update={"intercept": np.subtract(one.intercept, (one.slope - 1) * shift).tolist()}
            )
            for one in model.recalibrations
        ]
        threshold, target = threshold_of(model), model.threshold_target
        if 0 < threshold < 1:
            # Rounding must not lift an empty model's one risk over its threshold.
            nudge = 0 if model.weighted else 1e-9
            threshold = float(risk_from(log_hazard(threshold) + shift + nudge))
        if (profile := model.profile) and profile.scores:
            (known,) = profile.scores
            moved = spread_of(*np.add([known.quantiles, known.lowest, known.highest], shift))
            profile = profile.model_copy(update={"log_odds": moved})
        time = time.model_copy(update={"horizon": horizon})
        model = model.deciding_at(threshold, CARRIED if target == AT_PREVALENCE else target)
        changes = {"recalibrations": updates, "profile": profile, "time": time}
        return model.model_copy(update=changes)


def _time(model: SavedModel) -> BaselineHazard:
    return cast(BaselineHazard, model.time)


def _with_design(model: SavedModel, options: Options) -> Options:
    """Another table's times are counted as training's were, unless the options say otherwise."""
    time = _time(model)
    if time.entry is not None:
        options.refuse(["landmark"], "the model's risks are from each patient's own entry")
    own = {"entry": time.entry, "landmark": time.landmark}
    filled: dict[str, Any] = {k: v for k, v in own.items() if v and getattr(options, k) is None}
    if not filled:
        return options
    designed = replace(options, **filled)
    try:
        designed.check_designs()
    except InputError as error:
        raise InputError(f"The model was fitted with --{next(iter(filled))}. {error}") from None
    return designed


def _entry(model: SavedModel, cohort: Cohort) -> Floats:
    if (entry := getattr(cohort.outcome, "entry", None)) is None:
        raise InputError(f"The model '{model.name}' needs each row's entry. Name it with --entry.")
    return entry


def _followed(outcome: TimeToEvent) -> float:
    """How long the rows were followed, in the way that a saved model records it."""
    return float(np.quantile(outcome.time, 0.9))


def on_grid(baselines: Baselines, outcome: TimeToEvent) -> HazardGrid:
    if outcome.entry is not None:  # It is in round steps already.
        times = baselines.times
        usual = max(
            min(float(f"{np.median(outcome.entry):.2g}"), times[-1] - outcome.horizon), times[0]
        )
        return HazardGrid(
            times=times.tolist(), hazards=baselines.hazards.tolist(), usual_entry=usual
        )
    times = _even_times(outcome)
    hazards = np.pad(baselines.hazards, ((0, 0), (1, 0)))
    at_times = hazards[:, baselines.times.searchsorted(times, "right")]
    return HazardGrid(times=times.tolist(), hazards=at_times.tolist())


def _even_times(outcome: TimeToEvent) -> Floats:
    """Fractions of the horizon, so no time is a patient's. Fewer events get wider steps."""
    horizon = outcome.horizon
    reach = max(float(np.sort(outcome.time)[-FEWEST_FOLLOWED:][0]) / horizon, 1.0)
    most = min(_MOST_STEPS, outcome.event.sum() / _EVENTS_A_STEP)
    parts = next((parts for parts in _STEPS_TO_HORIZON if parts * reach <= most), 1)
    stride = math.ceil(parts * reach / _MOST_STEPS)
    steps = np.arange(stride, math.floor(parts * reach) + 1, stride)
    # Rounding keeps an event at 0.3 within the step that ends at 3 × 0.1.
    later = [float(f"{horizon * step / parts:.12g}") for step in steps if step != parts]
    return np.unique([*later, horizon])


def _reaching(model: SavedModel, horizon: float) -> HazardGrid:
    time = _time(model)
    if (grid := time.baseline) is None:
        raise InputError(
            f"The model '{model.name}' learned only the risk by {time.horizon:g}. Fit it again "
            f"with --horizon {horizon:g}, or fit a Cox model, such as lasso, which serves any."
        )
    if horizon > grid.end and f"{horizon:g}" != f"{grid.end:g}":  # The end as it is printed.
        raise InputError(
            f"--horizon {horizon:g} is past the model's follow-up. Its baseline ends at "
            f"{grid.end:g}, the last step at which {FEWEST_FOLLOWED} training patients were still "
            f"followed. Give a horizon up to that, in the unit of '{time.column}' in training."
        )
    if not grid.until(horizon).hazards[0, -1]:
        raise InputError(
            f"No training patient had the event by {horizon:g}, so the model cannot tell the risk "
            f"by then. Give a later --horizon, in the unit of '{time.column}' in training."
        )
    uneven = len(grid.hazards) > 1 or time.entry
    if uneven and any(update.slope != 1 for update in model.recalibrations):
        raise InputError(
            f"With competing events or late entry, a slope that was updated at {time.horizon:g} "
            f"holds only there. Recalibrate the model that fit wrote, with --horizon {horizon:g}."
        )
    return grid
