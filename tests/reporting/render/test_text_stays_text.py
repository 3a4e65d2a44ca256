import csv
from io import StringIO

import pandas as pd
import pytest

from labshift import InputError, Result
from labshift.core.claim import plain
from labshift.core.finding import Finding
from labshift.reporting.document import Document, Figure, Section, ShownTable
from labshift.reporting.figures.style import model_colours, panels
from labshift.reporting.render import terminal
from labshift.reporting.words import number, with_interval

NAMES = ["<script>alert(1)</script>", "=1+1", "$x_1$", "[bold]a|b\x1b[2J", "-5"]
RECORD = {"identity": "x", "seed": 1, "versions": {"labshift": "0"}}


def draw():
    figure, (axes,) = panels()
    axes.set_yticks(range(3), NAMES[:3])
    return figure


@pytest.fixture(scope="module")
def result():
    frame = pd.DataFrame({"@site": NAMES, "value": [-1.5, 2, 3, 4, 5]})
    document = Document(
        NAMES[0],
        NAMES[0],
        plain(NAMES),
        ShownTable("sites", NAMES[0], frame),
        [Section(NAMES[0], [NAMES[0], Figure("names", NAMES[0], draw)])],
        [Finding("odd", NAMES[0])],
        tables={"sites": frame},
    )
    return Result(document, RECORD)


@pytest.fixture(scope="module")
def folder(result, tmp_path_factory):
    return result.save(tmp_path_factory.mktemp("out"), export="svg,pdf,png,md,tex")


def test_in_the_page_the_notebook_and_the_figure(result, folder):
    for page in ((folder / "report.html").read_text(), result._repr_html_()):
        assert "<script" not in page
        assert "\x1b" not in page
        assert ">$x_1$</text>" in page


def test_in_a_spreadsheet(folder):
    rows = list(csv.reader(StringIO((folder / "sites.csv").read_text())))
    assert rows[0][0] == "'@site"
    assert [row[0] for row in rows[1:]] == [NAMES[0], "'=1+1", *NAMES[2:]]
    assert rows[1][1] == "-1.5"


def test_in_markdown_and_latex(folder):
    assert r"| \$x\_1\$ | 3.0 |" in (folder / "tables/sites.md").read_text()
    assert r"a\|b" in (folder / "tables/sites.md").read_text()
    assert r"\$x\_1\$ & 3.0 \\" in (folder / "tables/sites.tex").read_text()


def test_in_the_terminal(result, capsys):
    terminal.show(result.document)
    printed = capsys.readouterr().out
    assert "[bold]a|b" in printed
    assert "\x1b[2J" not in printed


@pytest.mark.parametrize(
    ("kind", "start"), [("pdf", b"%PDF"), ("png", b"\x89PNG"), ("svg", b"<?xml")]
)
def test_figures_export(folder, kind, start):
    assert (folder / f"figures/names.{kind}").read_bytes().startswith(start)


def test_a_result_offers_its_tables_and_figures(result):
    assert result.sites is result.tables["sites"]
    assert result.plot().axes[0].get_yticklabels()[2].get_parse_math() is False
    assert result.plot()._repr_png_().startswith(b"\x89PNG")
    with pytest.raises(InputError, match="Did you mean 'names'"):
        result.plot("name")


def test_a_model_keeps_its_colour_and_no_two_share_one():
    many = model_colours(["mine", "logistic", "lasso", "other"])
    assert many["lasso"] == model_colours(["lasso"])["lasso"]
    assert len(set(many.values())) == 4


def test_numbers_read_plainly():
    assert [number(-0.001), number(-0.5), number(float("nan"))] == ["0.00", "−0.50", "–"]
    assert with_interval(0.8, 0.715, 0.9) == "0.80 (0.71 to 0.90)"
