"""How sites were pooled, and how much the next site's range can tell, in words."""

from collections.abc import Iterator, Mapping, Sequence

import pandas as pd

from labshift.core.claim import Claim
from labshift.core.errors import listed
from labshift.metrics.catalogue import METRICS
from labshift.metrics.summary import LARGE_CLASS
from labshift.reporting.metrics import metric_name
from labshift.reporting.words import number

LEADING = ("auc", "sensitivity", "specificity")
MOSTLY = 0.5
TOO_WIDE = 0.75
"""A range tells nothing if it spans this share of the values from chance, or from 0, up to 1."""

_METHODS = {
    "joint": "from one model of binomial counts for sensitivity, specificity and prevalence",
    "probit": "on the probit scale",
    "log": "on the log scale",
    "ratio": "on the log scale, as a geometric mean",
    "fisher": "on Fisher's z scale",
    "unexplained": "as the log of its distance from 1, which gives a typical site's value",
    "identity": "without a transform",
    "one site": "from the one site that had a value",
}


def pooling_methods(
    methods: Mapping[str, str], small_sites: bool = True, restated: bool = False, own: bool = True
) -> Iterator[str]:
    """Sentences from the method that each metric's `Pooled` recorded. None for a lone site.

    `small_sites` says that some site entered the calibration measures by its likelihood. Where
    they were `restated` for another prevalence, only the slope still is. The priors are not the
    family's `own` unless it has cases and controls.
    """
    if not set(methods.values()) - {"", "one site"}:
        return
    parts = [
        f"{listed(names, most=len(names))} {how}"
        for method, how in _METHODS.items()
        if (names := [metric_name(name) for name in methods if methods[name] == method])
    ]
    how = "learned from" if own else "fixed in advance, after those of binary outcomes in"
    yield (
        "Sites were pooled by Bayesian random-effects meta-analysis, with half-t priors on the SDs "
        f"between sites whose scales were {how} 14 public multi-site studies."
    )
    yield f"We report the mean over sites and the 95% prediction interval: {'; '.join(parts)}."
    if small_sites and methods.keys() & {"calibration_intercept", "calibration_slope", "oe_ratio"}:
        which = "the calibration slope" if restated else "calibration"
        yield (
            f"For {which}, a site with fewer than {LARGE_CLASS} cases or controls entered by its "
            "likelihood, and not by a normal approximation."
        )


def widening_methods(rows: pd.DataFrame, compared: bool = False) -> Iterator[str]:
    """Any widening for the luck of training, from rows with a `scheme` and its `inflation`.

    `compared` says that the run also gives paired differences between models.
    """
    widened = rows[rows["inflation"] > 1]
    by_site = widened["scheme"] == "external"
    if not by_site.all():
        yield (
            "Since each row both tests one model and trains the others, cross-validation's "
            f"variances were multiplied by {_factors(widened[~by_site])}."
        )
    if by_site.any():
        yield (
            "Since each site also trains the models that score the others, the variances of the "
            f"pooled means were multiplied by {_factors(widened[by_site])}, and a new site's range "
            "was widened to match (Nadeau and Bengio's correction for correlated errors)."
        )
    if len(widened):
        yield (
            "The widening followed the jackknife variance of patients' ranks over those models, as "
            "a share of their variance between patients."
        )
    if len(widened) and compared:
        yield "A difference between two models took the larger of their factors."


def _factors(rows: pd.DataFrame) -> str:
    least, most = (number(value) for value in rows["inflation"].agg(["min", "max"]))
    if least != most:
        return f"{least} to {most}, according to the model"
    return "less than 1.01" if most == "1.00" else most


def tells_nothing(metric: str, lower: float, upper: float) -> bool:
    """Whether a range for an AUC or a proportion holds both a useless and an excellent value."""
    least, bounded = METRICS[metric].chance or 0.0, METRICS[metric].range[1] == 1
    return bounded and bool(upper - max(lower, least) >= TOO_WIDE * (1 - least))


def range_claims(rows: pd.DataFrame, metrics: Sequence[str] = LEADING) -> Iterator[Claim]:
    """Which of the next site's ranges tell nothing or are mostly prior, and what would help.

    `rows` are one model's pooled results, with `metric`, `pi_lower`, `pi_upper`, `prior_share`,
    `i2` and `sites`. Only the `metrics` are judged, so leave out any that go untold.
    """
    rows = rows[rows["metric"].isin(metrics)]
    wide = [tells_nothing(*row) for row in rows[["metric", "pi_lower", "pi_upper"]].to_numpy()]
    empty = rows.loc[wide]
    prior = rows[rows["prior_share"] > MOSTLY]
    if len(empty):
        # The next claim gives the cause for those that are mostly prior.
        rest, causes = empty[~(empty["prior_share"] > MOSTLY)], []
        for differ, alike in rest.groupby(rest["i2"] > 100 * MOSTLY):
            key = "common.sites_differ" if differ else "common.few_patients"
            causes.append(Claim(key, metrics=list(alike["metric"]), some=len(alike) < len(empty)))
        yield Claim("common.range_tells_nothing", metrics=list(empty["metric"]), causes=causes)
    if len(prior):
        sites = int(prior["sites"].max())
        yield Claim("common.mostly_prior", metrics=list(prior["metric"]), sites=sites)
