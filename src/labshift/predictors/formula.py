"""A published regression equation, as a model."""

import math
from functools import cached_property
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator
from scipy.special import expit

from labshift.core.arrays import Floats
from labshift.core.cohort import Cohort
from labshift.core.errors import InputError, counted
from labshift.core.names import quoted
from labshift.core.stored import Part
from labshift.metrics.recalibration import Recalibration
from labshift.preprocessing.terms.parser import parse_term
from labshift.preprocessing.terms.term import Term
from labshift.stats.log_hazard import risk_from

MOST_TERMS = 2_000

_Risk = Annotated[float, Field(gt=0, lt=1)]
_KEYS_OF = {"logit": ("intercept",), "cox": ("horizon", "baseline_survival")}


class Formula(Part):
    """The content of a formula file.

    Attributes:
        centre: It is taken from the sum of the terms, as a published mean of that sum is.
        terms: Each term's coefficient. A spline has one for each of its columns.
        categories: All the values that a marker may take, where the terms name only some.
    """

    name: Annotated[str, Field(min_length=1, max_length=200)]
    link: Literal["logit", "cox"]
    intercept: float | None = None
    horizon: Annotated[float, Field(gt=0)] | None = None
    baseline_survival: _Risk | None = None
    centre: float = 0.0
    threshold: Annotated[float, Field(ge=0, le=1)] | None = None
    terms: Annotated[dict[str, float | list[float]], Field(min_length=1, max_length=MOST_TERMS)]
    categories: dict[str, list[str | int]] = Field(default={})

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        for link, keys in _KEYS_OF.items():
            for key in keys:
                if (getattr(self, key) is None) == (link == self.link):
                    fault = "needs" if link == self.link else "has no"
                    raise InputError(f'A formula with link = "{self.link}" {fault} {key}.')
        for term, weights in zip(self.parsed, self.terms.values(), strict=True):
            if np.size(weights) != term.width:
                raise InputError(
                    f"{quoted([term.text])} needs {counted(term.width, 'coefficient')}, and has "
                    f"{np.size(weights)}."
                )
        return self

    @cached_property
    def parsed(self) -> tuple[Term, ...]:
        return tuple(map(parse_term, self.terms))

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for term in self.parsed for name in term.markers))

    @property
    def coefficients(self) -> Floats:
        return np.hstack(list(self.terms.values()))

    @property
    def constant(self) -> float:
        """The log odds, or the log cumulative hazard, when every term is 0."""
        if self.baseline_survival is not None:
            return math.log(-math.log(self.baseline_survival)) - self.centre
        return (self.intercept or 0.0) - self.centre

    @property
    def description(self) -> str:
        kind = "logistic" if self.horizon is None else "Cox"
        by = "" if self.horizon is None else f", for the risk by time {self.horizon:g}"
        return f"'{self.name}' is a {kind} formula of {counted(len(self.terms), 'term')}{by}."

    def design(self, cohort: Cohort) -> Floats:
        """A column for each coefficient."""
        return np.column_stack([v for term in self.parsed for v in term.columns(cohort).values()])

    def risk(self, cohort: Cohort) -> Floats:
        """NaN where a term has no value."""
        score = self.constant + (self.design(cohort) * self.coefficients).sum(axis=1)
        return expit(score) if self.link == "logit" else risk_from(score)

    def measured_parts(self, cohort: Cohort) -> dict[str, Floats]:
        """What each marker that enters as a quantity adds to the score, over all its terms."""
        parts: dict[str, Floats] = {}
        for term, weights in zip(self.parsed, self.terms.values(), strict=True):
            if name := " × ".join(sorted(term.quantities)):
                added = np.column_stack(list(term.columns(cohort).values())) @ np.ravel(weights)
                parts[name] = parts.get(name, 0) + added
        return parts

    def recalibrated(self, change: Recalibration) -> Self:
        """The equation whose score is the intercept plus the slope times this one's."""
        constant = change.intercept + change.slope * self.constant
        terms = {text: np.multiply(b, change.slope).tolist() for text, b in self.terms.items()}
        if self.baseline_survival is None:
            return self.model_copy(update={"terms": terms, "intercept": constant, "centre": 0.0})
        # Within these bounds the baseline keeps its digits, and the centre takes the rest.
        baseline = min(max(constant + change.slope * self.centre, -8.0), 3.0)
        survival, centre = math.exp(-math.exp(baseline)), round(baseline - constant, 14)
        return self.model_copy(
            update={"terms": terms, "baseline_survival": survival, "centre": centre}
        )
