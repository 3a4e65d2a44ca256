"""A site's risks after the local offset that `recalibrate` would fit, with or without times."""

import numpy as np

from labshift.core.arrays import Bools, Floats
from labshift.metrics.recalibration import fit_recalibration
from labshift.metrics.sample import Sample
from labshift.outcomes.survival.metrics.estimates import matching_shift
from labshift.outcomes.survival.metrics.sample import TimedSample
from labshift.stats.log_hazard import log_odds_from


def local_log_odds(site: Sample, local: Bools) -> Floats:
    """Every row's log odds, from the `local` rows' outcomes.

    With times the offset is in the log hazard, and rows that lack a class change nothing.
    """
    if not isinstance(site, TimedSample):
        return site.logits + fit_recalibration(site.take(local)).intercept
    known = site.take(local)
    if not known.has_both_classes:
        return site.logits
    offset = matching_shift(known, site.log_hazards[local]).estimate
    return log_odds_from(np.minimum(site.log_hazards + offset, 3.5))
