"""A cohort in outline, site by site, before any model sees it."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from labshift.core.arrays import Floats, sorted_quantile
from labshift.core.capability import Capability
from labshift.core.cohort import Cohort
from labshift.core.finding import Finding
from labshift.intake.checks import quality


class SiteOutcomes(Capability):
    """How a family's outcome is summed up for each site."""

    FILE = "description"

    @abstractmethod
    def by_site(self, cohort: Cohort) -> tuple[dict[str, Any], dict[str, pd.DataFrame]]:
        """The outcome's columns of `Check.sites`, and `Check.tables`."""

    @abstractmethod
    def site_findings(self, sites: pd.DataFrame) -> Iterator[Finding]:
        """On the sites whose outcomes are too few or too much alike to measure a model by."""


@dataclass(frozen=True, eq=False)
class Check:
    """A cohort in outline.

    Attributes:
        sites: Each site's rows, outcomes and share of missing values.
        tables: Any others that describe the outcome at each site, by name.
        markers: Each marker's kind, share missing and quartiles.
        missing: Sites by markers: the share of values that are missing.
        shift: Sites by markers: the site's median less the sites' middle one, in within-site SDs.
            NaN for a marker of few values, whose median says little.
    """

    sites: pd.DataFrame
    tables: dict[str, pd.DataFrame]
    markers: pd.DataFrame
    missing: pd.DataFrame
    shift: pd.DataFrame
    findings: tuple[Finding, ...]


def check_cohort(cohort: Cohort) -> Check:
    frame = pd.DataFrame(cohort.markers, columns=list(cohort.names), copy=False)
    by_site = frame.groupby(cohort.site)
    sizes = np.bincount(cohort.site)
    counts = by_site.count()
    missing = (1 - counts.div(sizes, axis=0)).set_axis(list(cohort.site_names))
    outcomes = SiteOutcomes.of(cohort)
    columns, tables = outcomes.by_site(cohort)
    sites = pd.DataFrame({"site": cohort.site_names, "n": sizes, **columns})
    sites["missing"] = missing.to_numpy().mean(axis=1)
    ordered = np.sort(cohort.markers, axis=0)
    markers = _marker_table(cohort, ordered)
    distinct = markers["distinct"].to_numpy()
    # The middle site's SD, since one site in other units would swamp a pooled one.
    spread = by_site.std().median()
    medians = by_site.median().where(counts >= min(quality.FEW, counts.max(axis=None)))
    shift = (medians - medians.median()) / spread.where(
        (spread > 0) & cohort.numeric & (distinct > quality.FEW)
    )
    shift = shift.set_axis(list(cohort.site_names))
    constant = (by_site.min() == by_site.max()).to_numpy()
    findings = (
        *outcomes.site_findings(sites),
        *quality.few_sites(len(sites)),
        *quality.gap_findings(missing),
        *quality.constant_findings(cohort, constant, counts.to_numpy(), distinct),
        *quality.code_findings(cohort, distinct),
        *quality.category_findings(cohort),
        *quality.shift_findings(shift),
        *quality.far_value_findings(cohort, ordered, distinct),
        *quality.repeat_findings(cohort, distinct),
    )
    return Check(sites, tables, markers, missing, shift, findings)


def _marker_table(cohort: Cohort, ordered: Floats) -> pd.DataFrame:
    numeric, present = cohort.numeric, np.isfinite(ordered)
    quartiles = {"lower_quartile": 0.25, "median": 0.5, "upper_quartile": 0.75}
    return pd.DataFrame(
        {
            "marker": cohort.names,
            "kind": np.where(numeric, "number", "category"),
            "missing": 1 - present.mean(axis=0),
            "distinct": (ordered[1:] > ordered[:-1]).sum(axis=0) + present[0],
            **{
                name: np.where(numeric, sorted_quantile(ordered, share), np.nan)
                for name, share in quartiles.items()
            },
        }
    )
