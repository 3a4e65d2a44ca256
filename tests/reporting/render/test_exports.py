"""Word, LaTeX and printed figures, with names that try to be markup."""

import json
import shutil
import subprocess

import docx
import numpy as np
import pandas as pd
import pytest
from made_up import labs

import labshift
from labshift import Result
from labshift.reporting.document import Document, Figure, Section, ShownTable
from labshift.reporting.figures.forest import Panel, Series, forest
from labshift.reporting.render.export import write_csv
from labshift.reporting.render.latex import latex

NAMES = [r"\input{x}%", "</w:t><w:br/>&amp;", "[1]*$_^~#", "{ DATE }", "Łódź β-2 北京"]
RECORD = {"identity": "x", "seed": 1, "versions": {"labshift": "0"}}


def needs(*programs):
    missing = not all(map(shutil.which, programs))
    return pytest.mark.skipif(missing, reason=f"needs {' and '.join(programs)}")


def run(*words, folder):
    return subprocess.run(words, cwd=folder, check=True, capture_output=True, text=True).stdout


@pytest.fixture(scope="module")
def result():
    table = labs(sites=4)
    sites = dict(zip(table["lab"].unique(), NAMES, strict=False))
    table = table.replace({"lab": sites}).rename(columns={"x1": NAMES[0]})
    return labshift.validate(table, outcome="y", site="lab", models="lasso", quiet=True)


@pytest.fixture(scope="module")
def folder(result, tmp_path_factory):
    return result.save(tmp_path_factory.mktemp("paper"), export="docx,tex")


def test_the_word_file_has_every_figure_and_table_with_names_as_text(result, folder):
    file = docx.Document(folder / "report.docx")
    assert len(file.inline_shapes) == len(result.figures)
    cells = {cell.text for table in file.tables for row in table.rows for cell in row.cells}
    shown = result.document.shown_tables.values()
    assert {cell for table in shown for row in table.rows for cell in row} <= cells
    assert set(NAMES[:4]) <= cells
    assert not file.element.xpath("//w:br | //w:fldSimple | //w:instrText")


@needs("soffice", "pdftotext")
def test_libreoffice_opens_the_word_file(folder, tmp_path):
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    run("soffice", profile, "--convert-to", "pdf", folder / "report.docx", folder=tmp_path)
    assert NAMES[0] in run("pdftotext", "report.pdf", "-", folder=tmp_path)


@needs("pdflatex", "pdftotext")
def test_the_latex_tables_compile_and_can_be_referred_to(folder, tmp_path):
    tables = [path.read_text("utf-8") for path in (folder / "tables").glob("*.tex")]
    assert "U+" not in "".join(tables)
    frame = pd.DataFrame(dict.fromkeys(NAMES, NAMES * 20))
    tables.append(latex(ShownTable("odd", " ".join(NAMES), frame, note=" ".join(NAMES))))
    start = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    text = "\\clearpage\n".join([start, *tables, r"See \ref{tab:odd}.\end{document}"])
    (tmp_path / "paper.tex").write_text(text, "utf-8")
    for _ in range(2):
        log = run("pdflatex", "-halt-on-error", "-no-shell-escape", "paper", folder=tmp_path)
    assert "Float too large" not in log
    printed = run("pdftotext", "paper.pdf", "-", folder=tmp_path)
    for text in (*NAMES[:2], "[U+5317]", f"See {len(tables)}."):
        assert text in printed


def test_a_letter_with_no_font_is_reported_unless_the_reader_draws_it(tmp_path):
    def draw():
        return forest(["site \U0010fffd\U00016fe1"], [Panel("AUC", [Series([0.7], [0.6], [0.8])])])

    document = Document("", "", [], sections=[Section("", [Figure("forest", "", draw)])])
    result = Result(document, RECORD)
    with pytest.warns(UserWarning, match="No font"):
        folder = result.save(tmp_path, export="png")
    findings = json.loads((folder / "run.json").read_text("utf-8"))["findings"]
    assert [finding["code"] for finding in findings] == ["no_font"]
    result.save(tmp_path, export="svg")
    assert result.findings == ()


def test_report_exports_the_word_file_again(tmp_path):
    study = labshift.Study({"mu": [1]}, ["logistic"])
    labshift.simulate(study, replications=3, out=tmp_path, export="docx", quiet=True)
    labshift.report(tmp_path)
    assert (tmp_path / "report.docx").exists()


@pytest.mark.parametrize("text", ["plain", 'a, "b"\nc', "é 日本"])
def test_a_table_reads_back_as_it_was_written(tmp_path, text):
    table = pd.DataFrame(
        {
            "name, given": [text, None, "x"],
            "number": [0.1 + 0.2, np.nan, -1e-300],
            "limit": [np.inf, -np.inf, 2.0],
            "count": pd.array([1, None, 2**40], "Int64"),
            "flag": [True, False, True],
        }
    )
    write_csv(table, tmp_path / "table.csv")
    read = pd.read_csv(tmp_path / "table.csv", dtype={"count": "Int64"})
    pd.testing.assert_frame_equal(
        read.fillna({"name, given": ""}), table.fillna({"name, given": ""}), rtol=1e-15, atol=0
    )
