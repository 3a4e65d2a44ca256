"""A fitted model as plain data, which can travel to another lab and predict there."""

from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator
from scipy.special import expit

from labshift.core.arrays import Floats
from labshift.core.capability import FAMILIES
from labshift.core.cohort import Cohort
from labshift.core.stored import Part
from labshift.core.target import Target, threshold_target
from labshift.predictors.about import About, AboutSaved
from labshift.predictors.applicability.profile import Profile
from labshift.predictors.baseline_hazard import BaselineHazard
from labshift.predictors.bridging.parts import Adaptation, KnownControls
from labshift.predictors.fingerprint import Fingerprint
from labshift.predictors.saving import ModelSaving
from labshift.preprocessing.imputation.regression import StoredImputationModel
from labshift.preprocessing.indicators import Indicators
from labshift.preprocessing.preparation import Preparation, StepKeys
from labshift.preprocessing.rescaling import Rescaling, ShareRescaling
from labshift.preprocessing.stand_ins import StandIns
from labshift.preprocessing.step import Step
from labshift.preprocessing.terms.expansion import Expansion
from labshift.preprocessing.terms.saved_term import SavedTerm, Weights
from labshift.preprocessing.transform import AUTO, OF_SHARES, Transform

AT_PREVALENCE = "prevalence"
"""The `threshold_target` of a threshold that is the share of cases that the risks are set for."""

CARRIED = "prevalence at another horizon"
"""That of such a threshold, once it has moved with the risks to another horizon."""


class _Number(Part):
    name: str
    coefficient: Weights
    fill: float
    usual_range: tuple[float, float]
    coded: bool = False


class NumericMarker(StepKeys, _Number):
    """All its numbers are on the transformed scale, but for `zero_as`, `line` and `tails`."""

    guess: StoredImputationModel | None = None

    @property
    def weights(self) -> list[Weights]:
        return [self.coefficient]


class Category(Part):
    label: str
    coefficient: Weights
    share: Annotated[float, Field(ge=0, le=1)]


class CategoricalMarker(Part):
    name: str
    categories: list[Category]
    guess: StoredImputationModel | None = None

    @property
    def coding(self) -> Indicators:
        shares = np.array([category.share for category in self.categories])
        return Indicators(np.arange(len(shares)), shares)

    @property
    def weights(self) -> list[Weights]:
        return [category.coefficient for category in self.categories[self.coding.kept]]


class Layer(Part):
    """A network's layer after the first: a row of weights for each unit of the layer before."""

    weights: list[list[float]]
    intercepts: list[float]


class Update(Part):
    """One recalibration: new log odds = intercept + slope × old. With times, log hazards.

    Several classes or grades have several log odds, and an intercept for each.
    """

    intercept: Weights
    slope: float
    samples: int
    events: int | None = None
    fingerprint: Fingerprint | None = None

    @property
    def labelled(self) -> bool:
        """An update from known controls has no events."""
        return self.events != 0


class OutcomeLabels(Part):
    """An outcome with cases has a `negative` and a `positive` label. Any other names its family."""

    column: str
    negative: str | None = None
    positive: str | None = None
    family: str | None = None
    labels: list[str] = Field(default=[])

    @property
    def names(self) -> tuple[str, ...]:
        """As in `Cohort.labels`."""
        return tuple(self.labels) if self.family else (str(self.negative), str(self.positive))


class Origin(Part):
    """What the model was trained on, and how that table was read.

    With sampling weights, `weighted_share` is the share of cases that the rows stand for.
    """

    rows: int
    events: int | None = None
    weighted_share: Annotated[float, Field(ge=0, le=1)] | None = None
    sites: int
    site_names: list[str] = Field(default=[])
    site_column: str | None = None
    missing: dict[str, list[str]] = Field(default={})
    below_limit: dict[str, list[str]] = Field(default={})
    above_limit: dict[str, list[str]] = Field(default={})
    detection_limits: str | None = None
    fingerprint: Fingerprint | None = None

    @property
    def share(self) -> float:
        """Of cases."""
        counted = (self.events or 0) / self.rows
        return counted if self.weighted_share is None else self.weighted_share


class SavedModel(Part):
    """The content of `model.json`. It holds only the markers that predictions need.

    `response` holds whatever else its family needs to turn a score into a prediction.
    """

    model: str
    description: str
    outcome: OutcomeLabels
    time: BaselineHazard | None = None
    response: dict[str, Any] = Field(default={})
    threshold: Annotated[float, Field(ge=0, le=1)] | None = None
    threshold_target: str | None = None
    prevalence: Annotated[float, Field(gt=0, lt=1)] | None = None
    training: Origin
    transform: Literal["auto", "log", "log-relative", "rank"] | None = None
    harmonise: Literal["centre", "combat"] | None = None
    recalibrations: list[Update] = Field(default=[])
    intercept: Weights
    markers: Annotated[list[NumericMarker | CategoricalMarker], Field(min_length=1)]
    terms: list[SavedTerm] = Field(default=[])
    later_layers: list[Layer] = Field(default=[])
    profile: Profile | None = None
    controls: KnownControls | None = None
    adaptation: Adaptation | None = None

    imputes: ClassVar[bool] = True

    @model_validator(mode="after")
    def _outcome_is_known(self) -> Self:
        outcome, count = self.outcome, len(self.outcome.labels)
        of_cases = outcome.negative, outcome.positive, self.threshold, self.training.events
        if any((value is None) != bool(outcome.family) for value in of_cases):
            raise ValueError("its outcome does not fit its threshold")
        if self.family not in FAMILIES or count == 1 or len(set(outcome.labels)) < count:
            raise ValueError("its kind of outcome is unknown")
        links = self.saving.links(self)
        if any(np.size(update.intercept) != links for update in self.recalibrations):
            raise ValueError("an update does not fit its outcome")
        return self

    @model_validator(mode="after")
    def _shapes_agree(self) -> Self:
        width = np.size(self.intercept)
        agree = all(np.size(row) == width for row in self._first_weights)
        agree &= all(
            set(t.markers) <= set(self.names) and t.is_sound(self.levels) for t in self.terms
        )
        for layer in self.later_layers:
            agree &= np.shape(layer.weights) == (width, len(layer.intercepts))
            width = len(layer.intercepts)
        if not agree or width != self.saving.outputs(self):
            raise ValueError("its weights do not fit together")
        _ = self.target  # It must be readable.
        return self

    @model_validator(mode="after")
    def _names_are_known(self) -> Self:
        levels = self.levels
        known = {(name, label) for name in self.names for label in levels.get(name, [None])}
        for marker in self.markers:
            if marker.guess and (
                len(marker.guess.value) != len(levels.get(marker.name, [None]))
                or any((part.name, part.category) not in known for part in marker.guess.helpers)
            ):
                raise ValueError("a guess does not fit its markers")
        prints = self.training.fingerprint, *(one.fingerprint for one in self.recalibrations)
        sketches = (one.sketch for one in prints if one and one.sketch)
        if any(sketch.steps.keys() - set(self.names) for sketch in sketches):
            raise ValueError("a fingerprint does not fit its markers")
        return self

    @property
    def name(self) -> str:
        return self.model

    @property
    def family(self) -> str:
        return self.outcome.family or ("survival" if self.time else "binary")

    @property
    def horizon(self) -> float | None:
        return getattr(self.time, "horizon", None)

    @property
    def saving(self) -> ModelSaving:
        return ModelSaving.of(self)

    @property
    def predicts(self) -> str:
        return self.outcome.column

    @property
    def harmonises(self) -> bool:
        return self.harmonise is not None

    @property
    def gain(self) -> float:
        """From a change in the first score to one in log odds, after any recalibrations."""
        slopes = [update.slope for update in self.recalibrations]
        return self.saving.in_log_odds(self) * float(np.prod(slopes))

    @property
    def target(self) -> Target | None:
        """The sensitivity or specificity that its threshold was chosen for."""
        if self.threshold_target in (None, AT_PREVALENCE, CARRIED):
            return None
        target = threshold_target(self.threshold_target)
        return target if isinstance(target, Target) else None

    def about(self, name: str, threshold: float | Target, digest: str) -> About:
        chosen = self.threshold_target not in (AT_PREVALENCE, CARRIED)
        return AboutSaved(name, threshold, f"'{name}' is a saved model.", digest, chosen)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(marker.name for marker in self.markers)

    @property
    def levels(self) -> dict[str, tuple[str, ...]]:
        return {
            marker.name: tuple(category.label for category in marker.categories)
            for marker in self.markers
            if isinstance(marker, CategoricalMarker)
        }

    @property
    def weighted(self) -> list[NumericMarker | CategoricalMarker]:
        """The markers with a weight. Others fill gaps, or serve the transform or ComBat."""
        in_terms = {name for term in self.terms for name in term.markers}
        return [m for m in self.markers if m.name in in_terms or np.any(m.weights)]

    @property
    def expansion(self) -> Expansion:
        """A marker that enters only through terms keeps its own column, with no weight."""
        if not self.terms:
            return Expansion()
        return Expansion(
            tuple(term.restored(self.levels) for term in self.terms),
            tuple(tuple(column.name for column in term.columns) for term in self.terms),
            {m.name: m.usual_range for m in self.markers if isinstance(m, NumericMarker)},
            shares={cut: share for term in self.terms for cut, share in term.shares.items()},
        )

    @property
    def _first_weights(self) -> list[Weights]:
        """In the order of the design's columns."""
        numeric_first = sorted(self.markers, key=lambda m: isinstance(m, CategoricalMarker))
        rows = [row for marker in numeric_first for row in marker.weights]
        return rows + [row for term in self.terms for row in term.weights]

    @property
    def informing(self) -> tuple[str, ...]:
        """The markers with a weight, and those from which their gaps are filled."""
        weighted = self.weighted
        names = {marker.name for marker in weighted}
        names |= {part.name for marker in weighted if marker.guess for part in marker.guess.helpers}
        return tuple(name for name in self.names if name in names)

    @property
    def optional(self) -> frozenset[str]:
        """The markers that only fill gaps in others, which a new table may therefore lack."""
        weighted = np.isin(self.names, [marker.name for marker in self.weighted])
        needed = Preparation.restore(self).needs(weighted) | (not weighted.any())
        return frozenset(name for name, must in zip(self.names, needed, strict=True) if not must)

    @property
    def shares(self) -> frozenset[str]:
        """The markers that count only in relation to the others of their sample."""
        relative = self.transform in OF_SHARES
        return frozenset(
            marker.name
            for marker in self.markers
            if relative and isinstance(marker, NumericMarker) and marker.transformed
        )

    def floor_of(self, marker: NumericMarker) -> float | None:
        """If the marker was logged for being skewed, what lower values are raised to."""
        return marker.zero_as if self.transform == AUTO else None

    @property
    def zero_if_absent(self) -> frozenset[str]:
        """The markers that a table may omit, as a profiler omits species that it never saw."""
        dense = self.transform == "rank" and self.profile and not self.profile.has_zeros
        return frozenset() if dense else self.shares

    @property
    def zero_or_one(self) -> frozenset[str]:
        """The numeric markers that were 0 or 1. Without a profile, their usual range tells."""
        known, shares = self.profile.markers if self.profile else {}, self.shares

        def is_binary(marker: NumericMarker) -> bool:
            if self.floor_of(marker):
                return False
            if marker.name in known:
                return known[marker.name].codes == (0, 1)
            return set(marker.usual_range) <= {0, 0.6931 if marker.transformed else 1}

        numeric = (marker for marker in self.markers if isinstance(marker, NumericMarker))
        return frozenset(m.name for m in numeric if m.name not in shares and is_binary(m))

    def risk(self, cohort: Cohort) -> Floats:
        """Risks for a cohort that was read against `names` and `levels`. Every site is new."""
        return self.risk_of(self.saving.own_score(self, cohort))

    def risk_of(self, log_odds: Floats) -> Floats:
        """The risks for these log odds from before any recalibration."""
        return self.saving.risk(self.on_link(log_odds))

    def on_link(self, log_odds: Floats) -> Floats:
        """Those log odds after every recalibration."""
        score = self.saving.on_link(self, log_odds)
        for update in self.recalibrations:
            score = np.asarray(update.intercept) + update.slope * score
        return score

    def linear_predictor(self, values: Floats, among: Floats) -> Floats:
        return self.saving.linear_predictor(self, values)

    def design(self, cohort: Cohort) -> Floats | None:
        return self._design(cohort) if self.weighted and not self.later_layers else None

    def columns_by_marker(self, cohort: Cohort) -> dict[str, Floats]:
        """The columns of the design that have a weight, by their marker or term."""
        preparation, design = Preparation.restore(self), self._design(cohort)
        places = {n: np.flatnonzero(preparation.sources == j) for j, n in enumerate(self.names)}
        places |= {term.text: np.array(own) for term, own in preparation.term_columns}
        weighted = np.abs(self.first_weights).sum(axis=1) > 0
        return {
            n: design.take(own[weighted[own]], 1)
            for n, own in places.items()
            if weighted[own].any()
        }

    def contributions(self, cohort: Cohort) -> dict[str, Floats] | None:
        if self.later_layers or self.terms or np.size(self.intercept) > 1:
            return None
        return {
            marker.name: self.gain * np.ravel(marker.coefficient) * values
            for marker, values in zip(self.markers, self.adjusted(cohort).T, strict=True)
            if isinstance(marker, NumericMarker) and np.any(marker.weights)
        }

    def overlap(self, table: str, cohort: Cohort) -> str:
        """Words to follow its name, if it has learned from these rows. `table` is their digest."""
        known, counts = self.training.fingerprint, (len(cohort), cohort.outcome.event_count)
        if known and known.recognises(table, cohort):
            return "was trained on some or all of these rows, which flatter it."
        alike = counts == (self.training.rows, self.training.events)
        if alike and not (known and known.sketch):
            return (
                "was trained on just as many rows and events, so these may be its own training "
                "data, which flatter it."
            )
        updates = (update.fingerprint for update in self.recalibrations)
        if any(update.recognises(table, cohort) for update in updates if update):
            return "was recalibrated on some or all of these rows, which flatter its risks."
        return ""

    def deciding_at(self, threshold: float, target: str | None = None) -> Self:
        return self.model_copy(update={"threshold": threshold, "threshold_target": target})

    def deciding_at_prevalence(self, prevalence: float, cohort: Cohort) -> Self:
        """The same model, which calls a risk above this share of cases positive."""
        # An empty model calls nobody positive, on whichever side rounding has left its one risk.
        threshold = prevalence if self.weighted else max(prevalence, float(self.risk(cohort).max()))
        return self.deciding_at(threshold, AT_PREVALENCE)

    def first_log_odds(self, cohort: Cohort) -> Floats:
        """The score before any recalibration: log odds, or what stands for them in its family.

        Several classes have a column each.
        """
        signal = self.first_layer(cohort)
        for layer in self.later_layers:
            signal = expit(signal) @ np.array(layer.weights) + layer.intercepts
        return self.saving.score(self, signal)

    def first_layer(self, cohort: Cohort) -> Floats:
        return self._design(cohort) @ self.first_weights + self.intercept

    def _design(self, cohort: Cohort) -> Floats:
        return Preparation.restore(self).design(cohort, same_sites=False)

    @property
    def first_weights(self) -> Floats:
        """By the design's columns and the first layer's units."""
        return np.reshape(self._first_weights, (-1, np.size(self.intercept)))

    def adjusted(self, cohort: Cohort) -> Floats:
        """The markers transformed and harmonised, which is the scale of the profile."""
        return Preparation.restore(self).adjusted(cohort, same_sites=False).markers

    def transformed(self, cohort: Cohort) -> Floats:
        """The markers on the scale of their `usual_range`."""
        return self.after(cohort, Rescaling, StandIns, Transform, ShareRescaling)

    def after(self, cohort: Cohort, *steps: type[Step]) -> Floats:
        """The markers after whichever of these steps the model has."""
        cohort = cohort.select(self.names)
        for kind in steps:
            if step := kind.restore(self):
                cohort = step.apply(cohort, same_sites=False)
        return cohort.markers
