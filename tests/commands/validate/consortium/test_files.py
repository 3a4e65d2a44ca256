"""Summaries as files: what is refused at the site, and what is refused at the centre."""

import copy
import json
from hashlib import sha256
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import labshift
from labshift import InputError

STORED = Path(__file__).parents[3] / "stored" / "site_summary1"
USUAL = {"outcome": "ill", "risk": "p", "name": "a", "quiet": True}
TIMED = {"outcome": "status", "time": "years", "positive": 1, "competing": 2}


def test_from_the_command_line(make, formula, cli):
    for name, rows in make([40, 60]).groupby("lab"):
        rows.to_csv(f"{name}.csv", index=False)
        words = ["--outcome", "ill", "--models", formula, "--out", f"sent/{name}"]
        assert cli("summarise", f"{name}.csv", *words)[0] == 0
    assert "two-by-two table is exempt" in Path("sent/lab 0/report.html").read_text("utf-8")
    status, _, errors = cli("pool", "sent/lab 0", "sent/lab 1/site-summary.json", "--out", "all")
    assert status == 0, errors
    assert list(pd.read_csv("all/sites.csv")["site"].unique()) == ["lab 0", "lab 1"]
    assert len(labshift.pool("sent", quiet=True).cohorts) == 2
    assert cli("pool")[0] == cli("pool", "lab 0.csv")[0] == 2


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"outcome": "four"}, "has 4 cases"),
        ({"outcome": "eight", "patient": "pair"}, "has 4 cases"),
        ({"site": "lab"}, "of one site"),
        ({"models": "lasso"}, "would have to be trained"),
        ({"risk": None}, "Say what to test"),
        ({"name": None}, "Give the site a name"),
        ({"threshold": "sensitivity>=0.9"}, "threshold of its own"),
    ],
)
def test_refusals_at_the_site(make, change, cause):
    table = make([30, 30]).eval("four = index < 4").eval("eight = index < 8")
    with pytest.raises(InputError, match=cause):
        labshift.summarise(table.assign(pair=table.index // 2), **USUAL | change)


def test_a_site_need_not_have_seen_the_competing_event(make):
    table = make([60]).replace({"status": {2: 0}})
    assert (
        labshift.summarise(table, **USUAL | TIMED, horizon=1).site_summary.follow_up.competing == 0
    )


def test_the_site_is_warned_where_its_estimates_say_much_of_few(make):
    tables = {"few_rows": make([24]), "few_values": make([60]).round({"p": 1}), None: make([60])}
    for code, table in tables.items():
        found = labshift.summarise(table, **USUAL).findings
        assert {one.code for one in found if one.urgent} == {code} - {None}


@pytest.mark.parametrize(
    ("first", "second", "cause"),
    [
        ({}, {"name": " A"}, "is there twice"),
        ({}, {"risk": "q"}, "different models"),
        ({"risk": "p,q"}, {"risk": "q,p"}, "different models"),
        ({}, {"threshold": 0.3}, "different thresholds"),
        (TIMED | {"horizon": 1}, TIMED | {"horizon": 1.5}, "different horizons"),
        ({}, TIMED | {"horizon": 1}, "different horizons"),
        ({}, {"prevalence": 0.1}, "different prevalences"),
        ({}, {"by": "sex"}, "different subgroups"),
        ({}, {"positive": 0}, "different outcomes"),
    ],
)
def test_summaries_that_do_not_belong_together(make, first, second, cause):
    one = labshift.summarise(make([60], 1), **USUAL | first)
    other = labshift.summarise(make([60], 2), **USUAL | {"name": "b"} | second)
    with pytest.raises(InputError, match=cause):
        labshift.pool(one, other, quiet=True)


def test_one_site_under_two_names_and_a_changed_coefficient_are_noticed(make, formula, tmp_path):
    table, options = make([60]), USUAL | {"risk": None, "models": formula}
    one = labshift.summarise(table, **options)
    again = labshift.summarise(table[::-1], **options | {"name": "b"})
    with pytest.raises(InputError, match="same site twice"):
        labshift.pool(one, again)
    (changed := tmp_path / formula.name).write_text(formula.read_text().replace("1.1", "1.2"))
    other = labshift.summarise(make([60], 2), **options | {"name": "b", "models": changed})
    with pytest.raises(InputError, match="different models"):
        labshift.pool(one, other)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: text[:-40], "not plain JSON"),
        (lambda text: "[" * 10**5, "not plain JSON"),
        (lambda text: text + " " * 11 * 2**20, "past the limit"),
        (lambda text: text.replace('"site":', '"site": "x", "site":'), "not plain JSON"),
        (lambda text: text.replace('"site": "', '"site": "x'), "checksum"),
        (lambda text: text.replace('"site": "', '"site": "\\u001b'), "damaged .site"),
        (lambda text: text.replace('"site":', '"risks": [0.3], "site":'), "damaged .risks"),
        (lambda text: text.replace('"format_version": 1', '"format_version": 3'), "Upgrade"),
        (lambda text: text.replace("site-summary", "model"), "not a site summary"),
    ],
)
def test_a_damaged_file_is_refused(damage, cause, tmp_path):
    (path := tmp_path / "a.json").write_text(damage((STORED / "binary_0.json").read_text("utf-8")))
    with pytest.raises(InputError, match=cause):
        labshift.pool(path, quiet=True)


def places(part, path=()):
    items = part.items() if isinstance(part, dict) else enumerate(part)
    for key, item in items:
        yield *path, key
        yield from places(item, (*path, key)) if isinstance(item, dict | list) else ()


FILES = {
    kind: json.loads((STORED / f"{kind}_0.json").read_text("utf-8")) for kind in ("binary", "timed")
}
PLACES = [(kind, path) for kind, file in FILES.items() for path in places(file)]
ODD = [None, 0, -1, 1e-300, 1e9, 1e300, float("nan"), True, "5", "<b>", [], {}, "delete"]


@settings(max_examples=15)
@given(st.sampled_from(PLACES), st.sampled_from(ODD))
def test_any_change_with_a_fitting_checksum_gives_a_result_or_a_message(
    tmp_path_factory, place, value
):
    kind, (*parents, key) = place
    part = file = copy.deepcopy(FILES[kind])
    for parent in parents:
        part = part[parent]
    if value == "delete":
        del part[key]
    else:
        part[key] = float(value) if type(part[key]) is float and type(value) is int else value
    content = {k: v for k, v in file.items() if k not in list(FILES[kind])[:4]}
    file["sha256"] = sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
    (path := tmp_path_factory.getbasetemp() / "changed.json").write_text(json.dumps(file))
    try:
        said = labshift.pool(path, STORED / f"{kind}_1.json", quiet=True).summary
    except InputError as error:
        assert path.name in str(error) or "different" in str(error)
    else:
        assert said.query("metric == 'auc'")["estimate"].between(0, 1).all()


def test_sites_of_one_size_whose_rounded_aucs_agree_are_not_taken_for_one(make):
    options = {"outcome": "ill", "score": "x", "site": "lab", "quiet": True}
    sites = [labshift.summarise(rows, **options) for _, rows in make([100] * 24).groupby("lab")]
    aucs = {one.site_summary.models[0].results.metrics["auc"].found[:2] for one in sites}
    assert len(aucs) < len(sites) == len(labshift.pool(sites, quiet=True).cohorts)
