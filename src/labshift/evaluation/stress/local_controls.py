"""What `recalibrate --controls-only` would do at each held-out site."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import expit

from labshift.core.cohort import Cohort
from labshift.engine.seeds import derive, stream
from labshift.engine.workers import Workers
from labshift.evaluation.controls import Overfit, adapted_log_odds, known_controls
from labshift.evaluation.risks import FitRecord, Procedure, Risks
from labshift.metrics.sample import Sample
from labshift.metrics.target import Target
from labshift.pooling.paired import Pair, PairedDifference, site_gaps
from labshift.predictors.bridging.matching import threshold_of_controls

CONTROLS, DRAWS = 20, 20
NEEDED = CONTROLS + 10  # Some must be left to score.
JUDGED = ("log_loss", "accuracy", "auc")


def site_changes(
    plain: Risks, procedure: Procedure, workers: Workers
) -> dict[str, dict[int, PairedDifference]]:
    """By metric and site, the mean over draws of controls. `plain` must have kept its models."""
    counts = (
        (fit, len(_control_patients(plain.cohort.take(fit.split.test)))) for fit in plain.fits
    )
    fits = [fit for fit, count in counts if fit.trained and count >= NEEDED]
    if len({fit.split.site for fit in fits}) < 2:
        return {}
    drawn = workers.map(partial(_changes, plain, procedure), fits, "Adapting from local controls")
    changes: dict[str, dict[int, list[PairedDifference]]] = {metric: {} for metric in JUDGED}
    for fit, gaps in zip(fits, drawn, strict=True):
        assert fit.split.site is not None
        for metric, gap in gaps:
            changes[metric].setdefault(fit.split.site, []).append(gap)
    return {
        metric: {code: PairedDifference(*np.mean(gaps, axis=0)) for code, gaps in by_site.items()}
        for metric, by_site in changes.items()
    }


def _control_patients(site: Cohort) -> np.ndarray:
    patient, case = site.patients, site.events.event == 1
    return np.setdiff1d(patient, patient[case])


def _changes(
    plain: Risks, procedure: Procedure, fit: FitRecord
) -> list[tuple[str, PairedDifference]]:
    return [
        (metric, gap)
        for pair in _pairs(plain, procedure, fit)
        for metric in JUDGED
        for gap in site_gaps(metric, [pair])
    ]


def _pairs(plain: Risks, procedure: Procedure, fit: FitRecord) -> Iterator[Pair]:
    """The patients who were not drawn, with the controls weighted up to the site's own share."""
    assert fit.trained
    trained, split, target = fit.trained, fit.split, procedure.threshold
    training, site = plain.cohort.take(split.train), plain.cohort.take(split.test)
    overfit = Overfit.of(trained.recipe, training, derive(procedure.seed, split.key))
    if (known := known_controls(trained, training, overfit)) is None:
        return
    threshold = fit.threshold
    if isinstance(target, Target) and target.metric == "specificity":
        threshold = threshold_of_controls(known, target)
    case, patient = site.events.event, site.patients
    blind = replace(site, outcome=site.outcome.hidden())
    rng = stream(procedure.seed, "controls", split.key)
    for _ in range(DRAWS):
        local = np.isin(patient, rng.permutation(_control_patients(site))[:CONTROLS])
        risk = expit(adapted_log_odds(trained, known, blind.take(local), blind))
        weight = np.where(case == 1, 1, (case == 0).sum() / (case[~local] == 0).sum())
        sides = (risk, threshold), (plain.risk[split.test], fit.threshold)
        yield Pair(
            *(Sample(case, risks, cut, site.patient, weight).take(~local) for risks, cut in sides)
        )
