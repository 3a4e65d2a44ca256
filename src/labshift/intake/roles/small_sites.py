"""Sites too small to be shown. They are merged as the table is read, so no report can name one."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from labshift.core.arrays import Ints
from labshift.core.cohort import Cohort
from labshift.core.errors import InputError, counted
from labshift.metrics.sharing.ledger import FEWEST, patients_in


def merged(cohort: Cohort) -> Cohort:
    """Every site has `FEWEST` patients, if the cohort has, so no total less other sites has fewer.

    As little is merged as will do, since sites are held out and compared. Outcomes play no part.
    """
    visits = _visits(cohort, cohort.site)
    sizes = visits.groupby("site").size()
    small, others = sizes.index[sizes < FEWEST], sizes[sizes >= FEWEST]
    if len(sizes) < 2 or small.empty:
        return cohort
    groups, rest = _filled_groups(visits[visits["site"].isin(small)])
    names, target = list(cohort.site_names), np.arange(len(cohort.site_names))
    if groups or others.empty:
        groups[-1:] = [[*(groups[-1] if groups else ()), *rest]]
    else:
        target[rest] = host = int(others.idxmin())
        names[host] += f" + {counted(len(rest), 'small site')}"
    for group, name in zip(groups, _group_names(len(groups), {*names}), strict=True):
        target[group], names[group[0]] = group[0], name
    site, kept = pd.factorize(target[cohort.site])
    return replace(
        cohort, site=site, site_names=tuple(names[code] for code in kept), unmerged=cohort.site
    )


def describe_merging(cohort: Cohort) -> Iterator[str]:
    """For the account and the Methods alike."""
    if cohort.unmerged is None:
        return
    sizes = patients_by_site(cohort, cohort.unmerged)
    small = counted(int((sizes < FEWEST).sum()), "was", "were")
    hosted = np.isin(cohort.unmerged, sizes.index[sizes >= FEWEST])
    with_host = np.isin(cohort.site[~hosted], cohort.site[hosted]).any()
    how = "with the smallest other site" if with_host else "with one another"
    yield (
        f"Of the {len(sizes):,} sites, {small} merged {how} for having under {FEWEST} patients, so "
        "that no result describes so few."
    )


def refuse_few(cohort: Cohort, source: str) -> None:
    """A separate table gets results of its own, and no other site can take it in."""
    if (count := patients_in(np.ones(len(cohort), bool), cohort.patient)) < FEWEST:
        raise InputError(
            f"{source} has only {counted(count, 'patient')}, and results for under {FEWEST} would "
            "show their outcomes. Give a larger table to --external. For these patients' risks, "
            "use labshift fit and labshift predict."
        )


def patients_by_site(cohort: Cohort, site: Ints) -> pd.Series:
    return _visits(cohort, site).groupby("site").size()


def _visits(cohort: Cohort, site: Ints) -> pd.DataFrame:
    return pd.DataFrame({"site": site, "patient": cohort.patients}).drop_duplicates()


def _filled_groups(visits: pd.DataFrame) -> tuple[list[list[int]], list[int]]:
    """Runs of sites that have `FEWEST` different patients, and the sites that are left over."""
    groups: list[list[int]] = []
    sites: list[int] = []
    patients: set[int] = set()
    for site, theirs in visits.groupby("site")["patient"].agg(set).items():
        sites, patients = [*sites, site], patients | theirs
        if len(patients) >= FEWEST:
            groups.append(sites)
            sites, patients = [], set()
    return groups, sites


def _group_names(count: int, taken: set[str]) -> list[str]:
    if count == 1 and "small sites" not in taken:
        return ["small sites"]
    numbered = (f"small sites {number}" for number in range(1, count + len(taken) + 1))
    return [name for name in numbered if name not in taken][:count]
