"""A site's follow-up, with its curve of risk cut down to times that lie far enough apart."""

from dataclasses import replace

import numpy as np

from labshift.metrics.sharing.ledger import FEWEST, Ledger, patients_in
from labshift.outcomes.survival.metrics.sample import TimedSample
from labshift.outcomes.survival.metrics.site_follow_up import STEPS_TO_HORIZON, SiteFollowUp
from labshift.stats.follow_up import EVENT


def shared_follow_up(followed: SiteFollowUp, site: TimedSample) -> SiteFollowUp:
    """Between any two times, none or `FEWEST` have the event, and none or as many leave otherwise.

    Where few controls had a competing event, or few did not, the split is withheld. So is the
    curve, whose number at risk would give it.
    """
    by_then = ~site.follow_up.followed(site.horizon)
    sites = followed.sites.assign(all_events=np.nan)
    kinds = ~by_then, by_then & (site.event > EVENT)
    if any(0 < patients_in(rows, site.patient) < FEWEST for rows in kinds):
        sites = sites.assign(competing=np.nan, beyond=np.nan)
        return replace(followed, sites=sites, curves=followed.curves[:0])
    ledger = Ledger([site.event == EVENT, site.event != EVENT], site.patient, [by_then])
    times = followed.curves["time"].to_numpy()
    # Round times first: whole horizons, then halves, quarters and so on.
    order = np.argsort(-np.gcd(np.arange(len(times)), STEPS_TO_HORIZON), kind="stable")
    kept = [i for i in order if ledger.admit(site.time < times[i], site.time <= times[i])]
    return replace(followed, sites=sites, curves=followed.curves.iloc[sorted(kept)])
