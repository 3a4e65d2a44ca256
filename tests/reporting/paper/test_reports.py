"""The top of each report, and the text for a paper at its end."""

import ast
import re
import shlex
import subprocess
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_up import labs, overall, validated

import labshift
from labshift.commands.next_step import again
from labshift.commands.validate.options import ValidateOptions
from labshift.reporting.claims import sentence
from labshift.reporting.document import Brief
from labshift.reporting.paper.references import METHODS
from labshift.reporting.render.terminal import show
from labshift.reporting.words import number, percent, percent_span

TRIPOD_AI = (
    "1 2 3a 3b 3c 4 5a 5b 6a 6b 6c 7 8a 8b 8c 9a 9b 9c 10 11 12a 12b 12c 12d 12e 12f 12g 13 14 15 "
    "16 17 18a 18b 18c 18d 18e 18f 19 20a 20b 20c 21 22 23a 23b 24 25 26 27a 27b 27c"
)
CLUSTER = (
    "1 2 3a 3b 4a 4b 5 6a 6b 7a 7b 7c 7d 8a 8b 8c 8d 8e 8f 8g 9 10a 10b 10c 11 12a 12b 13a 13b 14 "
    "15 16a 16b 16c 17 18 19"
)
COMMON = {"outcome": "y", "site": "lab", "jobs": 1, "quiet": True}


def text(result, title):
    (part,) = (part for part in result.document.appendix if part.title == title)
    return "\n".join(block for block in part.blocks if isinstance(block, str))


def items(result):
    return result.document.shown_tables["checklist"].frame


@pytest.fixture(scope="module")
def numbered():
    return validated(labs(size=60).replace({"lab": {"lab1": "1", "lab2": "2", "lab3": "3"}}))


@pytest.fixture(scope="module")
def timed():
    table, rng = labs(size=60), np.random.default_rng(1)
    table = table.assign(t=rng.exponential(np.exp(-table["x1"] / 2)), y=rng.random(180) < 0.8)
    return labshift.fit(table, time="t", horizon=0.5, model="cox", **COMMON)


@pytest.mark.parametrize(
    ("share", "shown"),
    [
        (0.995, "99.5%"),
        (0.9996, ">99.9%"),
        (1, "100%"),
        (0.004, "0.4%"),
        (1e-5, "<0.1%"),
        (0, "0%"),
    ],
)
def test_only_all_is_a_hundred_per_cent(share, shown):
    assert percent(share) == shown
    assert percent_span(0.5, share) == f"50 to {shown[:-1]}"


def test_an_auc_short_of_one_says_so():
    assert [number(0.996), number(0.994), number(1.0)] == ["0.996", "0.99", "1.00"]


@given(st.text(st.characters(min_codepoint=32, max_codepoint=126), min_size=1))
def test_a_shell_reads_the_command_as_it_was_meant(name):
    words = again("fit", f"folder/{name.replace('/', '')}.csv", ValidateOptions(outcome=name))
    script = f"printf '%s\\n' {Brief('', words=words).command()}"
    read = subprocess.run(["sh", "-c", script], capture_output=True, text=True, check=True)
    _, _, file, *option = read.stdout.splitlines()
    assert Path(file).name == f"{name.replace('/', '')}.csv" and not file.startswith("-")
    assert option == ([f"--outcome={name}"] if name.startswith("-") else ["--outcome", name])


def test_each_next_step_runs_as_printed_and_no_report_names_a_folder(cli):
    Path("Ann Lee").mkdir()
    labs(size=60, shift=1).rename(columns={"y": "ill $(x)"}).to_csv("Ann Lee/a b.csv", index=False)
    for name in "LOCAL_SAMPLES.csv", "NEW_PATIENTS.csv":
        labs(sites=1, size=60, seed=1).rename(columns={"y": "ill $(x)"}).to_csv(name, index=False)
    words = ["check", "Ann Lee/a b.csv", "--outcome", "ill $(x)", "--site", "lab", "--missing=-9"]
    quick = {"validate": ["--models", "logistic", "--folds", "3"]}
    ran = []
    while words:
        ran.append(words[0])
        status, printed, errors = cli(*words, *quick.get(words[0], ()), "--jobs", 1)
        assert status == 0, errors
        assert "Ann Lee" not in Path(f"labshift-{words[0]}/report.html").read_text("utf-8")
        words = shlex.split("".join(re.findall(r"^  labshift (.*)", printed, re.M)))
    assert ran == ["check", "validate", "fit", "recalibrate", "predict"]


def test_options_from_python_are_written_as_typed():
    given = {"missing": {"chol": [0, -9]}, "markers": ["a", "b"], "site_intercepts": True}
    options = ValidateOptions.of(
        given | {"threshold": "sensitivity=0.9", "folds": 3, "positive": True}
    )
    assert Brief("", words=again("fit", labs(), options)).command() == (
        "labshift fit DATA.csv --positive True --markers a,b --missing chol=0,chol=-9 "
        "--site-intercepts --threshold 'sensitivity>=0.9'"
    )


@pytest.mark.parametrize(
    ("made", "opening"),
    [
        ({"size": 100, "effect": 2}, "Probably:"),
        ({"effect": 0, "seed": 1}, "Not shown:"),
        ({"sites": 1, "size": 80}, "Not known:"),
        ({"size": 100, "effect": 2, "shift": 3}, "Not at every site:"),
    ],
)
def test_the_answer_follows_the_evidence(made, opening):
    assert validated(labs(**made)).document.brief.answer.startswith(opening)


def test_the_page_has_plain_names_and_draws_the_top_figure_once(numbered, tmp_path):
    page = (numbered.save(tmp_path) / "report.html").read_text("utf-8")
    assert page.count("<figure>") == len(numbered.figures)
    assert page.index(numbered.document.brief.advice[:20]) < page.index("<svg")
    assert page.index("<svg") < page.index("In more detail")
    assert "internal_within" not in page and "internal_within" in set(numbered.summary["scheme"])
    assert "<td>site 2</td>" in page and set(numbered.sites["site"]) == {"1", "2", "3"}


def test_the_text_names_the_data_and_gives_the_tables_numbers(numbered):
    assert "180 samples at 3 sites. The sites were site 1," in text(numbered, "Methods")
    assert "outcome was 'y'" in text(numbered, "Methods")
    assert "predictors were x1, x2 and x3" in text(numbered, "Methods")
    results, area = text(numbered, "Results").replace("−", "-"), overall(numbered, "auc")
    assert f"AUC of {area.estimate:.2f} (95% CI {area.lower:.2f} to {area.upper:.2f})" in results
    assert f"new site was {area.pi_lower:.2f} to {area.pi_upper:.2f}" in results
    for words, metric, form in [
        ("events", "oe_ratio", ".2f"),
        ("intercept", "calibration_intercept", "z.2f"),
        ("slope", "calibration_slope", ".2f"),
        ("Brier score", "brier", ".3f"),
    ]:
        row = overall(numbered, metric)
        assert f"{words} was {row.estimate:{form}} ({row.lower:{form}} to" in results
    for metric in "sensitivity", "specificity":
        assert f"{metric} was {overall(numbered, metric).estimate:.0%} (" in results


def test_the_methods_tell_only_of_steps_that_had_something_to_do(numbered):
    table = labs(size=40).assign(sex=np.resize(["f", "m", "m"], 120))
    table.loc[:5, "x1"] = np.nan
    result = labshift.fit(table, model="logistic", **COMMON)
    for words in "coded as indicators", "chained equations":
        assert words in text(result, "Methods") and words not in text(numbered, "Methods")
    assert "wide table" not in text(result, "Methods")
    assert "1.2% were missing, in 6 samples (5%)" in text(result, "Results")


def test_the_screen_says_each_thing_once_and_the_verdict_keeps_all(capsys):
    result = validated(labs(size=100, effect=2, shift=3))
    show(result.document)
    screen = " ".join(capsys.readouterr().out.split())
    failed = next(claim for claim in result.claims if claim.code == "miscalibrated")
    assert screen.count(sentence(failed["fault"])) == 1
    assert screen.count("(95% CI 0.") == 1 and "next site could see" in screen
    assert "as the threshold, it found" not in screen
    assert "as the threshold, it found" in " ".join(result.document.details)
    assert sentence(failed) in result.verdict


def test_a_trial_s_text_names_the_arms():
    table = labs(size=40).assign(arm=np.resize(["drug", "drug", "none", "none"], 120))
    table.loc[table["lab"] == "lab3", "arm"] = "none"
    options = {"treatment": "arm", "treated": "drug", "models": "none", "bootstrap": 20}
    result = labshift.benefit(table, markers="x1", **options, **COMMON)
    assert "'drug' (40 samples) and the untreated arm 'none' (40" in text(result, "Methods")
    assert [row[1] for row in result.document.shown_tables["flow"].rows[:3]] == ["120", "−40", "80"]
    assert "Janes" in text(result, "References")


def test_only_what_was_used_is_cited_and_in_order(numbered, timed):
    for result, used, unused in (numbered, "DeLong", "Cox|REMARK"), (timed, "Cox DR", "DeLong"):
        listed = text(result, "References")
        cited = re.findall(
            r"\[\d+\]", text(result, "Methods") + text(result, "Reporting checklist")
        )
        assert cited == re.findall(r"^\[\d+\]", listed, re.M)
        assert used in listed and not re.search(f"{unused}|lasso", listed)


def test_the_words_that_call_for_each_reference_are_still_written():
    sources = Path(labshift.__file__).parent.rglob("*.py")
    trees = (ast.parse(s.read_text("utf-8")) for s in sources if s.name != "references.py")
    nodes = (node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Constant))
    written = "\n".join(str(node.value) for node in nodes)
    assembled = "Cox regression with a lasso penalty"
    assert [words for words in METHODS if not re.search(words, written)] == [assembled]


def test_the_checklist_has_every_item_of_the_guidelines_that_apply(numbered, timed):
    def numbers(guideline):
        return set(re.findall(r"\w+", " ".join(items(timed)[guideline])))

    assert numbers("TRIPOD+AI") == set(TRIPOD_AI.split())
    assert numbers("TRIPOD-Cluster") == set(CLUSTER.split())
    assert numbers("REMARK") == set(map(str, range(1, 21)))
    assert "REMARK" not in items(numbered)
    assert "TRIPOD-Cluster" not in items(labshift.fit(labs(sites=1), model="logistic", **COMMON))


def test_the_checklist_claims_only_what_the_report_holds(numbered, timed):
    tested, fitted = (
        items(result).set_index("TRIPOD+AI")["Where it is here"] for result in (numbered, timed)
    )
    assert list(tested[["20b", "22", "23a", "17"]]) == ["Data", "–", "The top", "–"]
    assert list(fitted[["20b", "22", "23a", "23b"]]) == ["Data", "The model", "–", "–"]


def test_a_lone_external_site_keeps_its_name_and_no_site_is_made_up():
    table = labs(size=60)
    first, last = table[:120], table[120:]
    options = COMMON | {"models": "logistic", "folds": 3, "markers": "x1,x2"}
    named = labshift.validate(first, external=last, **options)
    assert "The sites were lab1, lab2 and lab3." in text(named, "Methods")
    unnamed = labshift.validate(first, external=last, **options | {"site": None})
    assert "The sites were" not in text(unnamed, "Methods")


@pytest.mark.parametrize(("threshold", "kept"), [(0.3, True), ("sensitivity>=0.9", False)])
def test_the_plan_after_a_forecast_keeps_a_threshold_that_it_can_take(threshold, kept):
    result = labshift.forecast(labs(size=30), models="logistic", threshold=threshold, **COMMON)
    command = result.document.brief.command()
    assert command.startswith("labshift plan") and ("--threshold" in command) == kept
