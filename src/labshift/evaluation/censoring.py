"""One model of censoring for all the models that a study compares."""

from collections.abc import Sequence
from dataclasses import replace

from labshift.evaluation.risks import Risks
from labshift.evaluation.schemes import Evaluated
from labshift.metrics.scoring import censoring_by


def sharing_censoring(models: Sequence[Evaluated]) -> list[Evaluated]:
    """The same models, with one set of weights for each cohort under every scheme.

    Only held-out risks predict the censoring. Apparent ones have seen who had the event, and so
    seem to know who was censored.
    """
    cohorts: dict[bytes, dict[str, Risks]] = {}
    for model in models:
        for scheme in filter(model.risks.__contains__, ("internal", "external")):
            risks = model.risks[scheme]
            cohorts.setdefault(_key(risks), {})[model.name] = risks
    scores = {}
    for key, by_model in cohorts.items():
        first, *_ = several = list(by_model.values())
        scores[key] = censoring_by(first.cohort, [risks.risk for risks in several])

    def shared(risks: Risks) -> Risks:
        return replace(risks, censoring=scores[_key(risks)])

    return [
        replace(model, risks={scheme: shared(risks) for scheme, risks in model.risks.items()})
        for model in models
    ]


def _key(risks: Risks) -> bytes:
    """A separate cohort has sites of its own."""
    return risks.cohort.site.tobytes()
