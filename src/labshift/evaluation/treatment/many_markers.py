"""Cross-fit the rules from many markers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from labshift.core.arrays import Floats
from labshift.core.cohort import Cohort
from labshift.core.finding import Finding
from labshift.engine.workers import Workers
from labshift.evaluation.notes import fit_findings
from labshift.evaluation.risks import FitRecord, fit_split
from labshift.evaluation.splits import Folds, Split
from labshift.evaluation.treatment.gain import Advice
from labshift.evaluation.treatment.ranks import blocks_of, normal_scores
from labshift.evaluation.treatment.rules import fit_rule, fits_arms_jointly
from labshift.training.recipe import Recipe


@dataclass(frozen=True, eq=False)
class CrossFit:
    """One model's advice, which is None if any fold failed: the rest would not be a fair part."""

    advice: Advice | None
    modifiers: pd.DataFrame
    findings: list[Finding]


def uses_ranks(recipe: Recipe) -> bool:
    """Harmonising works on the markers' own scale, and another library's pipeline may need it."""
    return fits_arms_jointly(recipe) and not recipe.harmonise


def on_normal_scores(cohort: Cohort, values: Floats) -> Cohort:
    """The cohort with these markers, of which the numeric ones keep only their order."""
    scores = values.copy()
    for block in blocks_of(np.flatnonzero(cohort.numeric), len(cohort)):
        scores[:, block] = normal_scores(values.T[block]).T
    return replace(cohort, markers=scores)


def cross_fit(
    recipe: Recipe,
    cohort: Cohort,
    turned: bool,
    least_benefit: float,
    seed: int,
    workers: Workers,
    folds: Folds,
    left_out: str,
) -> CrossFit:
    """Fit once without each fold. `left_out` says what the folds hold: patients or sites.

    If the cohort's event is the good outcome, what the model learns is `turned` round.
    """

    def fit(split: Split, training: Cohort, seed: int) -> tuple[FitRecord, Any]:
        rule = fit_rule(recipe, training, seed)
        findings = tuple(finding for model in rule.models for finding in model.findings)
        advice = rule.risks(cohort, True), rule.modifiers
        if turned:
            advice = 1 - advice[0], {term: -ratio for term, ratio in advice[1].items()}
        sparse = tuple(name for model in rule.models for name in model.one_outcome)
        return FitRecord(
            split, converged=rule.converged, findings=findings, one_outcome=sparse
        ), advice

    name = f"{recipe.name} without some {left_out}"
    work = partial(fit_split, fit, cohort, seed)
    fits, answers = zip(*workers.map(work, folds.splits, f"Fitting {name}"), strict=True)
    findings = list(fit_findings(name, fits, "That rule was not judged."))
    if any(fit.failure for fit in fits):
        return CrossFit(None, pd.DataFrame(), findings)
    risks, modifiers = zip(*answers, strict=True)
    rows = np.arange(len(cohort))
    advice = Advice.of(np.stack(risks, axis=2), rows, folds.number, least_benefit)
    return CrossFit(advice, _modifiers(modifiers, f"log_{recipe.learner.scale}_ratio"), findings)


def _modifiers(rules: Sequence[dict[str, float]], ratio: str) -> pd.DataFrame:
    terms = pd.DataFrame(rules, dtype=float)
    table = pd.DataFrame({"folds": terms.count(), ratio: terms.sum() / len(rules)})
    table = table.sort_values(ratio, key=abs, ascending=False, kind="stable")
    return table.rename_axis("term").reset_index()
