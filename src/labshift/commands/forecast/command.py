"""`labshift.forecast`: what will the next lab see, and what would help?"""

from typing import Unpack

from labshift.commands.forecast import analysis
from labshift.commands.forecast.options import ForecastOptions
from labshift.commands.forecast.page import document
from labshift.commands.keywords import ForecastKeywords
from labshift.commands.lineup import read_entrants
from labshift.commands.result import Result
from labshift.commands.run import Run
from labshift.intake.sources import Source
from labshift.predictors.compared import Compared


@ForecastOptions.of_function
def forecast(data: Source, **keywords: Unpack[ForecastKeywords]) -> Result:
    """Forecast a model's true performance at a new lab, stress it, and try the remedies.

    Returns:
        The verdict, figures and tables. `forecast` holds each metric's estimate and 95% range,
        `markers` each continuous marker's τ², and `stress` the curve. `targets`, `remedies`,
        `sites`, `contrasts`, `thresholds`, `prevalence` and `net_benefit` are there where they
        apply.
    """
    options = ForecastOptions.of(keywords)
    with Run("forecast", options, data) as run:
        entrants = read_entrants(data, options)
        options, intake = entrants.options, run.understood(entrants.intakes[0])
        models = entrants.models()
        compared = Compared.of(models, options.threshold)
        intake = run.preparing(intake, compared.recipes)
        run.begin(options.recorded() | compared.recorded())
        result = analysis.forecast(models, intake.cohort, options, run.workers)
        return run.finish(document(result, intake, entrants.table, options))
