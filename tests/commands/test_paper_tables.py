"""What a prognostic-marker paper needs, against R's survival. The rows are simulated."""

import json
import re
from functools import partial
from pathlib import Path

import docx
import numpy as np
import pandas as pd
import pytest
import scipy
from numpy.testing import assert_allclose

import labshift
from labshift import InputError

R = json.loads((Path(__file__).parents[1] / "reference" / "paper.json").read_text())
TABLE = pd.DataFrame(R["rows"]).rename(columns={"time": "os_years"})
QUIET = {"outcome": "event", "jobs": 1, "quiet": True}
TIMED = QUIET | {"time": "os_years", "horizon": 6}
MARKERS = {"markers": "a,b,yes,stage", "reference": "stage=II"}
COX = TIMED | MARKERS | {"model": "cox"}
INTERVAL = ["ratio", "lower", "upper"]


def ratios(fitted, prefix=""):
    found = fitted.ratios.dropna(subset="lower").set_index("term").loc[["a", "b", "yes", "stage"]]
    return found[[prefix + part for part in INTERVAL]]


@pytest.mark.parametrize(
    ("name", "options"),
    [("plain", {}), ("stratified", {"site": "site"}), ("entry", {"entry": "entry"})],
)
def test_a_cox_models_tables_are_those_of_coxph_zph_and_anova(name, options):
    fitted, theirs = labshift.fit(TABLE, **COX, **options, clinical="yes,stage"), R[name]
    assert_allclose(ratios(fitted), theirs["multivariable"], rtol=1e-5)
    assert_allclose(ratios(fitted, "univariable_"), theirs["univariable"], rtol=1e-5)
    tests = fitted.proportional_hazards.set_index("term").loc[["a", "b", "yes", "stage", "(model)"]]
    assert_allclose(tests, theirs["zph"], rtol=1e-4, atol=1e-7)
    assert fitted.added_value.statistic[0] == pytest.approx(theirs["anova"], rel=1e-6)
    (failed,) = (claim for claim in fitted.claims if claim.code == "not_proportional")
    assert failed["terms"][0] == "b"


def test_univariable_odds_ratios_are_those_of_glm():
    fitted = labshift.fit(TABLE, **QUIET, **MARKERS, model="logistic")
    assert_allclose(ratios(fitted, "univariable_"), R["odds"], rtol=1e-5)


@pytest.mark.parametrize("design", ["gaps", "repeats"])
def test_proportional_hazards_are_seldom_rejected_when_they_hold(design):
    p = []
    for rng in map(np.random.default_rng, range(20)):
        a, b = rng.normal(size=(2, 150))
        time = rng.exponential(np.exp(-0.6 * a))
        table = pd.DataFrame({"a": a, "b": b, "os_years": time.clip(max=2), "event": time < 2})
        if design == "gaps":
            table, more = table.assign(a=table.a.mask(rng.random(150) < 0.2)), {"imputations": 3}
        else:  # Each patient four times over would quadruple a χ² that ignored it.
            table = pd.concat([table.assign(id=table.index)] * 4)
            more = {"patient": "id", "clustered": True}
        fitted = labshift.fit(table, **TIMED | {"horizon": 1}, model="cox", markers="a,b", **more)
        p.append(fitted.proportional_hazards.p.iloc[-1])
    assert np.mean(np.array(p) < 0.05) <= 0.2 and 0.3 < np.mean(p) < 0.8


def test_the_leading_figure_shows_the_tables_ratios():
    fitted = labshift.fit(TABLE, **COX)
    drawn = {text.get_text() for text in fitted.plot("effects").axes[0].texts}
    assert drawn == set(fitted.document.headline.frame["Multivariable"]) - {"1 (reference)"}


def test_a_files_own_order_of_categories_gives_the_reference(tmp_path):
    ordered = TABLE.assign(stage=pd.Categorical(TABLE.stage, ["III", "I", "II"]))
    ordered.to_parquet(path := tmp_path / "rows.parquet")
    for table, reference, order in (path, None, "III I II"), (ordered, {"stage": "ii"}, "II III I"):
        found = labshift.fit(table, **COX | {"reference": reference}).ratios
        assert " ".join(found.comparison[found.term == "stage"]) == order


@pytest.mark.parametrize(
    ("reference", "cause"),
    [("stage=IV", "no stage 'IV'"), ("II", "one label for each"), ("site=P", "no marker")],
)
def test_a_reference_that_cannot_be_is_refused(reference, cause):
    with pytest.raises(InputError, match=cause):
        labshift.fit(TABLE, **COX | {"reference": reference})


def test_risk_groups_have_the_risks_of_survfit():
    groups = labshift.validate(TABLE, **TIMED, score="score", risk_groups="-0.5,1").risk_groups
    assert_allclose(groups[["n", "observed", "lower", "upper"]], R["groups"], atol=1e-6)


def test_risk_groups_of_a_yes_or_no_count_their_cases_and_hide_a_few():
    risk = (TABLE.score.rank(method="first") / (len(TABLE) + 1)).round(6)
    table, cuts = TABLE.assign(risk=risk), [0.3, 0.99]
    groups = labshift.validate(table, **QUIET, risk="risk", risk_groups=cuts).risk_groups
    seen = table.event.groupby(pd.cut(risk, [0, *cuts, 1]), observed=True)
    assert_allclose(groups.n, seen.size())
    assert_allclose(groups.observed, [*seen.mean()[:2], np.nan])
    with pytest.raises(InputError, match="between 0 and 1"):
        labshift.validate(table, **QUIET, risk="risk", risk_groups="10,30")


def test_each_horizon_has_the_results_of_a_run_of_its_own():
    options = TIMED | MARKERS | {"models": "cox", "folds": 3}
    both = labshift.validate(TABLE, **options | {"horizon": "6,3"})
    alone = labshift.validate(TABLE, **options | {"horizon": 3})
    assert_allclose(both.horizons.query("horizon == 3").estimate, alone.summary.estimate)
    assert_allclose(both.horizons.query("horizon == 6").estimate, both.summary.estimate)
    model = labshift.fit(TABLE, **COX | {"horizon": [6, 3]})
    risks = model.predict(TABLE, horizon="6,3")
    assert_allclose(risks.risk_3, model.predict(TABLE, horizon=3).risk)
    assert_allclose(risks.risk, model.predict(TABLE).risk)
    assert model.horizons.risk[1] < model.horizons.risk[0]
    with pytest.raises(InputError, match="one horizon"):
        labshift.validate(TABLE, **TIMED | {"horizon": "6,3"}, risk="score")


def test_a_split_by_a_condition_is_that_of_two_tables():
    days = pd.date_range("2010-01-01", periods=len(TABLE), freq="W")
    table, late = TABLE.assign(seen=days.strftime("%Y-%m-%d")), days >= "2013-01-01"
    table.loc[:2, "seen"] = None
    options = TIMED | MARKERS | {"models": "cox", "folds": 3}
    split = labshift.validate(table, **options, external_where="seen >= 2013-01-01")
    apart = labshift.validate(table[~late][3:], **options, external=table[late])
    assert_allclose(split.summary.estimate, apart.summary.estimate)
    flow = f"Of {len(table)} samples, {late.sum()} formed the external data, and we left out 3 with"
    assert flow in split.document.appendix[1].blocks[0]


def test_later_patients_of_the_training_sites_are_not_taken_for_a_new_site():
    table = TABLE.assign(year=np.resize([2010, 2011, 2012, 2015, 2016], len(TABLE)))
    options = QUIET | {"markers": "a,b", "site": "site", "models": "logistic", "folds": 3}
    split = labshift.validate(table, **options, external_where="year >= 2015")
    assert "sites that also trained" in split.verdict
    assert not re.search("unseen|next site|at a new site,", split.verdict)
    assert split.document.subtitle.endswith(f"at {table.site.nunique()} sites")
    page = repr(split.document.sections)
    assert "'Between sites' is the 95% prediction interval" in page
    assert not re.search("(?i)unseen|next site|never saw it", page)


def test_the_column_of_a_split_is_a_marker_only_if_it_is_named():
    table = TABLE.assign(year=np.resize([2010, 2011, 2012, 2015, 2016], len(TABLE)))
    table = table[[QUIET["outcome"], "site", "a", "b", "year"]]
    options = QUIET | {"site": "site", "models": "logistic", "folds": 3}
    split = partial(labshift.validate, table, **options, external_where="year >= 2015")
    plain, without, kept = split(), split(exclude="year"), split(markers="a,b,year")
    assert_allclose(plain.predictions.risk, without.predictions.risk)
    assert not np.allclose(plain.predictions.risk, kept.predictions.risk)


def test_the_added_value_in_a_linear_model_is_by_the_f_test():
    table = TABLE[:40]
    options = {"outcome": "os_years", "continuous": True, "model": "linear", "quiet": True}
    test = labshift.fit(table, **options, markers="a,b,yes", clinical="yes").added_value.iloc[0]
    design = np.column_stack([np.ones(40), table.yes, table.a, table.b]).astype(float)
    small, large = (np.linalg.lstsq(design[:, :k], table.os_years)[1][0] for k in (2, 4))
    f = (small - large) / 2 / (large / 36)
    assert_allclose([test.statistic, test.p], [f, scipy.stats.f.sf(f, 2, 36)], rtol=1e-5)


@pytest.mark.parametrize("command", ["validate", "fit"])
def test_the_manuscript_is_short_and_speaks_of_no_program(command, tmp_path):
    model = {"models" if command == "validate" else "model": "cox"}
    table = TABLE.assign(grade=np.resize([1, 2, 3], len(TABLE)))[::-1]
    options = TIMED | model | {"site": "site", "markers": "a,b,grade", "export": "docx"}
    getattr(labshift, command)(table, **options, out=tmp_path)
    paper, report = (docx.Document(tmp_path / f"{name}.docx") for name in ("manuscript", "report"))
    text = "\n".join(paragraph.text for paragraph in paper.paragraphs)
    assert 2 <= len(paper.tables) <= 4 and 2 <= len(paper.inline_shapes) <= 4
    assert not re.search(r"--|\.csv|\.json|labshift [a-z]|verdict", text)
    assert "by 6 years" in text and "The sites were P and Q." in text and "[1] Cox DR" in text
    assert {"1", "2", "3"} <= {cell.text.strip() for cell in paper.tables[0].columns[0].cells}
    assert not any(p.text.startswith("labshift ") for p in report.paragraphs)
    for file in paper, report:
        assert file.settings.element.xpath("//*[@w:name='compatibilityMode']/@w:val") == ["15"]


def test_a_category_is_told_in_its_own_words_whatever_they_are():
    table = TABLE.assign(care=np.resize(["clinic", "seen, at home", "ward"], len(TABLE)))
    result = labshift.fit(table, **QUIET, model="logistic", markers="a,care", terms="a*care")
    told = repr(result.document.manuscript().sections)
    assert "care, seen, at home against clinic, at a " in told
