"""What the reader of a validation should know about its data and its fits."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from labshift.core.errors import listed
from labshift.core.finding import Finding
from labshift.evaluation.schemes import Evaluated


def fits_table(models: Sequence[Evaluated]) -> pd.DataFrame:
    """One row for every fit, whether or not it worked."""
    rows = [
        (
            *(model.name, scheme, str(fit.split), fit.threshold),
            np.nan if fit.effects is None else np.count_nonzero(fit.effects),
            *(fit.converged and not fit.failure, fit.failure or ""),
        )
        for model in models
        for scheme, fit in model.fits
    ]
    columns = ["model", "scheme", "fit", "threshold", "markers", "converged", "failure"]
    return pd.DataFrame(rows, columns=columns).astype({"markers": "Int64"})


def site_count_findings(model: Evaluated) -> Iterator[Finding]:
    if "external" not in model.risks:
        yield Finding(
            "one_site",
            "All rows come from one site, so only internal validation was possible.",
            "Name the column of labs with --site, or test on another cohort with --external.",
        )
    else:
        yield from external_site_findings(len(model.risks["external"].cohort.sites))


def external_site_findings(sites: int) -> Iterator[Finding]:
    if sites == 1:
        yield Finding(
            "one_external_site",
            "With 1 external site there is no prediction interval for a new one; that takes two.",
        )
    elif sites == 2:
        yield Finding(
            "two_sites",
            "Two external sites say little of how much sites differ.",
            "Go by each site's own results.",
        )


def bootstrap_findings(summary: pd.DataFrame) -> Iterator[Finding]:
    areas = summary[summary["metric"] == "auc"].set_index(["scheme", "model"])["estimate"]
    if "bootstrap" in areas.index:
        gap = areas["bootstrap"] - areas["internal"]
        if flattered := list(gap.index[gap > 0.05]):
            yield Finding(
                "bootstrap_flatters",
                f"For {listed(flattered)}, the bootstrap's AUC is over 0.05 above that of "
                "cross-validation. The bootstrap corrects too little when a model can nearly "
                "memorise its training rows.",
                "Go by the cross-validated figure.",
            )
