"""Whether each term of a Cox model keeps its hazard ratio over the whole follow-up."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from labshift.core.arrays import Floats
from labshift.core.claim import Claim
from labshift.core.cohort import Cohort
from labshift.outcomes.survival.outcome import at_risk_in
from labshift.reporting.claims import say
from labshift.reporting.document import Section, ShownTable
from labshift.reporting.regression import Explanation
from labshift.reporting.words import number, p_value
from labshift.stats.cox import RiskSets
from labshift.stats.follow_up import EVENT
from labshift.stats.newton import within
from labshift.training.inference import by_patient
from labshift.training.regression.tables import Design, Regression

MODEL = "(model)"
_LEVEL, _SPENT = 0.05, 1e-9


def trend_tests(design: Design, cohort: Cohort, robust: bool) -> pd.DataFrame:
    """As R's `cox.zph` with the identity. Over imputations, the scores follow Rubin's rules."""
    follow_up, estimator = at_risk_in(cohort).of_cause(EVENT), design.estimator
    sets = RiskSets.stratified(follow_up, design.strata, estimator.ties == "efron")
    patient, size = np.unique(cohort.patients, return_inverse=True)[1], None
    of_events = follow_up.mass[follow_up.event == EVENT]
    scores, variances, usual = [], [], of_events @ of_events / of_events.sum()
    for version in design.versions():
        centred = within(version, design.strata)
        size = np.where(centred.any(axis=0), centred.std(axis=0), np.inf) if size is None else size
        score = centred @ np.ravel(estimator.coef_)
        rows, variance = sets.trend(centred / size, score, follow_up.time / follow_up.time.max())
        summed = by_patient(rows, patient, None)
        scores.append(rows.sum(axis=0))
        variances.append([variance * usual, summed.T @ summed][: 1 + robust])
    mean, totals = np.mean(scores, axis=0), np.mean(variances, axis=0)
    if len(scores) > 1:
        totals += (1 + 1 / len(scores)) * np.cov(np.transpose(scores))
    terms, tests = {**design.terms, MODEL: np.any([*design.terms.values()], axis=0)}, []
    for name, own in terms.items():
        # A sandwich is too small by chance often enough to double the false alarms.
        each = (_test(mean[own], total[np.ix_(own, own)]) for total in totals)
        tests.append((name, *max(each, key=lambda test: test[-1])))
    return pd.DataFrame(tests, columns=["term", "statistic", "df", "p"])


def _test(score: Floats, variance: Floats) -> tuple[float, int, float]:
    sizes, axes = np.linalg.eigh(variance)
    if not (kept := sizes > _SPENT * sizes.max(initial=1)).any():
        return np.nan, 0, np.nan
    statistic, df = float(((score @ axes)[kept] ** 2 / sizes[kept]).sum()), int(kept.sum())
    return statistic, df, float(chdtrc(df, statistic))


def with_tests(words: Explanation, cohort: Cohort, regression: Regression | None) -> Explanation:
    if not (regression and regression.inference and regression.design and regression.design.terms):
        return words
    robust = bool(regression.inference.clusters) or cohort.weight is not None
    tests = trend_tests(regression.design, cohort, robust)
    terms, whole = tests[:-1].dropna(), tests.p.iloc[-1]
    doubts = []
    if whole < _LEVEL or (terms.p < _LEVEL / max(len(terms), 1)).any():
        failing = [*terms[terms.p < _LEVEL].sort_values("p").term]
        doubts = [Claim("survival/fit.not_proportional", terms=failing, p=p_value(whole))]
    cells = {"χ²": tests.statistic.map(number), "df": tests.df, "p": tests.p.map(p_value)}
    table = ShownTable(
        "proportional_hazards",
        "Tests of proportional hazards",
        pd.DataFrame({"Term": tests.term, **cells}),
        "A small p says that the term's hazard ratio changes over the follow-up.",
        folded=len(tests) > 30,
    )
    return replace(
        words,
        doubts=doubts,
        sections=[Section("Are the hazards proportional?", [table]), *words.sections],
        tables={**words.tables, "proportional_hazards": tests},
        methods=[say("survival/fit.proportional_method", robust=robust), *words.methods],
    )
