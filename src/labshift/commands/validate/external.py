"""What the external test shows: how a model does at new sites, or in others at its own."""

from typing import NamedTuple

from labshift.core.finding import Finding
from labshift.reporting.words import scheme_name


class ExternalTest(NamedTuple):
    """Its words.

    Attributes:
        new: Whether its sites are new, so that it speaks for the next one.
        name: In a table of the tests, whose key calls a separate table's rows `rows`.
        step: Among the steps from the easiest test to the hardest.
        goal: What those steps lead to.
        where: It was made, and `at_one` the same for a lone site.
        unseen: What a model had not seen of a site.
        site: What a site is called, or None if that is left to the model's kind.
        range: The label of the prediction interval.
        methods: What the Methods add.
    """

    new: bool
    name: str
    rows: str
    step: str
    goal: str
    where: str
    at_one: str
    unseen: str
    site: str | None
    range: str
    methods: tuple[str, ...] = ()
    findings: tuple[Finding, ...] = ()

    @property
    def range_key(self) -> str:
        return f"'{self.range}' is the 95% prediction interval."


NEW_SITES = ExternalTest(
    new=True,
    name=scheme_name("external"),
    rows="the separate cohort",
    step="Unseen site",
    goal="a new site",
    where="at unseen sites",
    at_one="at the unseen site",
    unseen="it",
    site=None,
    range="Next site",
)

KNOWN_SITES = ExternalTest(
    new=False,
    name="Test rows",
    rows="those that met the condition",
    step="Test rows",
    goal="the test rows",
    where="in the test rows",
    at_one="in the test rows",
    unseen="those rows",
    site="site",
    range="Between sites",
    methods=("These came from the same sites, so they did not test a new site.",),
    findings=(
        Finding(
            "known_sites",
            "The test rows come from sites that also trained the model, so they show how it does "
            "in other patients there, and not at a new lab.",
            "Run without --external-where to leave out each site in turn.",
            urgent=True,
        ),
    ),
)
