"""One simulated world: its patients, its markers and how its labs differ."""

import math
from dataclasses import dataclass
from typing import ClassVar

from labshift.core.errors import InputError
from labshift.core.settings import YES_OR_NO, Checked, between, one_of, setting, whole

MOST_VALUES = 50_000_000
"""The most numbers in one simulated data set, which is 400 MB."""


class LabStudy(Checked):
    """What every kind of scenario has: labs of patients, and effects that set labs apart."""

    LAB_EFFECTS: ClassVar[tuple[str, ...]]
    labs: int
    patients: int
    markers: int
    effects_in_training: bool | None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.size > MOST_VALUES:
            raise InputError(
                f"labs × patients × markers must be at most {MOST_VALUES:,}, not {self.size:,}."
            )

    @property
    def size(self) -> int:
        """How many numbers the training data holds."""
        return self.labs * self.patients * self.markers

    @property
    def training_labs_differ(self) -> bool:
        return self.labs > 1 if self.effects_in_training is None else self.effects_in_training

    def training_key(self) -> str:
        """The settings that shape the training data. Scenarios that agree on them share a fit."""
        unseen = ("effects_in_training", *(() if self.training_labs_differ else self.LAB_EFFECTS))
        return repr(sorted(item for item in self.changed().items() if item[0] not in unseen))


class SignalStudy(LabStudy):
    """One whose first markers carry the signal, and whose first two may interact."""

    informative: int
    interaction: float

    def __post_init__(self) -> None:
        if str(self.informative) == "all":
            object.__setattr__(self, "informative", self.markers)
        super().__post_init__()
        if self.informative > self.markers:
            raise InputError(
                f"informative must be at most markers ({self.markers:,}), not {self.informative:,}."
            )
        if self.interaction and self.markers < 2:
            raise InputError("interaction needs markers to be 2 or more.")


@dataclass(frozen=True, kw_only=True)
class Scenario(SignalStudy):
    """A patient's markers are offset + scale·(±signal·μ + noise), with + for cases.

    The offset, scale, signal and prevalence belong to the patient's lab, and the noise has
    variance 1. The defaults are the training data of Lindblad (2017).
    """

    LAB_EFFECTS = (
        "tau2",
        "shifted_share",
        "tau2_rest",
        "shift",
        "scale_sd",
        "prevalence_sd",
        "signal_sd",
        "batch_sd",
        "batch_factors",
        "case_mix_sd",
        "case_spread_sd",
        "remedy",
        "remedy_samples",
        "error_sd",
    )

    patients: int = setting(100, whole(4, 1_000_000), "Patients in each training lab")
    labs: int = setting(1, whole(1, 1_000), "Labs in the training data")
    markers: int = setting(10, whole(1, 20_000), "Markers measured in each patient")
    informative: int = setting(1, whole(0, 20_000), "Markers with a signal, which come first")
    mu: float = setting(
        1.0, between(0, 100), "Informative markers' mean: +μ in cases and −μ in controls"
    )
    mu_is: str = setting(
        "each",
        one_of("each", "total"),
        "Whether μ is each marker's, or shared out as μ/√informative",
    )
    prevalence: float = setting(0.5, between(0.001, 0.999), "Share of cases at a typical lab")

    rho: float = setting(0.0, between(0, 0.99), "Correlation of markers within a class and lab")
    correlation: str = setting(
        "exchangeable", one_of("exchangeable", "ar1", "blocks"), "Which markers are correlated"
    )
    block_size: int = setting(10, whole(1, 20_000), "Markers in a block")
    df: float = setting(
        math.inf, between(2.5, math.inf), "Degrees of freedom of t noise; inf is normal"
    )
    interaction: float = setting(
        0.0, between(0, 0.99), "Markers 1 and 2 correlate by + this in cases and − this in controls"
    )
    variance_ratio: float = setting(
        1.0, between(0.01, 100), "Variance of cases over that of controls, on informative markers"
    )
    skew: float = setting(
        0.0, between(0, 3), "Above 0, a marker x is reported as exp(skew·x), and so is log-normal"
    )

    tau2: float = setting(0.0, between(0, 100), "Between-lab variance of a marker's offset")
    shifted_share: float = setting(
        1.0, between(0, 1), "Share of markers that have that variance, evenly spaced from the first"
    )
    tau2_rest: float = setting(0.0, between(0, 100), "Between-lab variance of the other markers")
    shift: str = setting(
        "shared", one_of("shared", "by_class"), "One offset for a lab, or one for each class in it"
    )
    scale_sd: float = setting(0.0, between(0, 2), "Between-lab SD of each marker's log scale")
    prevalence_sd: float = setting(0.0, between(0, 5), "Between-lab SD of logit prevalence")
    signal_sd: float = setting(0.0, between(0, 2), "Between-lab SD of the log of μ's multiplier")
    batch_sd: float = setting(
        0.0, between(0, 10), "Between-lab SD of a batch factor, an offset that markers share"
    )
    batch_factors: int = setting(
        1, whole(1, 20_000), "Independent batch factors, among which the markers are dealt in turn"
    )
    case_mix_sd: float = setting(
        0.0, between(0, 3), "Between-lab SD of how ill the patients are, under one true model"
    )
    case_spread_sd: float = setting(
        0.0, between(0, 1), "Between-lab SD of the log of how varied they are, under one true model"
    )

    remedy: str = setting(
        "none",
        one_of("none", "bridge", "controls"),
        "How each new lab adapts the model: not at all, from bridging samples, or from controls",
    )
    remedy_samples: int = setting(16, whole(6, 10_000), "The bridging samples, or the controls")
    error_sd: float = setting(
        0.3,
        between(0, 1),
        "The part of the noise's SD that is drawn afresh when a bridging sample is measured again",
    )

    effects_in_training: bool | None = setting(
        None, YES_OR_NO, "Training labs have lab effects too; if unset, when there are several"
    )
    confounding: float = setting(
        0.0, between(0, 1), "Training labs alternate between more cases and fewer; 1 is the extreme"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.confounding and self.labs < 2:
            raise InputError("confounding needs labs to be 2 or more.")
        if self.has_case_mix and not self.is_discriminant:
            raise InputError(
                "case_mix_sd and case_spread_sd keep one linear model true at every lab, so they "
                "cannot go with df, interaction or variance_ratio. Leave out one or the other."
            )
        self._check_remedies()

    def _check_remedies(self) -> None:
        if self.remedy == "controls" and self.remedy_samples < 10:
            raise InputError("remedy_samples must be 10 or more for controls, as in recalibrate.")
        if self.adapts and self.remedy_samples * self.markers > MOST_VALUES // 10:
            raise InputError(f"remedy_samples × markers must be at most {MOST_VALUES // 10:,}.")
        if self.remedy == "bridge" and self.labs == 1 and self.training_labs_differ:
            raise InputError(
                "A bridge takes the home lab to be the lab without effects, so with one "
                "training lab it cannot go with effects_in_training."
            )

    @property
    def adapts(self) -> bool:
        """Whether each new lab maps its markers before it uses the model."""
        return self.remedy != "none"

    @property
    def has_case_mix(self) -> bool:
        return bool(self.case_mix_sd or self.case_spread_sd)

    @property
    def is_discriminant(self) -> bool:
        """Whether both classes have the same normal noise, which makes the true log odds linear."""
        return math.isinf(self.df) and not self.interaction and self.variance_ratio == 1
