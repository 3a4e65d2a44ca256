"""What the verdict says of the first model's risks: level, spread and rows with gaps."""

from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import logit, ndtri

from labshift.commands.validate.view import ValidationView
from labshift.core.claim import Claim
from labshift.evaluation.results.gaps import ANY_MARKER
from labshift.metrics.catalogue import METRICS
from labshift.metrics.grading import Grade, Miss, graded, graded_score
from labshift.pooling.classical import estimates_differ

_LEVEL, _RATIO, _SLOPE = "calibration_intercept", "oe_ratio", "calibration_slope"


class Fault(NamedTuple):
    """A miss, and the clause that follows 'its risks were'."""

    miss: Miss
    clause: Claim


class Calibration:
    """Each question gets an equal part of a 5% chance of a false alarm, which its sites share.

    The questions are the level and the slope, each overall and site by site, and rows with gaps.
    """

    def __init__(self, view: ValidationView) -> None:
        self.view = view
        self.sites = len(view.sites(_LEVEL)) if view.scheme == "external" else 0
        self._gaps = view.rows("gaps", model=view.lead)
        self._questions = 2 * min(self.sites, 2) + (not self._gaps.empty)

    @cached_property
    def faults(self) -> list[Fault]:
        """The clear ones first."""
        found = filter(None, (self.level, self.gaps, self.slope))
        return sorted(found, key=lambda fault: -fault.miss.grade)

    @cached_property
    def shift(self) -> float:
        """The change of intercept that a given prevalence calls for at every site, if large."""
        view, shift = self.view, 0.0
        if view.options.prevalence and view.about[view.lead].trained_here:
            shift = logit(view.options.prevalence) - logit(view.validation.training_share)
        elif view.options.prevalence and self._overall(_LEVEL).certain:
            shift = view.overall(_LEVEL)["estimate"]
        _, slight = METRICS[_LEVEL].tolerance or (0.0, 0.0)
        return float(shift) if abs(shift) > slight else 0.0

    @cached_property
    def level(self) -> Fault | None:
        overall = self._level_overall()
        if self.shift or not self.sites:
            return overall if self.shift else None
        if overall and self._alike(_LEVEL):
            return overall
        return self._level_at_sites() or overall

    @cached_property
    def slope(self) -> Fault | None:
        if not self.sites:
            return None
        miss, off = self._overall(_SLOPE), self.off(_SLOPE)
        if off and not (miss.certain and self._alike(_SLOPE)):
            clauses = [self._slope_at(names, off) for names in _by_side(off)]
            return Fault(max(off.values()), Claim("validate.slope_off.at_sites", sides=clauses))
        if not miss.certain:
            return None
        slope = self.view.overall(_SLOPE)
        return Fault(miss, Claim("validate.slope_off", way=_slope_way(slope, miss), slope=slope))

    @cached_property
    def gaps(self) -> Fault | None:
        if self._gaps.empty:
            return None
        marker = self._gaps.loc[self._gaps["p"].idxmin(), "marker"]
        split = self._gaps[self._gaps["marker"] == marker].assign(metric=_RATIO).set_index("rows")
        missing, other = split.loc["missing"], split.loc["other"]
        ratio = missing["estimate"] / max(other["estimate"], 1e-9)
        score = -ndtri(missing["p"] / 2)
        miss = graded_score(
            score, ratio, bool(ratio > 1), self._questions, METRICS[_RATIO].tolerance
        )
        if not miss.certain or np.isnan(ratio):
            return None
        facts = {"marker": marker, "named": marker != ANY_MARKER, "way": _qualified("off", miss)}
        facts["some_sites"] = bool(split["n"].sum() < self.view.overall(_RATIO)["n"])
        return Fault(miss, Claim("validate.off_with_gaps", missing=missing, other=other, **facts))

    def off(self, metric: str) -> dict[str, Miss]:
        """The sites that are off, even after any `shift`; the worst first."""
        misses = {name: miss for name, miss in self.at_sites(metric).items() if miss.certain}
        return dict(sorted(misses.items(), key=lambda item: item[1], reverse=True))

    def at_sites(self, metric: str) -> dict[str, Miss]:
        if not self.sites:
            return {}
        sites, looks = self.view.sites(metric), self._questions * self.sites
        rows = sites[["estimate", "lower", "upper"]] - (self.shift if metric == _LEVEL else 0.0)
        # A model of the other sites carries their sampling error too, which is not this one's.
        left_out = self.view.left_out(self.view.lead)
        inflation = 1 / (1 - sites["n"] / sites["n"].sum() * left_out)
        return {
            name: self._of_one_outcome(name, looks, inflation[name])
            if metric == _LEVEL and np.isnan(row["estimate"])
            else _miss(metric, row, looks, inflation[name])
            for name, row in rows.to_dict("index").items()
        }

    def _of_one_outcome(self, site: str, looks: float, inflation: float) -> Miss:
        """Such a site has no intercept, so its level is judged by the chance of what it showed."""
        ratio, (predicted, observed) = self.view.sites(_RATIO).loc[site], self.risks_at(site)
        if ratio["estimate"] == 0:  # No events have a chance of 2.5% at the upper limit.
            chance = 0.025 ** (1 / ratio["upper"])
        elif observed == 1:
            patients = self.view.rows("cohorts", site=site)["patients"].min()
            chance = predicted ** np.fmin(ratio["events"], patients)
        else:
            return Miss()
        score, estimate = max(-ndtri(chance), 0.0), ratio["estimate"]
        return graded_score(
            score, estimate, estimate > 1, looks, METRICS[_RATIO].tolerance, inflation
        )

    def holds_at(self, site: str) -> bool:
        """Whether the site's own intervals leave room for the right level and slope."""
        misses = [self.at_sites(metric).get(site) for metric in (_LEVEL, _SLOPE)]
        known = self.view.sites(_SLOPE)["estimate"].notna().get(site, False)
        return bool(known) and not any(miss is None or miss.suggested for miss in misses)

    def unremarkable(self) -> Claim | None:
        """Where nothing is off: the estimates themselves, which say how much is left in doubt."""
        rows = [self.view.overall(metric) for metric in (_RATIO, _SLOPE)]
        values = [
            Claim("validate.calibration_value", row=row)
            for row in rows
            if not np.isnan(row["estimate"])
        ]
        if not self.sites or not values:
            return None
        misses = [self._overall(metric) for metric in (_LEVEL, _RATIO, _SLOPE)]
        misses += [miss for metric in (_LEVEL, _SLOPE) for miss in self.at_sites(metric).values()]
        facts = {"suggested": any(miss.suggested for miss in misses), "several": self.sites > 1}
        return Claim("validate.no_clear_miscalibration", values=values, **facts)

    def _overall(self, metric: str) -> Miss:
        return _miss(metric, self.view.overall(metric), self._questions)

    def _level_overall(self) -> Fault | None:
        """Told by the ratio wherever that shows it, since a reader knows what it means."""
        ratio, odds = self._overall(_RATIO), self._overall(_LEVEL)
        fewer = self.view.overall(_LEVEL)["sites"] < self.view.overall(_RATIO)["sites"]
        slope = self._overall(_SLOPE)
        extreme = slope.grade == Grade.CLEARLY_OFF and not slope.above
        # It would speak for only some of the sites; or extreme risks, which hardly move, swell it.
        if (fewer or extreme) and not self.shift:
            odds = Miss()
        if not (ratio.certain or odds.certain):
            return None
        prevalence = self.view.options.prevalence
        facts: dict[str, object] = {"per_cent": 100 * (prevalence or np.nan)}
        if ratio.grade >= odds.grade and not self.shift:
            miss, facts = ratio, facts | {"ratio": self.view.overall(_RATIO)}
        else:
            miss = odds if odds.certain else Miss(ratio.grade, odds.score, odds.above)
            logs = self.view.overall(_LEVEL)[["estimate", "lower", "upper"]].astype(float)
            factor, *ends = np.exp((logs if miss.above else -logs).clip(upper=50))
            facts |= {
                "factor": factor,
                "low": min(ends),
                "high": max(ends),
                "scale": self.view.nouns.scale,
            }
        key = "validate.odds_low" if miss.above else "validate.odds_high"
        return Fault(miss, Claim(key, way=_level_way(miss), restated=bool(prevalence), **facts))

    def _level_at_sites(self) -> Fault | None:
        if not (off := self.off(_LEVEL)):
            return None
        name, miss = next(iter(off.items()))
        predicted, observed = self.risks_at(name)
        miss = Miss(miss.grade, miss.score, bool(observed > predicted))
        clause = Claim(
            "validate.risks_low" if miss.above else "validate.risks_high",
            **self.view.where(name),
            way=_level_way(miss),
            others=len(off) - 1,
            ratio=self.view.sites(_RATIO).loc[name],
            predicted=predicted,
            observed=observed,
            restated=bool(self.view.options.prevalence),
        )
        return Fault(miss, clause)

    def risks_at(self, site: str) -> tuple[float, float]:
        """The mean predicted risk and the observed one."""
        row = self.view.sites(_RATIO).loc[site]
        observed = self.view.options.prevalence or row.get("observed", row["events"] / row["n"])
        return (observed / row["estimate"] if row["estimate"] else np.nan), observed

    def _slope_at(self, names: list[str], off: Mapping[str, Miss]) -> Claim:
        slope = self.view.sites(_SLOPE).loc[names[0]]
        facts = {"way": _slope_way(slope, off[names[0]]), "slope": slope, "others": len(names) - 1}
        return Claim("validate.site_slope", **facts, **self.view.where(names[0]))

    def _alike(self, metric: str) -> bool:
        """Whether no site is to blame: all miss on one side, or they differ only by chance."""
        off = self.off(metric)
        all_one_way = len(off) == self.sites > 1 and len(_by_side(off)) == 1
        return all_one_way or (self.sites > 1 and not estimates_differ(self.view.sites(metric)))


def _miss(metric: str, row: Mapping, looks: float, inflation: float = 1.0) -> Miss:
    ideal = METRICS[metric].ideal
    assert ideal is not None
    return graded(row, ideal, looks, METRICS[metric].tolerance, metric == _RATIO, inflation)


def _by_side(off: Mapping[str, Miss]) -> list[list[str]]:
    """The sites that miss on each side, with the worst site's side first."""
    sides: dict[bool, list[str]] = {}
    for name, miss in off.items():
        sides.setdefault(miss.above, []).append(name)
    return list(sides.values())


def _level_way(miss: Miss) -> str:
    return _qualified("too low" if miss.above else "too high", miss)


def _slope_way(slope: pd.Series, miss: Miss) -> str:
    way = _qualified("too cautious" if miss.above else "too extreme", miss)
    return "in the wrong order" if slope["upper"] < 0 else way


def _qualified(words: str, miss: Miss) -> str:
    return f"slightly {words}" if miss.grade == Grade.SLIGHTLY_OFF else words
