"""A trial of a binary outcome."""

from dataclasses import replace

from labshift.core.arrays import Ints
from labshift.core.cohort import Cohort
from labshift.evaluation.treatment.design import Treatment
from labshift.outcomes.binary.outcome import Binary


class BinaryTreatment(Treatment):
    def with_events(self, cohort: Cohort, event: Ints) -> Cohort:
        return replace(cohort, outcome=Binary(event))
