"""The words in which one sentence differs from one family of outcome to another."""

from typing import Any, ClassVar

from labshift.core.capability import HasFamily, implementation


class Nouns:
    """Made from any owner of a family, which also holds that family's settings.

    Attributes:
        at: Follows a measure, with its space: ' at time 5'. Empty for a binary outcome.
        by: Follows events or a risk: ' by time 5'. Empty for a binary outcome.
        level: How common the outcome is: 'prevalence' or 'risk'.
        share: The same, as it is seen in a sample: 'share of cases' or 'observed risk'.
        scale: What a coefficient multiplies: 'odds' or 'hazard'.
        regression: The unpenalised model: 'logistic' or 'Cox'.
        labelled: Rows whose outcome is known: 'labelled samples' or 'patients with follow-up'.
        classes: What a good model separates: 'cases from controls'.
        needed: What a row cannot do without, apart from its site.
    """

    FILE: ClassVar[str] = "nouns"

    at: str = ""
    by: str = ""
    level: str
    share: str
    scale: str
    regression: str
    labelled: str
    classes: str
    needed: tuple[str, ...] = ("outcome",)

    def __init__(self, owner: Any) -> None:
        """A family whose words depend on its settings reads them here."""

    @classmethod
    def of(cls, owner: HasFamily) -> "Nouns":
        return implementation(cls, owner.family)(owner)
