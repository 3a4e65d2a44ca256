"""The study's design, as the methods state it. They always do."""

from collections.abc import Iterator

from labshift.core.names import quoted
from labshift.core.options.reading import Reading
from labshift.stats.ipcw import SAMPLED_LEVEL

PLAIN_COHORT = "The samples were taken to be a plain cohort, in which each counts alike."
WEIGHTED = (
    "The models and their measures were weighted, so that they are the source population's, and "
    "any weights for censoring were multiplied by these. Weights played no part in any choice of "
    "logarithms, in values beyond a limit, in the regressions of single imputation or in the "
    "markers' variances between sites. Standard errors came from the weighted influence "
    "functions (the sandwich), with the weights taken as known and any strata of the sampling "
    "ignored. A proportion had Wilson's interval at the effective size that has that variance, "
    "after adding one error of the population's mean weight, since rare errors can be missed."
)
WEIGHTED_CENSORING = (
    "As sampling weakens the test for predictors of censoring, the first of them had to pass it "
    f"only at the {SAMPLED_LEVEL:.0%} level."
)
FROM_ENTRY = (
    "Risks were of the event within the horizon of each patient's own entry, and so observed risks "
    "were on the time since entry. Any Cox model trained here had the time of entry and exit as "
    "its scale. Its baseline hazard was taken as constant within steps that ended at multiples of "
    "a tenth of the horizon. They were lengthened where needed to hold about five events, or a "
    "hundredth of all events if that was more, and the first and last were extended as needed."
)


def design_sentences(reading: Reading) -> Iterator[str]:
    if not reading.designs:
        yield PLAIN_COHORT
    if reading.weights is not None:
        yield f"The samples had the sampling weights {quoted([reading.weights])}."
        yield WEIGHTED
        yield from [WEIGHTED_CENSORING] if reading.horizon else []
    if reading.matched is not None:
        yield (
            f"The samples formed the matched sets {quoted([reading.matched])}. Cases were compared "
            "only with the controls of their own set, and a set was never split between folds. "
            "Such a study gives odds ratios, and no absolute risks."
        )
    if reading.entry is not None:
        yield (
            f"Each row was at risk after {quoted([reading.entry])} and up to "
            f"{quoted([reading.time])}."
        )
    if reading.landmark is not None:
        yield (
            f"We kept the patients who were at risk at the landmark of {reading.landmark:g}, with "
            "their markers' values then, and counted time from it. A patient was censored at any "
            "gap in follow-up."
        )
    elif reading.entry is not None and reading.horizon:
        yield FROM_ENTRY
