"""Where a plan's labs and patients come from: a study's scenario, or a model of pilot data."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
import scipy
from scipy.special import expit, logit

from labshift.core.arrays import Floats
from labshift.core.cohort import Cohort
from labshift.core.errors import InputError, listed
from labshift.engine.failures import Failure, attempt
from labshift.engine.seeds import stream
from labshift.metrics.catalogue import exact_values
from labshift.metrics.sample import safe_logit
from labshift.populations.exact import is_exact_at_a_lab
from labshift.populations.pilot import PilotLabs
from labshift.populations.scenario import Scenario
from labshift.simulation.factorial import Factorial
from labshift.simulation.fitted import Scorable, fit, mean_over_labs, sampled_by_site
from labshift.simulation.kind import Evaluation, Examiner, Kind
from labshift.simulation.kinds.labs import LABS
from labshift.simulation.planning.designs import Size
from labshift.simulation.study import Study
from labshift.training.recipe import Recipe
from labshift.training.trained import Trained

_EXACT_LABS = 400
_ENDLESS = 10**12


@dataclass(frozen=True, eq=False)
class World:
    """A population, the kind of simulation that suits it, and how its models are scored.

    A `threshold` of None is each simulated study's share of cases.
    """

    kind: Kind
    population: Scenario | PilotLabs
    evaluation: Evaluation
    threshold: float | None

    @classmethod
    def of_study(cls, study: Study) -> "World":
        scenario = study.scenarios[0]
        if not isinstance(scenario, Scenario):
            raise InputError(f"A plan needs a study of the kind 'labs', not '{study.kind_name}'.")
        factors = [name for name, levels in study.factors.items() if len(levels) > 1]
        if varied := [name for name in factors if name not in Size._fields]:
            raise InputError(
                f"A plan is for one scenario, but this study varies {listed(varied)}. Give a "
                "single value in place of each list; the least favourable is the safe choice."
            )
        # A lone lab is one of the population too, unless the study says otherwise.
        scenario = replace(scenario, effects_in_training=scenario.effects_in_training is not False)
        evaluation = replace(study.evaluation, schemes=())
        return cls(study.kind, scenario, evaluation, evaluation.threshold)

    @classmethod
    def of_pilot(cls, labs: PilotLabs, threshold: float | None = None) -> "World":
        examiner = partial(_at_new_labs, threshold)
        kind = replace(LABS, scenario=PilotLabs, draw=PilotLabs.draw, examiner=examiner)
        return cls(kind, labs, Evaluation(), threshold)

    @property
    def parameters(self) -> int:
        """How many a regression on the markers would have."""
        return getattr(self.population, "parameters", self.population.markers)

    def scores_exactly(self, recipe: Recipe, design: Size, seed: int) -> bool:
        """Whether the model's performance at a new lab has a closed form, as one fit shows."""
        labs = replace(self.population, labs=design.labs, patients=design.patients)
        if isinstance(labs, Scenario) and not is_exact_at_a_lab(labs):
            return False
        fitted = attempt(fit, recipe, self.kind.draw(labs, stream(seed, "form")), seed)
        linear = not isinstance(fitted, Failure) and fitted.rule is not None
        return linear and self.evaluation.method == "exact"

    def factorial(
        self, recipe: Recipe, labs: Sequence[int], patients: Sequence[int], metrics: Iterable[str]
    ) -> Factorial:
        """Studies of each number of labs with each number of patients."""
        sized = (replace(self.population, labs=k, patients=n) for k in labs for n in patients)
        factors = {"labs": list(labs), "patients": list(patients)}
        evaluation = replace(self.evaluation, metrics=tuple(metrics))
        return Factorial(self.kind, factors, tuple(sized), (recipe,), evaluation)


def at_each_lab(
    fitted: Scorable,
    labs: PilotLabs,
    evaluation: Evaluation,
    threshold: float | None,
    rng: np.random.Generator,
) -> dict[str, Floats]:
    """Each new lab's metrics, with its `prevalence` and the `patients` that they rest on."""
    assert fitted.trained is not None
    # A hair above it, so that an empty model calls nobody positive, as in validate.
    cut = logit(threshold or fitted.trained.default_threshold + 1e-7)
    metrics = fitted.scorable(evaluation.metrics)
    if fitted.rule is not None:
        scores = labs.scores(fitted.rule, _EXACT_LABS, rng)
        scores = replace(scores, threshold=float(expit(cut - labs.lean * scores.case_sd)))
        values, prevalence, patients = exact_values(scores, metrics), scores.prevalence, _ENDLESS
    else:
        patients = evaluation.new_patients
        new = labs.draw_new(evaluation.new_labs, patients, rng)
        cut -= labs.lean and labs.lean * _score_sd(fitted.trained, new.take(np.arange(patients)))
        values = sampled_by_site(fitted, new, metrics, float(expit(cut)))
        prevalence = np.bincount(new.site, new.events.event) / patients
    return values | {"prevalence": prevalence, "patients": np.full(len(prevalence), patients)}


def _score_sd(trained: Trained, lab: Cohort) -> float:
    """The SD of the log odds within a class, by quartiles, since some risks are 0 or 1."""
    score = pd.Series(safe_logit(trained.risk(lab)))
    centred = score - score.groupby(lab.events.event).transform("median")
    return float(scipy.stats.iqr(centred, scale="normal"))


def _at_new_labs(
    threshold: float | None, labs: PilotLabs, evaluation: Evaluation, rng: np.random.Generator
) -> Examiner:
    return lambda fitted: mean_over_labs(at_each_lab(fitted, labs, evaluation, threshold, rng))
