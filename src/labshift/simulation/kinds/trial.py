"""The trial scenario: how much of a treatment rule's gain survives a lab's shift."""

import numpy as np

from labshift.evaluation.treatment.gain import treats
from labshift.evaluation.treatment.rules import Rule, fit_rule
from labshift.metrics.metric import Measure
from labshift.populations.trial import TrialScenario, draw_labs
from labshift.simulation.kind import Evaluation, Examiner, Kind

_MEANINGS = {
    "gain": "the true fall in risk at new labs, against the better of treating all and none",
    "gain_over_all": "the true fall in risk at new labs, against treating everyone",
    "gain_over_none": "the true fall in risk at new labs, against treating no one",
    "best_gain": "the gain of the best rule on markers without any shift, known exactly",
    "regret": "how far the rule's gain falls short of that",
    "treats": "the share of patients whom the rule treats",
}


def _examiner(
    scenario: TrialScenario, evaluation: Evaluation, rng: np.random.Generator
) -> Examiner:
    seed, labs, patients = rng.integers(2**63), evaluation.new_labs, evaluation.new_patients
    over_all, over_none = scenario.best_gains

    def examine(rule: Rule) -> dict[str, float]:
        same_labs, regret, treated = np.random.default_rng(seed), 0.0, 0.0
        for count in evaluation.batches(scenario.markers):
            cohort, benefit = draw_labs(scenario, (count, patients), scenario.tau2, same_labs)
            treat = treats(np.subtract(*rule.risks(cohort, False)), 0)
            regret += np.sum(np.maximum(benefit, 0) - treat * benefit) / (labs * patients)
            treated += treat.sum() / (labs * patients)
        return {
            "gain": min(over_all, over_none) - regret,
            "gain_over_all": over_all - regret,
            "gain_over_none": over_none - regret,
            "best_gain": min(over_all, over_none),
            "regret": regret,
            "treats": treated,
        }

    return examine


TRIAL = Kind(
    scenario=TrialScenario,
    metrics={
        name: Measure(
            name=name, meaning=meaning, best="low" if name == "regret" else "high", per_cent=True
        )
        for name, meaning in _MEANINGS.items()
    },
    default_metrics=("gain", "best_gain", "regret"),
    story=lambda _: (
        "Each replication draws a randomised trial in which the treatment's log odds ratio "
        "changes linearly with the predictive markers. Each model learns a rule that treats where "
        "it expects a lower risk. The rule is then used at new labs, which add their own offset, "
        "of variance τ², to every marker, and is scored on the patients' true risks."
    ),
    evaluation_story=lambda evaluation: (
        f"Each rule advised {evaluation.new_patients:,} patients at each of "
        f"{evaluation.new_labs:,} new labs. Only its loss from wrong decisions was sampled: the "
        "best rule's gain was found by quadrature."
    ),
    draw=TrialScenario.draw,
    fit=lambda recipe, trial, _, seed: fit_rule(recipe, trial, seed),
    examiner=_examiner,
)
