"""A site's paired differences, in the form in which they may leave it."""

import math

from labshift.metrics.catalogue import PROPORTIONS
from labshift.metrics.sharing.ledger import has_enough
from labshift.metrics.sharing.overlap import blurred
from labshift.metrics.sharing.rounding import coarse, coarse_count, coarse_spread
from labshift.pooling.paired import Pair, PairedDifference, site_gaps


def rounded_gap(gap: PairedDifference) -> PairedDifference:
    value = coarse(gap.value, math.sqrt(gap.unit / gap.size))
    return PairedDifference(
        value, coarse_spread(gap.unit), coarse_count(gap.size), coarse_count(gap.freedom)
    )


def shared_gaps(name: str, site: Pair, prevalence: float | None) -> list[PairedDifference]:
    """The site's one gap, if it has any. A site that is too small to share keeps the exact one."""
    gaps = site_gaps(name, [site], prevalence)
    if not has_enough(site.model):
        return gaps
    if name in PROPORTIONS:
        (hidden,) = site_gaps(name, [Pair(site.model, blurred(*site))], prevalence)
        gaps = [hidden._replace(value=gaps[0].value)]
    return [rounded_gap(gap) for gap in gaps]
