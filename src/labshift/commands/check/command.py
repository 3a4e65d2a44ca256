"""How is this table understood?"""

from dataclasses import replace
from typing import Unpack

from labshift.commands.check.options import CheckOptions
from labshift.commands.check.page import document
from labshift.commands.keywords import CheckKeywords
from labshift.commands.result import Result
from labshift.commands.run import Run
from labshift.intake.checks.quality import check_cohort
from labshift.intake.read import read_cohort
from labshift.intake.sources import Source


@CheckOptions.of_function
def check(data: Source, **keywords: Unpack[CheckKeywords]) -> Result:
    """Read a table as every other function would, and check its quality. Nothing is fitted.

    Returns:
        The tables `sites`, `markers` and `marker_sites`, and a finding for each check that fails.
        With `time`, also `follow_up` and `site_curves`.

    Examples:
        >>> import labshift
        >>> labs = labshift.example("labs")
        >>> result = labshift.check(labs, outcome="disease", site="lab", quiet=True)
        >>> result.sites["n"].tolist()
        [130, 110, 125, 115, 120]
    """
    options = CheckOptions.of(keywords)
    with Run("check", options, data) as run:
        intake = read_cohort(data, options, treatment=options.treatment, treated=options.treated)
        run.understood(replace(intake, account=()))  # here the account is the verdict
        run.begin(options.recorded())
        return run.finish(document(check_cohort(intake.cohort), intake, data, options))
