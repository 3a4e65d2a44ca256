"""How the risks of several classes are judged: all together, and each class against the rest."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, replace
from typing import Any, ClassVar

import numpy as np

from labshift.core.arrays import Floats
from labshift.core.cohort import Cohort
from labshift.core.errors import counted
from labshift.core.finding import Finding
from labshift.evaluation.instability import widened
from labshift.evaluation.results.curves import FEWEST_FOR_CURVE, MOST_GROUPS
from labshift.evaluation.risks import Risks
from labshift.metrics.catalogue import RISK_METRICS
from labshift.metrics.curves import equal_groups
from labshift.metrics.metric import Metric
from labshift.metrics.risk_scoring import mean_loss, ranked, share_of_rows
from labshift.metrics.sample import Threshold
from labshift.metrics.scoring import Scoring, in_order
from labshift.metrics.summary import summarise
from labshift.metrics.thresholds import Thresholds
from labshift.outcomes.classes import metrics
from labshift.outcomes.classes.metrics import ClassSample
from labshift.outcomes.classes.outcome import Classes, classes_of
from labshift.pooling.labs import Labs
from labshift.stats.estimate import Estimate

OF_EACH_CLASS = (
    *("auc", "sensitivity", "specificity"),
    *("oe_ratio", "calibration_intercept", "calibration_slope"),
)
_POOLED = ("estimate", "lower", "upper", "pi_lower", "pi_upper")

Sites = Mapping[str, ClassSample]


def _like(name: str, meaning: str, **changes: Any) -> Metric:
    """As the metric of that name for two classes, but with no prevalence to be restated for."""
    return replace(RISK_METRICS[name], meaning=meaning, with_prevalence=False, **changes)


AUC = _like("auc", "the mean AUC over all pairs of the classes at one lab")
LOG_LOSS = _like("log_loss", "the mean negative log of the risk of the observed class")
BRIER = _like("brier", "the mean over patients of the summed squared errors", range=(0.0, 2.0))
_OF_CALLS: dict = {"scale": "probit", "from_rates": None}
ACCURACY = _like("accuracy", "the share whose likeliest class is their own", **_OF_CALLS)
BALANCED = _like("balanced_accuracy", "its mean over the classes", short="Balanced", **_OF_CALLS)


class ClassScoring(Scoring):
    estimators = in_order(
        ranked(AUC, metrics.hand_till),
        mean_loss(LOG_LOSS, metrics.log_losses),
        mean_loss(BRIER, metrics.squared_errors),
        share_of_rows(ACCURACY, metrics.right_calls),
        share_of_rows(BALANCED, metrics.balanced_calls),
    )
    leading = ranking = "auc"
    loss = "log_loss"
    paired: ClassVar[tuple[str, ...]] = tuple(estimators)
    stepped = ("auc", "log_loss", "brier", "accuracy")
    SAMPLE: ClassVar[type[ClassSample]] = ClassSample

    def sample(
        self, cohort: Cohort, risk: Floats, threshold: Threshold, censoring: Floats | None
    ) -> ClassSample:
        code, sampled = classes_of(cohort).code, cohort.weight is not None
        return self.SAMPLE(code, risk, np.nan, cohort.patient, cohort.weight, sampled=sampled)

    def size(self, metric: Metric, sample: ClassSample) -> float:
        return sample.class_size / 2

    def columns(self, outcome: Classes) -> dict[str, Any]:
        return {"outcome": outcome.code}

    def predicted(self, cohort: Cohort, risk: Floats, threshold: Floats) -> dict[str, Any]:
        labels = np.array(cohort.labels, object)
        called = np.where(np.isnan(risk).any(axis=1), "", labels[risk.argmax(axis=1)])
        risks = {f"risk_{label}": column for label, column in zip(labels, risk.T, strict=True)}
        return {"outcome": labels[classes_of(cohort).code], "label": called, **risks}

    def counts(self, site: ClassSample) -> dict[str, Any]:
        return {"n": len(site), "classes": len(site.present)}

    def note(self, name: str, estimate: Estimate, site: ClassSample) -> str:
        if np.isnan(estimate.estimate):
            return "one class only"
        some = name in ("auc", "balanced_accuracy") and len(site.present) < site.risk.shape[1]
        return f"over the {len(site.present)} classes that the site has" if some else ""

    def unknown(self, cohort: Cohort) -> Floats:
        return np.full((len(cohort), classes_of(cohort).count), np.nan)

    def guess(self, training: Cohort) -> Floats:
        """The classes' shares, with half a row for any that is absent."""
        outcome, weights = classes_of(training), training.weights
        counts = np.bincount(outcome.code, weights / weights.mean(), outcome.count)
        counts[counts == 0] = 0.5
        return counts / counts.sum()

    def findings(self, model: str, risks: Risks) -> Iterator[Finding]:
        sample = risks.sample()
        if impossible := int((sample.risk[np.arange(len(sample)), sample.outcome] == 0).sum()):
            yield Finding(
                "certain_risks",
                f"'{model}' gave the observed class a risk of exactly 0 in "
                f"{counted(impossible, 'row')}. For log loss and calibration, those were moved "
                "inward.",
            )

    def tables(self, risks: Risks) -> dict[str, list[dict]]:
        names, labels = risks.cohort.site_names, risks.cohort.labels
        sites: dict[str, Any] = {names[code]: site for code, site in risks.by_site().items()}
        found: dict[str, list[dict]] = {"classes": [], "calibration_groups": []}
        for code, label in enumerate(labels if sites else ()):
            named = {"class": label}
            found["classes"] += (named | row for row in _against_rest(sites, code, risks))
            found["calibration_groups"] += (named | row for row in _groups(sites, code))
        return found | {"confusion": list(_confusion(sites, labels))}


def _against_rest(sites: Sites, code: int, risks: Risks) -> Iterator[dict]:
    """A row for each site and metric, and one with no site for them pooled."""
    summaries = {
        name: widened(summarise(site.against_rest(code), OF_EACH_CLASS), risks.inflation)
        for name, site in sites.items()
    }
    labs = Labs(list(summaries.values()), risks.correlation)
    total = {"n": sum(s.rows for s in labs.sites), "events": sum(s.events for s in labs.sites)}
    for metric in OF_EACH_CLASS:
        pooled = asdict(labs.pooled(metric))
        yield {"site": "", **total, "metric": metric, **{k: pooled[k] for k in _POOLED}, "note": ""}
        for name, summary in summaries.items():
            estimate, _, lower, upper = summary.estimates[metric]
            row = {"site": name, "n": summary.rows, "events": summary.events, "metric": metric}
            lacks = {0: "no row of this class", summary.rows: "no row of another class"}
            note = lacks.get(summary.events, "every risk is the same" if np.isnan(estimate) else "")
            yield row | {"estimate": estimate, "lower": lower, "upper": upper, "note": note}


def _groups(sites: Sites, code: int) -> Iterator[dict]:
    for name, site in ((name, site.against_rest(code)) for name, site in sites.items()):
        groups = equal_groups(site, MOST_GROUPS) if site.rarer_count >= FEWEST_FOR_CURVE else []
        for rows, seen in zip(groups, Thresholds.of(site).observed(site, groups), strict=True):
            predicted = np.average(site.risk[rows], weights=site.weights[rows])
            yield {"site": name, "n": int(rows.sum()), "predicted": predicted} | {
                "observed": seen.estimate,
                "lower": seen.lower,
                "upper": seen.upper,
            }


def _confusion(sites: Sites, labels: tuple[str, ...]) -> Iterator[dict]:
    """`share` is that of the site's rows of the observed class, by their weights."""
    count = len(labels)
    for name, site in sites.items():
        cell = site.outcome * count + site.called
        rows, mass = (
            np.bincount(cell, w, count**2).reshape(count, -1) for w in (None, site.weight)
        )
        totals = mass.sum(axis=1, keepdims=True)
        shares = mass / np.where(totals > 0, totals, np.nan)
        for seen, called in np.ndindex(count, count):
            named = {"site": name, "observed": labels[seen], "predicted": labels[called]}
            at = seen, called
            yield named | {"n": rows[at], "weight": mass[at], "share": shares[at]}
