"""A binary outcome's summary has each model's two-by-two table, which gives its net benefit."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from labshift.evaluation.results.net_benefit import benefits_at
from labshift.evaluation.sharing.results import TwoByTwo, require
from labshift.evaluation.sharing.summary import SCHEME, Seen, Sharing, SiteFile
from labshift.metrics.sample import Sample
from labshift.metrics.summary import RATES


class BinarySharing(Sharing):
    def model_parts(self, site: Sample, threshold: float, gives_risks: bool) -> dict[str, Any]:
        cells = np.bincount(2 * ~site.case + ~site.called, minlength=4).tolist()
        return {"two_by_two": TwoByTwo(**dict(zip(TwoByTwo.model_fields, cells, strict=True)))}

    def check(self, site: SiteFile) -> None:
        require(not site.unknown, "the counts do not add up")
        require(site.follow_up is None, "follow-up goes with a horizon")
        for model in site.models:
            results, table = model.results, model.two_by_two
            require(
                not (model.net_benefit or model.trend), f"{model.name} does not suit the outcome"
            )
            require(bool(table) == results.has_calls, "the two-by-two table is out of place")
            if table:
                hits, misses, alarms, passes = table.model_dump().values()
                sent = zip(
                    (results.metrics[name].found for name in RATES), table.rates, strict=True
                )
                require(
                    (hits + misses, alarms + passes) == (site.cases, site.controls)
                    and all(abs(one.estimate - rate) <= one.se / 10 + 1e-9 for one, rate in sent),
                    "the two-by-two table is wrong",
                )

    def tables(self, sites: Sequence[SiteFile], models: Seen) -> dict[str, pd.DataFrame]:
        rows: list[dict] = []
        for name, seen in models.items():
            if not (seen[0].gives_risks and (threshold := seen[0].threshold)):
                continue
            samples = {
                site.site: (_rows_of(one.two_by_two), site.rows / site.patients)
                for site, one in zip(sites, seen, strict=True)
                if one.two_by_two
            }
            table = benefits_at(samples, threshold, sites[0].judged_at)
            rows += ({"model": name, "scheme": SCHEME} | row for row in table.to_dict("records"))
        return {"net_benefit": pd.DataFrame(rows)}


def _rows_of(table: TwoByTwo) -> Sample:
    cells = list(table.model_dump().values())
    return Sample(np.repeat([1, 1, 0, 0], cells), np.repeat([1.0, 0, 1, 0], cells))
