"""The options of `labshift fit`."""

from dataclasses import dataclass
from typing import Any, ClassVar

from labshift.core.options.base import MODEL, OTHER_MIX, Deciding, Running, Training
from labshift.core.options.reading import TIMES, Batching, Reading
from labshift.core.options.settings import setting


@dataclass(frozen=True, kw_only=True)
class FitOptions(Deciding, Reading, Batching, Training, Running):
    """Fit one model to all the data, and save it as model.json.

    For example:
      labshift fit labs.csv --outcome disease --site lab --out model
    """

    ARGUMENTS: ClassVar = {"data": "The table, with a row for each sample."}

    RATIOS_SUFFICE: ClassVar = True

    model: Any = setting(
        "lasso",
        MODEL,
        "lasso, blend, robust_lasso, elastic_net, adaptive_lasso, ridge, logistic, stepwise or "
        "network; with --time, also cox",
    )
    horizon: float | None = setting(
        None, TIMES, "With --time, risks are of the event by this time. Of A,B the first leads"
    )

    def check_together(self) -> None:
        super().check_together()
        self.refuse_unsuited()
        if self.harmonise:
            self.refuse(["prevalence"], f"with --harmonise {OTHER_MIX}")
