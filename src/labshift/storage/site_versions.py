"""Site summaries of any version, under the names that their numbers have today."""

from collections.abc import Sequence

from labshift.predictors.predictor import GIVEN_RISK_THRESHOLD
from labshift.storage.site_results import Measured, Results
from labshift.storage.site_summary import SharedModel, SiteFile

_NOT_SENT = Measured(size=0, note="a summary of format 1 does not hold it")


def by_hazards(site: SiteFile) -> bool:
    """With times, version 1 calibrated by Cox's model of the hazards, and not at the horizon."""
    return site.timed and site.version == 1


def comparable(sites: Sequence[SiteFile]) -> list[SiteFile]:
    """Under one name, only one quantity. Old intercepts and refits give way to any new ones."""
    all_old = all(map(by_hazards, sites))
    return [_upgraded(site, all_old) if site.version == 1 else site for site in sites]


def _upgraded(site: SiteFile, all_old: bool) -> SiteFile:
    def renamed(results: Results) -> Results:
        metrics = dict(results.metrics)
        if by_hazards(site) and (slope := metrics.get("calibration_slope")):
            metrics |= {"hazard_slope": slope, "calibration_slope": _NOT_SENT}
            metrics |= {} if all_old else {"calibration_intercept": _NOT_SENT}
        return results.model_copy(update={"metrics": metrics})

    def upgraded(model: SharedModel) -> SharedModel:
        # A saved model's default threshold is its prevalence, which nothing here tells apart.
        chosen = model.kind != "saved" and model.threshold not in (None, GIVEN_RISK_THRESHOLD)
        subgroups = {name: renamed(results) for name, results in model.subgroups.items()}
        changes: dict = {"results": renamed(model.results), "subgroups": subgroups}
        changes |= {"refitting": {}} if by_hazards(site) and not all_old else {}
        return model.model_copy(update=changes | {"threshold_chosen": chosen})

    return site.model_copy(update={"models": [*map(upgraded, site.models)]})
