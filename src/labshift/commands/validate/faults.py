"""What went wrong at the sites tested, as far as their intervals show it, and what to do."""

from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import ndtri

from labshift.commands.validate.calibration import Calibration, differ
from labshift.commands.validate.view import View
from labshift.core.claim import Claim
from labshift.intake.checks.quality import controls_of
from labshift.metrics.discrimination import expected_variance
from labshift.metrics.grading import Grade
from labshift.metrics.target import Target
from labshift.stats.estimate import Z

WEAK_AUC = 0.7
"""Under this, a ranking is weak."""

_CALLS = {
    "sensitivity": ("specificity", "negative", "found only {rate:percent} of cases"),
    "specificity": ("sensitivity", "positive", "cleared only {rate:percent} of controls"),
}


class Faults:
    """The first model's faults. A site's must stand out by more than chance among so many sites.

    A threshold that nobody chose may illustrate a fault, but never makes one. Nor does case mix:
    where a site's risks are right, its AUC and its calls only reflect who its patients are.
    """

    def __init__(self, view: View) -> None:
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
            text = "The risks of {subject} were {fault}."
            return Claim("miscalibrated", text, subject=self.view.subject, fault=faults[0].clause)
        return self._failed(self._calls) if self._calls and self.view.threshold_chosen else None

    def others(self) -> list[Claim]:
        """All else that there is to say of the risks, the ranks and the calls."""
        faults, worst = self.calibration.faults, self.worst
        told = [worst.facts.get("fault"), *worst.facts.get("faults", ())] if worst else []
        claims: list[Claim | None] = []
        if untold := [fault.clause for fault in faults if fault.clause not in told]:
            claims.append(Claim("risks_off", "Its risks were {faults:; and }.", faults=untold))
        if not faults:
            claims.append(self.calibration.unremarkable())
        if calls := [call for call in self._calls if call not in told and "site" in call.facts]:
            text = "With {rule}, it {calls}."
            claims.append(Claim("uneven_calls", text, rule=self.view.threshold, calls=calls))
        if self._ranking and not self._wrong_ranks:
            claims.append(Claim("uneven_ranks", "It {ranking}.", ranking=self._ranking))
        return [*filter(None, [*claims, self._case_mix()])]

    def remedies(self) -> list[Claim]:
        """What to do before using a model that ranks patients."""
        return [*filter(None, [self.move(), self._about_gaps(), self._local_step()])]

    def move(self) -> Claim | None:
        """For a prevalence that the risks were not made for."""
        view, shift = self.view, self.calibration.shift
        if not (shift and view.options.prevalence):
            return None
        text = "For a prevalence of {per_cent:g}%, add {shift:signed 2} to its log odds."
        if view.trained:
            text = "Move its risks to your prevalence with labshift fit --prevalence {per_cent:g}%."
        if isinstance(view.options.threshold, float):
            text += " Its threshold will then call other patients, so choose that anew."
        return Claim("move_intercept", text, per_cent=100 * view.options.prevalence, shift=shift)

    def _failed(self, faults: list[Claim]) -> Claim:
        blamed = self._sites > 1 and any("site" in fault.facts for fault in faults)
        opening = (
            "At worst" if blamed else "On average" if self._sites > 1 else "At the site tested"
        )
        text = opening + ", {subject} {faults}."
        return Claim("failed", text, subject=self.view.subject, faults=faults, blamed=blamed)

    def _case_mix(self) -> Claim | None:
        uneven = [*self._calls, *([] if self._wrong_ranks else filter(None, [self._ranking]))]
        named = dict.fromkeys(claim["site"] for claim in uneven if "site" in claim.facts)
        sites = [site for site in named if self.calibration.holds_at(site)]
        if self._sites < 2 or self.calibration.faults or not sites:
            return None
        text = "Its calibration shows no miss at {sites}, so that points to case mix: the patients "
        text += "there differ, and not the model's fit."
        places = [Claim("site", "site '{site:shortened}'", site=site) for site in sites]
        return Claim("case_mix", text, sites=places)

    def _about_gaps(self) -> Claim | None:
        if not self.calibration.gaps:
            return None
        text = "A gap itself tells of the outcome, which filling it in hides and recalibration "
        text += "cannot mend. Find out why those values are missing."
        return Claim("informative_gaps", text)

    def _local_step(self) -> Claim | None:
        if not self._sites:
            return None
        if self._wrong_ranks:
            text = "Recalibration cannot mend a ranking, so test it on local patients before use."
            return Claim("test_locally", text)
        if self.view.is_score(self.view.lead):
            return Claim("choose_threshold", "Check its cut-off on local samples before use.")
        calibration, moved = self.calibration, self.move() is not None
        level = calibration.off("calibration_intercept") if moved else calibration.level
        if not (level or calibration.slope):
            if self._calls and not moved:
                return Claim("choose_threshold", "Choose its threshold for where it will be used.")
            return Claim("check_locally", "Check its risks on local samples before use.")
        text = "Then refit" if moved else "Refit"
        text += " the intercept and slope" if calibration.slope else " the intercept"
        text += " on local " + (
            "patients with follow-up" if self.view.timed else "labelled samples"
        )
        return Claim("refit", text + " before use{gain}.", gain=None if moved else self._gain())

    def _gain(self) -> Claim | None:
        if "losses" not in self.view.tables:
            return None
        parts = self.view.parts("log_loss")
        before, after = parts["estimate"][["external", "after_offset"]]
        if not round(after, 2) < round(before, 2):
            return None
        if parts.loc["offset", "lower"] > 0:
            text = ": a local intercept cut log loss from {before:number} to {after:number}"
            return Claim("offset_helps", text, before=before, after=after)
        text = "; log loss was {after:number} with a local intercept and {before:number} without, "
        return Claim("offset_unclear", text + "which may be chance", before=before, after=after)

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
        figure = " (AUC {auc[estimate]:number}, 95% CI {auc:span})"
        if mean["upper"] < 0.5 and len(sites) > 1 and (sites["estimate"] < 0.5).all():
            return Claim("ranks_backwards", "ranked patients backwards" + figure, auc=mean)
        counts = sites["events"], controls_of(sites)
        for code, bar, text in (
            ("ranks_backwards", 0.5, "ranked patients backwards"),
            ("ranks_poorly", min(WEAK_AUC, mean["estimate"]), "ranked patients poorly"),
        ):
            # A few cases can show no spread by luck, so the counts set a floor to the error.
            error = np.maximum(sites["se"], np.sqrt(expected_variance(bar, *counts)))
            if len(low := sites[sites["estimate"] + self._z * error < bar]):
                worst = low.loc[low["upper"].idxmin()]
                where = self.calibration.where(worst.name)
                return Claim(code, text + "{where}" + figure, auc=worst, **where)
        return None

    @cached_property
    def _calls(self) -> list[Claim]:
        return [*filter(None, map(self._wrong_calls, _CALLS))] if self._sites else []

    def _wrong_calls(self, metric: str) -> Claim | None:
        """Where most cases, or most controls, most clearly got the wrong label."""
        opposite, label, text = _CALLS[metric]
        sites = self.view.sites(metric).dropna(subset="estimate")
        alike = (sites["estimate"] == 0) & (self.view.sites(opposite)["estimate"] == 1)
        failed = sites["estimate"] + self._z * 0.5 / np.sqrt(_size(sites)) < 0.5
        aim = self.view.options.threshold
        if isinstance(aim, Target) and aim.metric == opposite:
            failed &= alike  # This rate was given up on purpose.
        if (low := sites[failed.reindex(sites.index)]).empty:
            return None
        mean = self.view.overall(metric)["estimate"]
        if len(low) == len(sites) or (mean < 0.5 and not differ(sites)):
            if alike.reindex(sites.index).all():
                return Claim(f"all_{label}", f"called everyone {label}", rate=0.0)
            return Claim(f"low_{metric}", text, rate=mean)
        name = low.sort_values(["estimate", "upper"]).index[0]
        code = f"low_{metric}"
        if alike[name]:
            code, text = f"all_{label}", f"called everyone {label}"
        where = self.calibration.where(name)
        return Claim(code, text + "{where}", rate=low.loc[name, "estimate"], **where)


def _size(rates: pd.DataFrame) -> pd.Series:
    """The rows behind each rate, from Wilson's limit, which allows for repeated patients."""
    upper = rates["upper"]
    return Z**2 * upper * (1 - upper) / (upper - rates["estimate"]) ** 2
