"""The shape of the source, and what editors and type checkers see of it."""

import ast
import doctest
import graphlib
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import branch_counts
import grimp
import keyword_types
import pytest

import labshift

SOURCE = Path(labshift.__file__).parent


def test_no_modules_import_each_other_even_for_types():
    graph = grimp.build_graph("labshift", cache_dir=None)
    modules = graph.modules - {"labshift"}  # It names the commands, whose modules lie within it.
    imports = {name: graph.find_modules_directly_imported_by(name) & modules for name in modules}
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) == len(modules) > 100


def test_no_folder_has_over_twenty_files():
    folders = (path for path in SOURCE.rglob("") if path.name != "__pycache__")
    sizes = {path: sum(each.is_file() for each in path.iterdir()) for path in folders}
    assert {path.name: size for path, size in sizes.items() if size > 20} == {}


def test_each_sentence_that_the_code_names_is_written():
    written = set()
    for file in SOURCE.rglob("sentences/*.toml"):
        family = f"{file.parents[1].name}/" if "outcomes" in file.parts else ""
        written |= {f"{family}{file.stem}.{key}" for key in tomllib.loads(file.read_text("utf-8"))}
    calls = (
        node
        for file in SOURCE.rglob("*.py")
        for node in ast.walk(ast.parse(file.read_text("utf-8")))
        if isinstance(node, ast.Call) and getattr(node.func, "id", "") in ("Claim", "say")
    )
    named = {call.args[0].value for call in calls if isinstance(call.args[0], ast.Constant)}
    assert len(named) > 100
    assert named <= written


@pytest.mark.parametrize(
    ("count", "line"),
    [
        ("outcome", "x = 1 if isinstance(outcome, TimeToEvent) else 2"),
        ("outcome", "x = view.timed"),
        ("outcome", "x = options.horizon is None"),
        ("outcome", "x = cohort.family == 'binary'"),
        ("predictor", "x = isinstance(model, Formula | SavedModel)"),
        ("predictor", "x = about.kind == 'saved'"),
        ("text times a Boolean", "x = ' and more' * many"),
    ],
)
def test_the_branches_are_counted(count, line, tmp_path):
    (tmp_path / "module.py").write_text(f"y = 1  # timed\n{line}\n")
    found = branch_counts.lines_that_ask(tmp_path)
    assert {name: len(lines) for name, lines in found.items() if lines} == {count: 1}


def test_the_keywords_types_are_up_to_date_and_none_is_any():
    written = keyword_types.FILE.read_text("utf-8")
    assert written == keyword_types.text(), "Run scripts/keyword_types.py"
    assert not re.search(r"\b(Any|object)\b", written)


def test_a_type_checker_knows_the_functions_and_their_keywords(tmp_path):
    lines = [
        "import labshift",
        "from labshift.models import Lasso",
        "labshift.validate('d.csv', models=['ridge', Lasso()], prevalence='5%').verdict",
        "labshift.validate('d.csv', outcom='y')",
        "labshift.valdiate('d.csv')",
        "labshift.fit('d.csv', outcome='y', seed='one')",
        "labshift.simulate('lindblad2017').verdict + 1",
    ]
    (tmp_path / "use.py").write_text("\n".join(lines))
    words = [sys.executable, "-m", "mypy", "--follow-imports=silent", "use.py"]
    found = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True).stdout
    assert set(re.findall(r"^use.py:(\d+): error", found, re.M)) == {"4", "5", "6", "7"}


@pytest.mark.parametrize("name", ["check", "validate", "forecast", "fit", "predict", "recalibrate"])
def test_a_docstrings_example_runs(name):
    example = doctest.DocTestParser().get_doctest(
        getattr(labshift, name).__doc__, {}, name, None, 0
    )
    failed, tried = doctest.DocTestRunner().run(example)
    assert tried and not failed
