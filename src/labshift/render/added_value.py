"""The test of the markers' added value, in the report and its methods."""

from collections.abc import Iterator, Sequence

import pandas as pd

from labshift.core.errors import listed
from labshift.evaluation import added_value as tests
from labshift.models.recipe import Recipe
from labshift.render.document import ShownTable
from labshift.render.words import number, p_value

_TESTS = {
    tests.LIKELIHOOD_RATIO: "a likelihood-ratio test",
    tests.ROBUST_WALD: "a cluster-robust Wald test, referred to Hotelling's distribution,",
    tests.POOLED_WALD: "a Wald test, pooled over the imputations,",
}


def table(found: pd.DataFrame) -> ShownTable:
    """`found` is the table `added_value`."""
    frame = pd.DataFrame(
        {
            "Model": found.model,
            "Test": found.test + " test of the " + found.of,
            "χ²": found.statistic.map(number),
            "df": found.df,
            "p": found.p.map(p_value),
        }
    )
    note = "A small p says that the markers add information, and not how much."
    if (found.of == tests.HELD_OUT_SCORE).any():
        note += " The test of a held-out score is one-sided."
    caption = "Whether the markers add information to the clinical covariates"
    return ShownTable("added_value_test", caption, frame, note)


def methods(found: pd.DataFrame, recipes: Sequence[Recipe]) -> Iterator[str]:
    """How the markers were tested, and what each model was compared with."""
    first = recipes[0]
    within = first.site_intercepts is not False
    regression = "Cox regression" if first.timed else "logistic regression"
    if within:
        regression = (
            f"{regression if first.timed else f'conditional {regression}'} stratified by site"
        )
    kinds = found.groupby(["test", "of"], sort=False).model
    for (test, of), models in kinds:
        whose = (
            f"For {listed(map(repr, models), most=20)}, whether" if len(kinds) > 1 else "Whether"
        )
        yield (
            f"{whose} the markers add information to the clinical covariates was judged by "
            f"{_TESTS[test]} of the {of} in a {regression}."
        )
    if (found.of == tests.HELD_OUT_SCORE).any():
        centred = (
            ", with the markers centred at each site" if within and not first.harmonise else ""
        )
        yield (
            "The score stood in for markers that could not be tested together. The rows were dealt "
            f"at random into up to {tests.FOLDS} folds, and each was scored by the markers' part "
            f"of a lasso that was fitted to the earlier folds alone{centred}. The test was "
            "one-sided, and stratified by fold."
        )
    yield from _comparators(recipes)


def _comparators(recipes: Sequence[Recipe]) -> Iterator[str]:
    models: dict[str, list[str]] = {}
    for recipe in recipes:
        comparator = recipe.clinical_only()
        text = " ".join([f"{comparator.kind}.", *comparator.describe_sites()])
        models.setdefault(text if recipe.penalised else "the same kind of model.", []).append(
            recipe.name
        )
    for text, names in models.items():
        yield (
            f"For the size of the gain, {listed(map(repr, names), most=20)} "
            f"{'was' if len(names) == 1 else 'were'} compared with a model of the clinical "
            f"covariates alone, which was {text}"
        )
