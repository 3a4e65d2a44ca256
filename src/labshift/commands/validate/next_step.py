"""The command that follows a validation. It gives the model and the rule that were tested."""

from typing import Any

from labshift.commands.next_step import Words, again, as_tested, at_new_lab, file_or
from labshift.commands.saved import opened
from labshift.commands.validate.view import View
from labshift.core.errors import InputError
from labshift.predictors.export import check_exportable


def to_forecast(view: View, data: object) -> Words:
    if not view.trained or (tested := _as_tested(view)) is None:
        return []
    # A forecast moves no risk, so it judges the same rule at the same prevalence.
    tested |= {"models": tested.pop("model"), "prevalence": view.options.prevalence}
    return again("forecast", data, view.options, **tested)


def to_use(view: View, data: object, recalibrate: bool, slope: bool = False) -> tuple[str, Words]:
    """The advice and the command for a model that tells higher risk from lower."""
    if view.is_score(view.lead):
        return "Check its cut-off on each site's own patients before use.", []
    local = "Recalibrate it" if recalibrate else "Check its risks and threshold"
    advice = f"{local} on each new site's own patients before use."
    try:
        words = _to_save(view, data) if view.trained else _to_recalibrate(view, slope)
    except InputError:  # The model cannot be saved, or was not made for this kind of outcome.
        return advice, []
    if view.trained and words:
        advice += " First save the model to send there:"
    return advice, words


def _as_tested(view: View) -> dict[str, Any] | None:
    (recipe,) = (one for one in view.validation.recipes if one.name == view.lead)
    return as_tested(recipe, view.options)


def _to_save(view: View, data: object) -> Words:
    (recipe,) = (one for one in view.validation.recipes if one.name == view.lead)
    check_exportable(recipe)
    if (tested := _as_tested(view)) is None:
        return []
    # Unlike validate, fit would move the risks to a prevalence, and impute for a regression.
    tested["prevalence"] = None
    if recipe.is_plain_regression and not recipe.imputations and "missing" in view.tables:
        tested["imputations"] = 0
    return again("fit", data, view.options, **tested)


def _to_recalibrate(view: View, slope: bool) -> Words:
    options, validation = view.options, view.validation
    if view.existing[view.lead].kind == "risk" or validation.from_summaries:
        return []
    _, given = options.named_models()[validation.models.index(view.lead)]
    opened(given, options, None)
    rule = {name: getattr(options, name) for name in ("horizon", "threshold", "prevalence")}
    return at_new_lab("recalibrate", file_or(given, "MODEL.json"), options, slope=slope, **rule)
