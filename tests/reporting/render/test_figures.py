from xml.etree import ElementTree

import numpy as np
import pytest
from made_up import labs
from scipy.special import expit

import labshift
from labshift.intake.cells.labels import in_natural_order
from labshift.reporting.figures.sheet import Sheet
from labshift.reporting.render.export import svgs


@pytest.fixture(scope="module")
def table():
    """The last and smallest of 45 sites has far too few cases for its risks."""
    table = labs(sites=45, size=60).iloc[:-10]
    last = table["lab"] == table["lab"].iloc[-1]
    return table.assign(p=expit(table["x1"] - 0.6 + 4 * last), lab=table["lab"].mask(last, "odd"))


@pytest.fixture(scope="module")
def result(table):
    return labshift.validate(table, outcome="y", site="lab", risk="p", quiet=True)


def texts(svg):
    return [text.text.strip("\u200b") for text in ElementTree.fromstring(svg).findall(".//{*}text")]


def drawn(result, name):
    return svgs([result.document.figures[name]])[0].text


@pytest.mark.parametrize("name", ["forest", "roc", "calibration", "net_benefit"])
def test_a_small_site_that_the_verdict_names_is_labelled(result, name):
    assert "odd" in {claim.facts.get("site") for claim in result.claims}
    assert any(text.startswith("odd") for text in texts(drawn(result, name)))


def test_two_sites_get_the_row_for_the_next_site_that_the_caption_names():
    result = labshift.validate(labs(sites=2), outcome="y", site="lab", score="x1", quiet=True)
    assert "Next site" in result.document.figures["forest"].caption
    assert "Next site" in texts(drawn(result, "forest"))


def test_a_forest_has_its_numbers(result):
    row = result.sites.query("site == 'odd' and metric == 'auc'").iloc[0]
    assert f"{row.estimate:.2f} ({row.lower:.2f} to {row.upper:.2f})" in texts(
        drawn(result, "forest")
    )


def test_both_curves_tables_have_limits(result):
    for table, value in (result.calibration, "observed"), (result.decision_curves, "net_benefit"):
        assert np.all((table["lower"] < table[value]) & (table[value] < table["upper"]))


def test_nothing_is_drawn_until_it_is_asked_for_and_then_once(monkeypatch, tmp_path):
    sheets, arrange = [], Sheet.arrange
    monkeypatch.setattr(Sheet, "arrange", lambda sheet: sheets.append(arrange(sheet)))
    result = labshift.validate(labs(), outcome="y", site="lab", score="x1", quiet=True)
    assert not sheets
    result.save(tmp_path, export="svg")
    assert len(sheets) == len(result.figures) > 0


def test_the_map_of_missing_values_names_its_markers():
    table = labs()
    table.loc[:9, "x1"] = np.nan
    result = labshift.check(table, outcome="y", site="lab", quiet=True)
    assert "x1" in texts(drawn(result, "missing"))


@pytest.mark.parametrize(
    "order",
    [
        ["Low", "Medium", "High"],
        ["<50", "50-59", "60-100", ">100"],
        ["Stage II", "Stage IIIa", "Stage IV", "Stage IX"],
        ["never", "former", "current"],
        ["batch 2", "batch 10", "high"],
    ],
)
def test_categories_take_their_natural_order(order):
    assert in_natural_order(reversed(order)) == order
