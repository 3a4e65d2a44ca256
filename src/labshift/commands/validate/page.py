"""Lay out the report of a validation."""

from collections.abc import Iterator, Sequence
from functools import partial

from labshift.commands.validate import curves_page, figures, refitting_page, subgroups_page, tables
from labshift.commands.validate.analysis import Validation
from labshift.commands.validate.brief import brief
from labshift.commands.validate.exhibits import exhibits
from labshift.commands.validate.manuscript import methods, results, topics
from labshift.commands.validate.verdict import verdict
from labshift.commands.validate.view import ValidationView
from labshift.core.claim import sites_named
from labshift.core.errors import counted, listed
from labshift.evaluation.results.losses import STEPS
from labshift.intake.read import Intake
from labshift.metrics.catalogue import METRICS
from labshift.reporting import added_value, panels
from labshift.reporting.document import Block, Document, Figure, Section, numbered
from labshift.reporting.metrics import metric_name
from labshift.reporting.paper.appendix import with_paper
from labshift.reporting.paper.data import Data
from labshift.reporting.paper.manuscript import MainText
from labshift.reporting.words import capitalised, given_percent, shortened

_STEADY = 0.9


def document(validation: Validation, intakes: Sequence[Intake], source: object) -> Document:
    view, options = ValidationView(validation), validation.options
    clinical = next((recipe.clinical for recipe in validation.recipes), ())
    leading = view.rows("selection", model=view.lead).get("marker", ())
    data = Data.read(intakes, options, clinical, list(leading), "fits" in view.tables)
    left_out = sum(intake.dropped for intake in intakes)
    return laid_out(view, data, str(options.outcome), left_out, source)


def laid_out(
    view: ValidationView, data: Data, outcome: str, left_out: int, source: object
) -> Document:
    """`source` is the table as it was given, for the next step's command."""
    validation, claims = view.validation, verdict(view, outcome, left_out)
    view.named_sites = sites_named(claims)
    main = {
        "Site by site" if view.several else "Performance": _performance(view),
        "Each horizon": tables.by_horizon(view),
        "The panel": panels.section(view.tables, view.external.where),
        "Comparing models": _comparisons(view),
        "Subgroups": subgroups_page.section(view),
        "ROC and calibration curves": curves_page.curves(view),
        **view.sections.performance(view),
    }
    further = {
        _losses_title(view): _losses(view),
        "What refitting would gain": refitting_page.section(view),
        "Is it worth acting on?": curves_page.decisions(view),
        "Rows with missing values": tables.gaps(view),
        "Markers": _markers(view),
        **view.sections.data(view),
        "Data": data.section(tables.cohorts(view), *tables.missing(view)).blocks,
    }
    cohorts = view.tables["cohorts"]
    size = f"{counted(cohorts['n'].sum(), 'row')} at {counted(len(data.sites), 'site')}"
    report = Document(
        title="Will it work at a new site?",
        subtitle=f"{listed(dict.fromkeys(flow.source for flow in data.flows))}: {size}",
        verdict=claims,
        headline=tables.headline(view),
        sections=[*Section.each(main), *Section.each(further, folded=True)],
        findings=validation.findings,
        tables=validation.tables,
        brief=brief(view, claims, source),
    )
    return with_paper(
        report,
        data,
        methods=methods(view),
        results=[data.results(), *results(view, claims)],
        seed=view.options.seed,
        topics=topics(view),
        main_text=MainText(
            f"Validation of a prediction model for {outcome}",
            partial(exhibits, view, report),
            methods(view, supplement=False),
        ),
    )


def _performance(view: ValidationView) -> Iterator[Block]:
    tested = "cross-validated" if view.scheme == "internal" else "at each site"
    if view.cross_validated(view.lead) and view.scheme == "external":
        tested += f", from a model that never saw {view.external.unseen}"
    rest = tables.which(view.sites(), figures.MOST_FOREST_SITES) + "."
    rest += f" {view.sizes(view.nouns.by_short)}"
    if view.several:
        rest += f" {view.external.range_key}"
    rest += figures.only(view, figures.forest_models(view)) + figures.named_rows(view)
    yield Figure(
        "forest",
        f"{capitalised(listed(map(metric_name, view.sections.drawn)))} {tested}, with 95% "
        f"confidence intervals{rest} {view.say('forest_hint')}",
        partial(figures.site_forest, view, view.sections.drawn),
    )
    calibrated = not view.is_score(view.lead)  # Scores come last, so then all are scores.
    for name, metrics in view.sections.forests.items():
        shown = [metric for metric in metrics if calibrated or not METRICS[metric].needs_risks]
        caption = view.say(name, tested=tested, metrics=shown)
        yield Figure(name, caption, partial(figures.site_forest, view, shown))
    if calibrated and view.sections.calibration:
        caption = (
            f"Calibration {tested}. The dashed lines are ideal. {view.say('calibration_hint')} "
            "An arrowhead marks an interval that runs off the axis."
        )
        draw = partial(figures.site_forest, view, view.sections.calibration)
        yield Figure("calibration_forest", caption + view.say("judged_at"), draw)
    for model in view.models:
        if view.several:
            yield tables.pooled(view, model)
            yield tables.by_site(view, model)
        if view.cross_validated(model) or not view.several:
            yield tables.by_scheme(view, model)
    if view.several and "classical" in view.tables:
        yield tables.classical(view)


def _losses_title(view: ValidationView) -> str:
    if not view.cross_validated(view.lead):
        return "What a local offset would repair"
    steps = view.rows("losses", model=view.lead).reindex(columns=["part", "lower"])
    loses = (steps.loc[steps["part"].isin(STEPS), "lower"] > 0).any()
    return "Why it loses" if loses else f"From cross-validation to {view.external.goal}"


def _losses(view: ValidationView) -> Iterator[Block]:
    if view.scheme != "external" or "losses" not in view.tables:
        return
    offset = view.say("offset")
    if view.cross_validated(view.lead):
        mixing = ""
        if view.development_sites > 1:
            mixing = (
                f"Cross-validation over all rows mixes sites of different {view.nouns.level}, and "
                "so rewards a model for telling them apart. "
            )
        yield f"{mixing}{offset} {view.say('beyond_offset')}"
        yield Figure(
            "steps",
            "Pooled performance from the easiest test to the hardest, and after a local offset. "
            f"The first two points are cross-validated. {view.say('offset_keeps')}"
            if view.development_sites > 1
            else f"Performance when cross-validated, {view.external.at_one}, and after a local "
            "offset.",
            partial(figures.steps, view),
        )
    else:
        yield offset
    if prevalence := view.options.prevalence:
        yield (
            f"Losses are for a prevalence of {given_percent(prevalence)}. Only the local offset "
            "allows for that, so it can do better than every other step."
        )
    yield from (tables.losses(view, model) for model in view.having("losses"))


def _comparisons(view: ValidationView) -> Iterator[Block]:
    first, *others = view.about
    unseen = all(view.scheme_of(model) == "external" for model in view.models)
    where = view.external.where if unseen else "in cross-validation"
    if others:
        pairs = [(model, first) for model in others]
        yield tables.contrasts(view, pairs, "contrasts", f"Paired differences {where}")
    if comparators := view.validation.comparators:
        if clinical := "added_value" in view.tables:
            yield added_value.table(view.tables["added_value"])
        known = "the clinical covariates" if clinical else "the time of entry"
        caption = f"What the markers add to {known} {where}"
        yield tables.contrasts(view, comparators.items(), "added_gain", caption)


def _markers(view: ValidationView) -> Iterator[Block]:
    if "markers" in view.tables and len(shifts := view.tables["markers"].dropna()):
        clear = shifts[shifts["lower"] > 0.01]["marker"].head(5).map(shortened)
        yield (
            f"Among patients of the same outcome, the sites differ most in {listed(clear)}."
            if len(clear)
            else "No marker differs clearly between the sites, among patients of the same outcome."
        )
        yield Figure(
            "site_differences",
            "The markers that differ most between sites, given the outcome, with 95% intervals. At "
            "1, sites differ as much as patients do. The cause may be the lab or the patients.",
            partial(figures.site_differences, view),
        )
    if "selection" not in view.tables:
        return
    chosen = view.tables["selection"]
    for position, model in enumerate(chosen["model"].unique()[:2]):
        used = view.rows("selection", model=model)
        steady = figures.effect_names(used[used["same_sign"] >= _STEADY])
        yield (
            f"In at least {_STEADY:.0%} of the folds, {model} used "
            + (f"{listed(steady, most=10)}" if len(steady) else "no marker")
            + " with the same sign. All folds together used "
            + f"{counted(used['marker'].nunique(), 'marker')}."
        )
        yield Figure(
            numbered("stability", position),
            f"The markers that {model} chose most steadily. Left: the share of cross-validation "
            "folds, with any of the opposite sign in grey. Right: the mean effect and its range "
            "over folds, per SD of a number or between the two categories named. Folds share most "
            "of their rows, so a new study would agree less.",
            partial(figures.stability, view, model),
        )
