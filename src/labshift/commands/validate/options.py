"""The options of `labshift validate`."""

from dataclasses import dataclass
from typing import Any, ClassVar

from labshift.core.options.base import ANY, FOLDS, MODELS, TABLE, Clustered, Training
from labshift.core.options.comparing import CUTS, Comparing, Grouping
from labshift.core.options.reading import TIMES, Batching
from labshift.core.options.settings import Allowed, setting, whole

_RESAMPLES = whole(10, 10_000)
_BOOTSTRAP = Allowed(
    f"0 or {_RESAMPLES.words}",
    lambda value: 0 if value == 0 else _RESAMPLES.accept(value),
    numeric=True,
)


@dataclass(frozen=True, kw_only=True)
class ValidateOptions(Grouping, Comparing, Batching, Training, Clustered):
    """How does a model do at a site that it never saw, and why does it lose there?

    For example:
      labshift validate labs.csv --outcome disease --site lab
    """

    ARGUMENTS: ClassVar = {"data": "The table, with a row for each sample."}

    USUAL_MODELS: ClassVar = "lasso,network"

    models: Any = setting(
        None,
        MODELS,
        "The models, as A,B. Each is compared with the first. Others are blend, robust_lasso, "
        "elastic_net, adaptive_lasso, ridge, logistic, stepwise, forest and boosting, or a "
        "formula file or a model.json",
        unset="lasso,network; none with --risk or --score",
    )
    horizon: float | None = setting(
        None, TIMES, "With --time, risks are of the event by this time. Of A,B the first leads"
    )
    external: Any = setting(
        None,
        TABLE,
        "Train on all the data and test on this table, in place of leaving out each site",
    )
    external_where: str | None = setting(
        None,
        ANY,
        "Test on the rows that meet this condition, such as 'year >= 2015', and train on the rest. "
        "Its columns are markers only if named",
    )
    risk_groups: Any = setting(
        None,
        CUTS,
        "The cut-points of the risk groups, such as 0.1,0.3, in risks or in a score's own units",
        unset="four groups of equal size",
    )
    folds: int = setting(10, FOLDS, "The number of cross-validation folds")
    bootstrap: int = setting(
        0, _BOOTSTRAP, "Add bootstrap optimism from this many resamples. 200 is usual"
    )

    def check_together(self) -> None:
        super().check_together()
        if self.external is not None:
            self.refuse(["external_where"], "--external names the test's table already")
        if self.prevalence:
            self.refuse(["risk_groups"], "the groups' observed risks are not for that --prevalence")
        if not self.has_cases:
            self.refuse(["risk_groups"], "this outcome has no single risk")
