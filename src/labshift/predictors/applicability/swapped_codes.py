"""Two-valued markers whose codes seem to be swapped at a new lab."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import bdtr

from labshift.core.arrays import Floats, Ints
from labshift.core.errors import listed
from labshift.core.finding import Finding
from labshift.predictors.applicability.inputs import Column, ModelInputs, places, present
from labshift.predictors.applicability.profile import Profile, Share
from labshift.predictors.applicability.shifts import FEWEST_TO_JUDGE, LEAST_SHARE, LEVEL
from labshift.predictors.saved_model import CategoricalMarker

_FEWEST_AT_A_SITE = 10
_MOST_NAMED = 3


def second_code(column: Column) -> tuple[str, Floats] | None:
    """A two-valued marker's second code, and whether each row has it. NaN is for neither."""
    if isinstance(column.marker, CategoricalMarker):
        labels, codes = [part.label for part in column.marker.categories], (0.0, 1.0)
    else:
        codes = column.known.codes or (0.0, 1.0)
        labels = [f"{code:g}" for code in column.known.codes or ()]
    if len(labels) != 2:
        return None
    return labels[1], np.where(np.isin(column.raw, codes), column.raw == codes[1], np.nan)


def share_of(column: Column, sites: list[Ints], classes: list[Ints]) -> Share | None:
    """The band is formed as a quantile's is. One site cannot show how much sites differ."""
    if (second := second_code(column)) is None:
        return None

    def shares(groups: list[Ints]) -> list[float]:
        seen = (present(second[1][rows]) for rows in groups)
        return [float(values.mean()) for values in seen if len(values) >= _FEWEST_AT_A_SITE]

    if len(by_site := shares(sites)) < 2:
        return None
    margin = np.ptp(by_site) / 2
    ends = np.clip([min(by_site) - margin, max(by_site) + margin, *shares(classes)], 0, 1)
    overall, lowest, highest = np.round([np.nanmean(second[1]), ends.min(), ends.max()], 2)
    return Share(overall=overall, lowest=lowest, highest=highest)


class Departure(NamedTuple):
    """A share that is far from training's.

    Attributes:
        swapped: It lies beyond the band by more than chance, and its mirror image is far nearer.
        real: No swap would bring it back.
    """

    name: str
    words: str
    swapped: bool
    real: bool


def departure(column: Column) -> Departure | None:
    band, second = column.known.share, second_code(column)
    if band is None or second is None or len(seen := present(second[1])) < FEWEST_TO_JUDGE:
        return None
    size, count, share = len(seen), int(seen.sum()), float(seen.mean())
    chance = min(bdtr(count, size, band.lowest), bdtr(size - count, size, 1 - band.highest))
    away, mirror = (abs(s - np.clip(s, band.lowest, band.highest)) for s in (share, 1 - share))
    if (move := abs(share - band.overall)) < LEAST_SHARE:
        return None
    words = (
        f"'{column.name}' is {second[0]} in {share:.0%} of rows, against {band.overall:.0%} in "
        "training"
    )
    swapped = bool(chance < LEVEL and mirror < away / 2)
    real = not swapped and abs(1 - share - band.overall) > move / 2
    return Departure(column.name, words, swapped, real)


def swapped_codes(inputs: ModelInputs, profile: Profile) -> Iterator[Finding]:
    """Where other shares have moved as far without mirroring, the patients may just differ."""
    columns = [column for column in inputs.columns(profile) if column.known.share]
    told: set[str] = set()
    for where, rows in places(inputs.cohort) if columns else ():
        far = [found for column in columns if (found := departure(column.take(rows)))]
        whole = len(rows) == len(inputs.cohort)
        if mirrored := [one for one in far if one.swapped and not (whole and one.name in told)]:
            told.update(one.name for one in mirrored)
            yield Finding(
                "swapped_codes",
                f"{where}, {listed((one.words for one in mirrored), _MOST_NAMED)}. The training "
                "sites differed far less, so the two codes may be swapped.",
                "If they are, recode them as in training. Recalibrating cannot undo a swap.",
                urgent=not any(one.real for one in far),
            )
