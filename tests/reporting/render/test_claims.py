"""How claims are worded, and that users' text is never read as a template."""

import tomllib
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_up import labs

import labshift
from labshift.core.claim import Claim, plain, sites_named, with_clauses
from labshift.reporting.claims import _JINJA, sentence

ROW = pd.Series({"metric": "sensitivity", "estimate": 0.8, "lower": 0.714, "upper": 0.9})
CLAUSE = Claim("validate.site", site="{{north}}")


@pytest.mark.parametrize(
    ("template", "fact", "expected"),
    [
        ("{{ x|number(3) }}", -0.12345, "−0.123"),
        ("{{ x|counted('other site') }}", 1200, "1,200 other sites"),
        ("{{ x|estimate }}, {{ x|span }}", ROW, "80% (71 to 90), 0.71 to 0.90"),
        ("{{ x|ci }}", ROW, "0.80 (95% CI 0.71 to 0.90)"),
        ("{{ x|g }}", 0.5, "0.5"),
        ("a{{ x }}", None, "a"),
        ("{{ x }}", ["a", "b", CLAUSE], "a, b and site '{{north}}'"),
        ("{{ x|joined('; ') }}", [CLAUSE, "b"], "site '{{north}}'; b"),
        ("{{ x|listed(1) }}", [CLAUSE, "b", "c"], "site '{{north}}' and 2 more"),
    ],
)
def test_filters(template, fact, expected):
    assert _JINJA.from_string(template).render(Claim("topic.code", x=fact).facts) == expected


def test_every_sentence_is_a_valid_template():
    files = list(Path(labshift.__file__).parent.rglob("sentences/*.toml"))
    assert files
    for file in files:
        family = f"{file.parents[1].name}/" if file.parents[2].name == "outcomes" else ""
        for name in tomllib.loads(file.read_text("utf-8")):
            _JINJA.get_template(f"{family}{file.stem}.{name}")


def test_clauses_follow_their_claim():
    part = Claim("topic.part.variant", clause=CLAUSE)
    claims = [Claim("topic.first", parts=[part]), Claim("topic.second")]
    assert [claim.code for claim in with_clauses(claims)] == ["first", "part", "site", "second"]
    assert sites_named(claims) == ["{{north}}"]


@given(st.text("{}%#[]:!.0a "))
def test_a_plain_sentence_is_unchanged(text):
    assert [sentence(claim) for claim in plain([text])] == [text]


@pytest.mark.parametrize("command", ["validate", "forecast", "plan", "benefit"])
def test_users_names_are_in_no_template(command):
    table = labs(sites=4, size=60, shift=1.5).rename(columns="{{@{}".format)
    table["{@y"] = table["{@y"].map(["{@no", "{@yes"].__getitem__)
    table["{@lab"] = "{@" + table["{@lab"]
    models = {"{@a": "logistic", "{@b": "ridge"}
    options = {
        "validate": {"models": models, "folds": 3},
        "forecast": {"models": models, "skip_remedies": True, "target": "auc>=0.6"},
        "plan": {"model": "logistic", "labs": [3], "patients": [40], "replications": 10},
        "benefit": {"treatment": "{@arm", "treated": "{@new", "bootstrap": 20},
    }[command]
    if command == "benefit":
        table["{@arm"] = ["{@new", "{@new", "{@old", "{@old"] * 60
    shared = {"outcome": "{@y", "positive": "{@yes", "site": "{@lab", "jobs": 1, "quiet": True}
    result = getattr(labshift, command)(table, **shared, **options)
    assert "{@yes" in result.verdict
    assert not any("@" in claim.key for claim in result.claims)
