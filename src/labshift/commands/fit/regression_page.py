"""What `logistic` and `cox` add to the report."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import compress

import pandas as pd

from labshift.core.claim import Claim
from labshift.core.errors import counted, listed
from labshift.core.expression import Inexpressible
from labshift.predictors.export import Fitted
from labshift.predictors.expression.equation import equation_of
from labshift.predictors.expression.model import expressed
from labshift.predictors.saved_model import SavedModel
from labshift.reporting import added_value
from labshift.reporting.calculator.report import stand_ins
from labshift.reporting.claims import say
from labshift.reporting.document import Block, Bullets, Figure, Section, ShownTable
from labshift.reporting.figures.forest import Panel, Series, forest
from labshift.reporting.figures.style import SERIES
from labshift.reporting.regression import Explanation
from labshift.reporting.words import UNDEFINED, number, p_value, share, shortened, with_interval
from labshift.training.inference import Inference
from labshift.training.recipe import Recipe
from labshift.training.regression.contrasts import WHOLE
from labshift.training.regression.tables import ALONE, CLASS, Regression

_MOST_WRITTEN = 200
_MOST_TOLD, _MOST_DRAWN = 12, 30
_INTERVAL = ("ratio", "lower", "upper")
_NOT_ESTIMABLE = "not estimable"


def adjustment(regression: Regression, words: Explanation) -> str:
    inference, gaps = regression.inference, f"{share(regression.incomplete)} of the rows have a gap"
    if inference is None:
        if not regression.too_wide:
            return f"No intervals are given: {gaps}, and filled in once they would be too narrow."
        return "No intervals are given, since the model has too many coefficients."
    adjusted = ["the other terms"] if regression.ratios.term.nunique() > 1 else []
    adjusted += ["the site"] if regression.within_sites else []
    said = f"Each {words.effect} is " + (
        f"adjusted for {listed(adjusted)}" if adjusted else "unadjusted"
    )
    if regression.within_sites is False:
        said += ", but not for the site" if adjusted else ", even for the site"
    if regression.absorbed:
        said += (
            f". The effect of {listed(regression.absorbed)} cannot be told from that of the site, "
            "since no site has two values"
        )
    if len(inference.fits) > 1:
        said += f". The fit pools {len(inference.fits)} imputations, since {gaps}"
    if inference.clusters:
        repeated = counted(inference.clusters, inference.unit)
        said += f". The errors allow for the repeated rows of {repeated}"
    return f"{said}."


def with_inference(regression: Regression | None, words: Explanation) -> Explanation:
    """With the tables of ratios and of tests, if it is a regression that has them."""
    if not (regression and regression.inference):
        return words
    return replace(
        words,
        sections=[Section("Tests", [_test_table(regression)]), *words.sections],
        tables={"ratios": regression.ratios, "tests": regression.tests, **words.tables},
        methods=[_method(regression, regression.inference, words), *words.methods],
    )


def with_added_value(words: Explanation, found: pd.DataFrame, recipe: Recipe) -> Explanation:
    """`found` has the test of the markers beside any clinical covariates."""
    if found.empty:
        return words
    test = found.iloc[0]
    return replace(
        words,
        doubts=[*words.doubts, Claim("fit.added_value", test=test, adds=test["p"] < 0.05)],
        sections=[Section("Added value", [added_value.table(found)]), *words.sections],
        tables={"added_value": found, **words.tables},
        methods=[*words.methods, " ".join(added_value.test_methods(found, recipe))],
    )


def ratio_table(model: Fitted, regression: Regression, words: Explanation) -> ShownTable:
    ratios, name = regression.ratios, words.effect.capitalize()
    reference = _references(model, ratios)

    def column(prefix: str, lacking: str) -> pd.Series:
        cells = _cells(ratios, words, prefix, lacking)
        return pd.Series(cells).mask(reference, f"{int(words.multiplies)} (reference)")

    term = ratios.term.where(reference | ~ratios.term.isin(model.levels), "")
    frame = pd.DataFrame({"Term": term, "Comparison": ratios.comparison})
    if several := ALONE + "ratio" in ratios:
        frame["Univariable"] = column(ALONE, UNDEFINED)
    frame["Multivariable" if several else name] = column("", _NOT_ESTIMABLE)
    frame["p"] = ratios.p.map(p_value).mask(reference, "")
    if CLASS in ratios:
        frame.insert(0, "Class", ratios[CLASS].mask(ratios[CLASS].duplicated(), ""))
    notes = []
    if several:
        site = " but the site" if regression.within_sites else ""
        notes.append(f"Univariable: adjusted for nothing{site}. Each p is the multivariable one.")
        if any(one.held for one in regression.compared):
            notes.append("A partner is held at a value only in the multivariable model.")
    if any(term.knots for term in model.terms):
        notes.append("A spline's row compares the upper quartile with the lower.")
    if (ratios.comparison == "interaction").any():
        acts = "multiplies" if words.multiplies else "adds to"
        notes.append(f"An interaction {acts} one factor's effect, for each unit of the other.")
    if (frame.iloc[:, -2] == _NOT_ESTIMABLE).any():
        constant = ", does not vary within a site" if regression.within_sites else ""
        notes.append(
            f"Not estimable: the term repeats others{constant}, or has rows of one outcome only."
        )
    return ShownTable("ratios", f"{name}s, with 95% intervals", frame, " ".join(notes))


def _cells(ratios: pd.DataFrame, words: Explanation, prefix: str, lacking: str) -> list[str]:
    found = ratios[[prefix + part for part in _INTERVAL]].to_numpy()
    return [lacking if math.isnan(row[1]) else _worded(words)(*row) for row in found]


def _references(model: Fitted, ratios: pd.DataFrame) -> pd.Series:
    return ~ratios.filter([CLASS, "term"]).duplicated() & ratios.term.isin(model.levels)


def _in_full(model: Fitted, regression: Regression, label: Callable[[str], str] = str) -> list[str]:
    """Each row's comparison, with the reference named if it is of a category."""
    first, found, reference = _references(model, regression.ratios), [], ""
    for one, is_reference in zip(regression.compared, first, strict=True):
        reference = one.words if is_reference else reference
        against = f" against {label(reference)}" if one.term in model.levels else ""
        found.append(label(one.words) + against + label(one.held))
    return found


def _worded(words: Explanation) -> Callable[..., str]:
    return _with_interval if words.multiplies else _differences


def ratio_forest(model: Fitted, regression: Regression, words: Explanation) -> Iterator[Figure]:
    """The multivariable column of `ratio_table`."""
    ratios, reference = regression.ratios, _references(model, regression.ratios)
    compared = _in_full(model, regression, shortened)
    labels = ratios.term.map(shortened) + ": " + pd.Series(compared, ratios.index)
    if CLASS in ratios:
        labels += ", for " + ratios[CLASS].map(shortened)
    known = ratios.assign(label=labels)[~reference].dropna(subset="lower")
    if (drawn := known.nsmallest(_MOST_DRAWN, "p").sort_index()).empty:
        return
    series = Series(drawn.ratio, drawn.lower, drawn.upper, colour=SERIES[0])
    title, ratio = words.effect.capitalize(), words.multiplies
    panel = Panel(title, [series], int(ratio), logarithmic=ratio, wording=_worded(words))
    some = f" These are the {len(drawn)} of least p." if len(drawn) < len(known) else ""
    caption = f"The model's {words.effect}s, with 95% confidence intervals.{some}"
    yield Figure("effects", caption, partial(forest, [*drawn.label], [panel]))


def ratio_sentence(model: Fitted, regression: Regression, words: Explanation) -> Iterator[str]:
    """For a paper's results, if the terms are few enough to tell them all."""
    if CLASS in (ratios := regression.ratios):
        return
    cells = _cells(ratios, words, "", _NOT_ESTIMABLE)
    rows = zip(ratios.term, _in_full(model, regression), cells, strict=True)
    parts = [", ".join(row) for row in compress(rows, ~_references(model, ratios))]
    if 0 < len(parts) <= _MOST_TOLD:
        yield f"The {words.effect}s, with 95% intervals, were: {'; '.join(parts)}."


def _test_table(regression: Regression) -> ShownTable:
    tests = regression.tests
    frame = pd.DataFrame(
        {
            "Term": tests.term.where(tests.part == WHOLE, tests.term + ", " + tests.part),
            "χ²": tests.statistic.map(number),
            "df": tests.df,
            "p": tests.p.map(p_value),
        }
    )
    note = "Each is a Wald test that all of a term's coefficients are 0, given the other terms."
    if tests.denominator_df.notna().any():
        note += " Each p is from the F distribution of χ²/df."
    return ShownTable("tests", "A test for each whole term", frame, note, folded=len(frame) > 30)


def _method(regression: Regression, inference: Inference, words: Explanation) -> str:
    clustered = [f"The errors are sandwich estimates, clustered by {inference.unit}."]
    kind = "from Student's t and the F distribution" if inference.estimates_scale else "Wald's"
    errors = clustered if inference.clusters else words.errors
    said = " ".join([f"Intervals and tests are {kind}.", *words.tested, *errors])
    if ALONE + "ratio" in regression.ratios:
        said += " Each predictor was also fitted on its own, to the same rows."
    if len(inference.fits) > 1:
        joint = ", and tests of several coefficients by Li, Raghunathan and Rubin's D1"
        said += (
            f" They were pooled over {counted(len(inference.fits), 'imputation')} by Rubin's "
            f"rules, with Barnard and Rubin's degrees of freedom"
            f"{joint if regression.tests.df.max() > 1 else ''}. This takes the values to be "
            "missing at random."
        )
    return said


def equation(model: SavedModel) -> list[Block]:
    """From the expression that the calculator evaluates."""
    try:
        plain = model.model_copy(update={"harmonise": None})
        written = expressed(plain, _MOST_WRITTEN, by_hand=True)
    except Inexpressible:
        return []
    lines = equation_of([*written.predicted.columns.values()])
    opening = say(
        "calculator.equation",
        harmonised=model.harmonises,
        has_lists=any(" = c(" in line for line in lines),
    )
    return [opening, Bullets(lines), *stand_ins(written)]


def _differences(estimate: float, lower: float, upper: float) -> str:
    """To the decimal that gives the interval's width two figures."""
    return with_interval(estimate, lower, upper, max(1 - math.floor(math.log10(upper - lower)), 0))


def _with_interval(*ratios: float) -> str:
    narrow = ratios[2] - ratios[1] < 0.1

    def worded(ratio: float) -> str:
        if ratio >= 1e4 or ratio < 1e-3:
            return ">10,000" if ratio > 1 else "<0.001"
        return number(ratio, 3 if narrow or ratio < 0.1 else 2 if ratio < 10 else 1)

    return "{} ({} to {})".format(*map(worded, ratios))
