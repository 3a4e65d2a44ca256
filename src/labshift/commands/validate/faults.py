"""What went wrong at the sites tested, as far as their intervals show it, and what to do."""

from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import ndtri

from labshift.commands.validate.calibration import Calibration
from labshift.commands.validate.view import ValidationView
from labshift.core.claim import Claim
from labshift.core.target import Target
from labshift.intake.checks.quality import controls_of
from labshift.metrics.discrimination import expected_variance
from labshift.metrics.grading import Grade
from labshift.pooling.classical import estimates_differ
from labshift.reporting.metrics import digits_of
from labshift.stats.estimate import Z

_CALLS = {"sensitivity": ("specificity", "negative"), "specificity": ("sensitivity", "positive")}
"""Each rate's opposite, and the label that everyone gets when it is 0."""


class Faults:
    """The first model's faults. A site's must stand out by more than chance among so many sites.

    A threshold that nobody chose may illustrate a fault, but never makes one. Nor does case mix:
    where a site's risks are right, its AUC and its calls only reflect who its patients are.
    """

    def __init__(self, view: ValidationView) -> None:
        self.view = view
        self.calibration = Calibration(view)
        self._sites = len(view.sites("auc")) if view.scheme == "external" else 0
        self._z = ndtri(1 - 0.025 / max(self._sites, 1))

    @cached_property
    def worst(self) -> Claim | None:
        """Wrong ranks, which nothing repairs; then wrong risks; then wrong labels."""
        if self._wrong_ranks:
            return self._failed([self._wrong_ranks])
        faults = self.calibration.faults
        if faults and faults[0].miss.grade == Grade.CLEARLY_OFF:
            return Claim(
                "validate.miscalibrated", subject=self.view.subject, fault=faults[0].clause
            )
        chosen = self.view.about[self.view.lead].has_chosen_threshold(self.view.options.threshold)
        return self._failed(self._calls) if self._calls and chosen else None

    def others(self) -> list[Claim]:
        """All else that there is to say of the risks, the ranks and the calls."""
        faults, worst = self.calibration.faults, self.worst
        told = [worst.facts.get("fault"), *worst.facts.get("faults", ())] if worst else []
        claims: list[Claim | None] = []
        if untold := [fault.clause for fault in faults if fault.clause not in told]:
            claims.append(Claim("validate.risks_off", faults=untold))
        if not faults:
            claims.append(self.calibration.unremarkable())
        if calls := [call for call in self._calls if call not in told and "site" in call.facts]:
            claims.append(Claim("validate.uneven_calls", rule=self.view.threshold, calls=calls))
        if self._ranking and not self._wrong_ranks:
            claims.append(Claim("validate.uneven_ranks", ranking=self._ranking))
        return [*filter(None, [*claims, self._case_mix()])]

    def remedies(self) -> list[Claim]:
        """What to do before using a model that ranks patients."""
        gaps = Claim("validate.informative_gaps") if self.calibration.gaps else None
        return [*filter(None, [self.move(), gaps, self._local_step()])]

    def move(self) -> Claim | None:
        """For a prevalence that the risks were not made for."""
        view, shift = self.view, self.calibration.shift
        if not (shift and view.options.prevalence):
            return None
        if (recipe := view.recipes.get(view.lead)) and recipe.uses_site_markers:
            return None  # It suits only its own table's mix of patients.
        return Claim(
            "validate.move_intercept",
            per_cent=100 * view.options.prevalence,
            shift=shift,
            by_fit=view.about[view.lead].trained_here,
            fixed=isinstance(view.options.threshold, float),
        )

    def _failed(self, faults: list[Claim]) -> Claim:
        several = self._sites > 1
        facts = {"several": several, "blamed": several and any("site" in f.facts for f in faults)}
        return Claim("validate.failed", subject=self.view.subject, faults=faults, **facts)

    def _case_mix(self) -> Claim | None:
        uneven = [*self._calls, *([] if self._wrong_ranks else filter(None, [self._ranking]))]
        named = dict.fromkeys(claim["site"] for claim in uneven if "site" in claim.facts)
        sites = [site for site in named if self.calibration.holds_at(site)]
        if self._sites < 2 or self.calibration.faults or not sites:
            return None
        return Claim("validate.case_mix", sites=[Claim("validate.site", site=s) for s in sites])

    def _local_step(self) -> Claim | None:
        if not self._sites:
            return None
        if self._wrong_ranks:
            return Claim("validate.test_locally")
        if self.view.is_score(self.view.lead):
            return Claim("validate.choose_threshold.cut_off")
        calibration, moved = self.calibration, self.move() is not None
        level = calibration.off("calibration_intercept") if moved else calibration.level
        if not (level or calibration.slope):
            wrong_calls = self._calls and not moved
            return Claim("validate.choose_threshold" if wrong_calls else "validate.check_locally")
        facts = {
            "moved": moved,
            "slope": bool(calibration.slope),
            "labelled": self.view.nouns.labelled,
        }
        return Claim("validate.refit", gain=None if moved else offset_gain(self.view), **facts)

    @cached_property
    def _wrong_ranks(self) -> Claim | None:
        """Patients of much the same risk are hard to rank, so a low AUC needs a low slope too."""
        ranking = self._ranking
        if not ranking or ranking.code == "ranks_backwards" or self.view.is_score(self.view.lead):
            return ranking
        slope = self.calibration.off("calibration_slope").get(ranking["site"])
        return ranking if slope and not slope.above else None

    @cached_property
    def _ranking(self) -> Claim | None:
        """The site whose AUC is most clearly under 0.5, or else both weak and under the mean."""
        sites, mean = self.view.sites("auc").dropna(subset="estimate"), self.view.overall("auc")
        if not self._sites or sites.empty:
            return None
        if mean["upper"] < 0.5 and len(sites) > 1 and (sites["estimate"] < 0.5).all():
            return Claim("validate.ranks_backwards", auc=mean, where=None)
        counts = sites["events"], controls_of(sites)
        weak = self.view.sections.weak
        bars = {"ranks_backwards": 0.5, "ranks_poorly": min(weak, mean["estimate"])}
        for code, bar in bars.items():
            # A few cases can show no spread by luck, so the counts set a floor to the error.
            error = np.maximum(sites["se"], np.sqrt(expected_variance(bar, *counts)))
            if len(low := sites[sites["estimate"] + self._z * error < bar]):
                worst = low.loc[low["upper"].idxmin()]
                return Claim(f"validate.{code}", auc=worst, **self.view.where(worst.name))
        return None

    @cached_property
    def _calls(self) -> list[Claim]:
        return [*filter(None, map(self._wrong_calls, _CALLS))] if self._sites else []

    def _wrong_calls(self, metric: str) -> Claim | None:
        """Where most cases, or most controls, most clearly got the wrong label."""
        opposite, label = _CALLS[metric]
        sites = self.view.sites(metric).dropna(subset="estimate")
        alike = (sites["estimate"] == 0) & (self.view.sites(opposite)["estimate"] == 1)
        failed = sites["estimate"] + self._z * 0.5 / np.sqrt(_size(sites)) < 0.5
        aim = self.view.options.threshold
        if isinstance(aim, Target) and aim.metric == opposite:
            failed &= alike  # This rate was given up on purpose.
        if (low := sites[failed.reindex(sites.index)]).empty:
            return None
        mean = self.view.overall(metric)["estimate"]
        if len(low) == len(sites) or (mean < 0.5 and not estimates_differ(sites)):
            if alike.reindex(sites.index).all():
                return Claim(f"validate.all_{label}", rate=0.0, where=None)
            return Claim(f"validate.low_{metric}", rate=mean, where=None)
        name = low.sort_values(["estimate", "upper"]).index[0]
        key = f"validate.all_{label}" if alike[name] else f"validate.low_{metric}"
        return Claim(key, rate=low.loc[name, "estimate"], **self.view.where(name))


def offset_gain(view: ValidationView) -> Claim | None:
    if "losses" not in view.tables:
        return None
    parts = view.parts(view.loss)
    before, after = parts["estimate"][["external", "after_offset"]]
    digits = digits_of(view.loss, before)
    if not round(after, digits) < round(before, digits):
        return None
    code = "offset_helps" if parts.loc["offset", "lower"] > 0 else "offset_unclear"
    return Claim(f"validate.{code}", metric=view.loss, before=before, after=after)


def _size(rates: pd.DataFrame) -> pd.Series:
    """The rows behind each rate, from Wilson's limit, which allows for repeated patients."""
    upper = rates["upper"]
    return Z**2 * upper * (1 - upper) / (upper - rates["estimate"]) ** 2
