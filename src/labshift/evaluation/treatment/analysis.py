"""Judge every marker, and every rule from many markers, as a guide to treatment."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace
from functools import partial

import numpy as np
import pandas as pd

from labshift.core.cohort import Cohort
from labshift.core.finding import Finding
from labshift.engine.workers import Workers
from labshift.evaluation.splits import Folds, site_splits
from labshift.evaluation.treatment import ranking, single_markers
from labshift.evaluation.treatment.design import (
    DETAILED_MARKERS,
    MOST_SITE_FOLDS,
    Treatment,
    patient_splits,
)
from labshift.evaluation.treatment.gain import Advice, Scores, range_ceiling
from labshift.evaluation.treatment.marker import Marker, for_rule
from labshift.evaluation.treatment.measures import Bootstrap, Policy, bootstrap
from labshift.evaluation.treatment.ranking import Row
from labshift.evaluation.treatment.rules import cross_fit, on_normal_scores, uses_ranks
from labshift.evaluation.treatment.single_markers import Judge, draws_among, marker_advice
from labshift.evaluation.treatment.trial import LARGE_ARM, Trial
from labshift.pooling.pooled import Pooled
from labshift.preprocessing.transform import OF_SHARES, transformed
from labshift.training.recipe import Recipe

_MEASURE = ["estimator", "measure", "apparent", *single_markers.LIMITS]
_ABOUT = ["marker", "type", "n", "left_out", "interaction_p", "separated", "treats"]
_COLUMNS = {
    "curves": ["marker", "level", "n", "percentile", "value", *single_markers.CURVES, "treat"],
    "cutoffs": ["marker", "cutoff", "lower", "upper", "percentile", "treat"],
    "calibration": ["marker", "arm", "n", "expected", "observed", "lower", "upper", "p_value"],
    "comparison": ["marker", "reference", "n", *_MEASURE],
    "pooled": ["rule", "over", *(field.name for field in fields(Pooled))],
    "sites": ranking.SITE_COLUMNS,
    "modifiers": ["rule", "term", "folds"],
    "predictions": ["rule", "row", "untreated", "treated", "treat"],
}


@dataclass(frozen=True)
class Settings:
    """`clinical` names the markers that the `transform` leaves alone."""

    policy: Policy
    seed: int
    bootstrap: int
    folds: int = 5
    event_is_bad: bool = True
    transform: str | None = None
    clinical: tuple[str, ...] = ()


class Analysis:
    """Gathers the rows of every table. `rank` alone settles whether a gain is claimed."""

    def __init__(self, cohort: Cohort, trial: Trial, settings: Settings, workers: Workers) -> None:
        """The cohort and the trial are those of `randomised_part`."""
        self.cohort, self.trial, self.settings, self.workers = cohort, trial, settings, workers
        self.policy, self.findings = settings.policy, list[Finding]()
        self.values = transformed(cohort, settings.transform, settings.clinical).markers
        self.column = cohort.position
        draws = patient_splits(self.trial, settings.folds, settings.seed)
        self.folds = [Folds.of(splits) for splits in draws]
        self.site_folds = Folds.of(site_splits(self.cohort, settings.seed, MOST_SITE_FOLDS))
        self.rows: dict[str, list[Row]] = defaultdict(list)
        self.measures: dict[str, list[Row]] = {}
        self.ceilings: dict[str, float] = {}
        self.treats: dict[str, float] = {}
        judge = Judge(self.trial, self.values, ~cohort.numeric, self.folds, self.policy)
        self.judged = judge.all(workers)

    def add(self, table: str, rows: Iterable[Row], **labels: object) -> None:
        self.rows[table] += [labels | row for row in rows]

    def tables(self, recipes: Iterable[Recipe], pair: Sequence[str]) -> dict[str, pd.DataFrame]:
        """`gains`, with the best rule first, and the tables that it is explained by."""
        gains = self.rank(recipes)
        judged = gains[gains["gain"].notna() & (gains["kind"] == "marker")]
        self.describe(list(judged["rule"][:DETAILED_MARKERS]))
        limit = gains["rule"].map(self.ceilings).astype(float)
        gains["ceiling"] = np.maximum(limit, gains["gain_upper"])
        if pair:
            self.compare(*pair)
        ratios = [f"log_{scale}_ratio" for scale in Treatment.of(self.cohort).SCALES]
        columns = _COLUMNS | {"modifiers": _COLUMNS["modifiers"] + ratios}
        markers = self.judged.about.assign(marker=self.cohort.names)
        markers["treats"] = markers["marker"].map(self.treats).astype(float)
        tables = {
            "gains": gains,
            "summary": self._summary(),
            "markers": markers.reindex(columns=_ABOUT),
        }
        return tables | {
            name: pd.DataFrame(self.rows[name], columns=key) for name, key in columns.items()
        }

    def _summary(self) -> pd.DataFrame:
        """Each marker's measures, which are only apparent unless it was described; then models'."""
        keys, names = single_markers.reported_measures(self.policy), self.cohort.names
        apparent = self.judged.apparent.reindex(columns=[" ".join(key) for key in keys])
        places = np.arange(len(names)).repeat(len(keys))
        plain = pd.DataFrame(keys, columns=_MEASURE[:2]).take(np.arange(len(places)) % len(keys))
        plain = plain.set_axis(places).assign(
            marker=pd.Index(names).take(places), apparent=apparent.to_numpy(float).ravel()
        )
        rows = [{"marker": name} | row for name, own in self.measures.items() for row in own]
        fuller = pd.DataFrame(rows, [self.column.get(row["marker"], len(names)) for row in rows])
        both = pd.concat([plain[~np.isin(places, fuller.index)], fuller])
        both = both.sort_index(kind="stable", ignore_index=True)
        return both.reindex(columns=["marker", *_MEASURE])

    def marker(self, name: str, also: str | None = None) -> Marker:
        """A marker in the rows that have it, and that have the marker `also`."""
        column = self.values[:, self.column[name]]
        if also is not None:
            column = np.where(np.isnan(self.values[:, self.column[also]]), np.nan, column)
        return Marker.of(self.trial, column, name in self.cohort.levels)

    def rank(self, recipes: Iterable[Recipe]) -> pd.DataFrame:
        for recipe in recipes:
            self._judge_model(recipe)
        markers = self.judged.gains.assign(rule=self.cohort.names, kind="marker")
        return ranking.ranked(pd.concat([markers, pd.DataFrame(self.rows.pop("gains", []))]))

    def _judge_model(self, recipe: Recipe) -> None:
        name = f"{recipe.name} (model)" if recipe.name in self.column else recipe.name
        cohort = self.cohort
        if uses_ranks(recipe):
            recipe, cohort = replace(recipe, transform=None), on_normal_scores(cohort, self.values)
        turned = not np.array_equal(cohort.events.at()[0], self.trial.bad)
        least, seed = self.policy.least_benefit, self.settings.seed
        fitted_without = partial(cross_fit, recipe, cohort, turned, least, seed, self.workers)
        fit = fitted_without(self.folds[0], "patients")
        self.findings += fit.findings
        if fit.advice is None:
            self.add("gains", [{}], rule=name, kind="model")
            return
        gain = ranking.gain_row(self.trial, fit.advice, least)
        self.add("gains", [gain], rule=name, kind="model")
        scores = Scores.of(self.trial, fit.advice, least)
        self.ceilings[name] = range_ceiling(scores, fit.advice.untreated - fit.advice.treated)
        self.measures[name] = ranking.held_out_measures(self.trial, fit.advice, self.policy)
        self.add("modifiers", fit.modifiers.to_dict("records"), rule=name)
        self.add("predictions", self._predictions(fit.advice), rule=name)
        if len(self.trial.sizes) > 1:
            fit = fitted_without(self.site_folds, "sites")
            self.findings += fit.findings
            if fit.advice is not None:
                self._add_sites(name, self.trial, fit.advice)

    def _predictions(self, advice: Advice) -> list[Row]:
        risks = np.stack([advice.untreated, advice.treated])
        untreated, treated = risks if self.settings.event_is_bad else 1 - risks
        columns = {"row": self.cohort.rows, "untreated": untreated, "treated": treated}
        return pd.DataFrame(columns | {"treat": advice.treat.astype(int)}).to_dict("records")

    def _add_sites(self, name: str, trial: Trial, advice: Advice) -> None:
        names = [self.cohort.site_names[code] for code in self.cohort.sites]
        pooled, sites = ranking.site_rows(trial, advice, self.policy.least_benefit, names)
        self.add("pooled", pooled, rule=name)
        self.add("sites", sites, rule=name)

    def _bootstrap(self, markers: list[Marker]) -> list[Bootstrap]:
        samples, seed = self.settings.bootstrap, self.settings.seed
        return bootstrap(self.trial, markers, self.policy, samples, seed, self.workers)

    def describe(self, names: list[str]) -> None:
        """Bootstrap these markers, state their rules, and leave out each site."""
        markers = [self.marker(name) for name in names]
        least = self.policy.least_benefit
        # Logs keep a marker's order, so its cut-offs can stay in its own units.
        values = self.values if self.settings.transform in OF_SHARES else self.cohort.markers
        for name, marker, draws in zip(names, markers, self._bootstrap(markers), strict=True):
            rule, column, levels = for_rule(marker), self.column[name], self.cohort.levels.get(name)
            self.measures[name] = single_markers.corrected_rows(draws, self.policy)
            self.ceilings[name] = single_markers.ceiling(rule, draws, least)
            own, bad = values[marker.rows, column], self.settings.event_is_bad
            described = single_markers.Described(marker, rule, own, draws, levels, bad, least)
            self.treats[name] = described.share_treated()
            self.add("curves", described.curve_rows(), marker=name)
            self.add("cutoffs", described.cutoff_rows(), marker=name)
            self.add("calibration", described.calibration_rows(), marker=name)
            if np.ptp(self.site_folds.number[marker.rows]):
                by_site = draws_among(marker.trial, marker.rows, [self.site_folds])
                self._add_sites(name, marker.trial, marker_advice(rule, by_site, least))

    def compare(self, first: str, second: str) -> None:
        """Paired differences, in the patients who have both markers."""
        pair = [self.marker(first, also=second), self.marker(second, also=first)]
        if not all(marker.usable for marker in pair):
            explanation = (
                f"'{first}' and '{second}' were not compared: among the patients who have both, "
                f"each arm needs {LARGE_ARM} rows or more, and two values of each."
            )
            self.findings.append(Finding("not_compared", explanation))
            return
        one, other = self._bootstrap(pair)
        rows = single_markers.corrected_rows(one, self.policy, less=other)
        self.add("comparison", rows, marker=first, reference=second, n=len(pair[0].rows))
