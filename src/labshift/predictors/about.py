"""What a report may say of a model, wherever it was made."""

from dataclasses import dataclass, field
from typing import ClassVar

from labshift.core.target import Target

GIVEN_RISK_THRESHOLD = 0.5
"""The default for risks that were made elsewhere, whose training prevalence is unknown."""


@dataclass(frozen=True)
class About:
    """Its fields go into `run.json`. Each kind of model derives from it, and says how it differs.

    Attributes:
        threshold: A row is positive above it, and a score's is in the score's units. A target is
            to be reached in other rows. None takes the training rows' share of cases, or a
            score's best balanced accuracy.
        description: Its sentence in the Methods.
        digest: Of a formula's or a saved model's content.
        threshold_chosen: Whether its makers chose its threshold, which is then no mere default.
        noun: Its kind, as in 'a saved model'.
        value: What it gives a row: 'risk' or 'score'.
        site: What a site is to it in its hardest test: 'unseen site' or 'site'.
        caveat: What the Methods say once of all the models of its kind, if anything.
        trained_here: Whether this run makes it, and so holds rows out from it.
        gives_risks: If not, its values only rank the patients.
        has_markers: If not, it is a column, and nothing is known of how it was made.
        can_recalibrate: Whether the recalibrate command takes it as it is.
        can_bridge: Whether it can be mapped to a new lab from paired samples, once it is saved.
    """

    name: str
    kind: str = field(init=False)
    threshold: float | Target | None
    description: str
    digest: str = ""
    threshold_chosen: bool = False

    noun: ClassVar[str]
    value: ClassVar[str] = "risk"
    site: ClassVar[str] = "site"
    caveat: ClassVar[str] = ""
    trained_here: ClassVar[bool] = False
    gives_risks: ClassVar[bool] = True
    has_markers: ClassVar[bool] = True
    can_recalibrate: ClassVar[bool] = False
    can_bridge: ClassVar[bool] = False
    _called: ClassVar[str]

    @property
    def called(self) -> str:
        """As the subject of a sentence."""
        return self._called.format(self.name)

    def has_chosen_threshold(self, option: object) -> bool:
        """Whether anybody chose it: its makers, or the user by this value of `--threshold`."""
        return option is not None or self.threshold_chosen


class AboutTrained(About):
    kind, noun, _called = "trained", "model", "the {} model"
    site = "unseen site"
    trained_here = can_bridge = True


class AboutSaved(About):
    kind, noun, _called = "saved", "saved model", "the saved model '{}'"
    can_recalibrate = can_bridge = True


class AboutFormula(About):
    kind, noun, _called = "formula", "formula", "the formula '{}'"
    caveat = "No missing value was filled in for a formula."
    can_recalibrate = True


class AboutRisks(About):
    kind, noun, _called = "risk", "column of risks", "the model behind '{}'"
    has_markers = False


class AboutScore(About):
    kind, noun, _called = "score", "raw score", "the score '{}'"
    value = "score"
    caveat = "A raw score is no probability, so only its ranking and its calls were assessed."
    gives_risks = has_markers = False

    def has_chosen_threshold(self, option: object) -> bool:
        return self.threshold is not None


KINDS: dict[str, type[About]] = {
    about.kind: about for about in (AboutFormula, AboutSaved, AboutRisks, AboutScore)
}
"""Of the models that were made elsewhere, by the name that a site's summary stores."""
