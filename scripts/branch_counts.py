"""Count the lines of the source that ask which kind of outcome, or of predictor, they have.

Run: python scripts/branch_counts.py [--list] [SOURCE]

A line counts if its code, apart from imports, strings and comments, matches a pattern below. The
outcomes' own folders are left out of the first count. It fails if a count is over its limit.
"""

import argparse
import ast
import re
import sys
from collections.abc import Iterator
from pathlib import Path

SOURCE = Path(__file__).parents[1] / "src" / "labshift"
LIMITS = {"outcome": 15, "predictor": 25, "text times a Boolean": 0}

# A test is any condition, comparison, `not`, `and`, `or` or `isinstance`.
_OUTCOME_TYPES = r"TimeToEvent|Binary|TimedSample|HazardModel|CauseSpecificCox|\w*Cox\w*"
_OUTCOME_PARTS = r"time|horizon|timing|timeline|follow_up|followed|baseline|competing_risks"
_OUTCOME_FLAGS = r"(un|is_|has_|needs_)?(timed|survival|binary_outcome|censored_outcome)|needs_time"
_PREDICTOR_TYPES = r"Recipe|Scored|Trained|Formula|PortableModel|SavedModel|\w+Predictor"
_PREDICTOR_FLAGS = r"is_(formula|saved|column|trained|existing)|trained_here"
_PREDICTOR_KINDS = {"formula", "saved", "risk", "score", "trained", "column"}


def last_name(node: ast.AST) -> str:
    if isinstance(node, ast.NamedExpr):
        return last_name(node.value)
    return getattr(node, "attr", None) or getattr(node, "id", "")


def tested(node: ast.AST) -> Iterator[ast.expr]:
    """The expressions whose truth, or whose being None, this node asks for."""
    if isinstance(node, ast.If | ast.IfExp | ast.While | ast.Assert):
        yield node.test
    elif isinstance(node, ast.comprehension):
        yield from node.ifs
    elif isinstance(node, ast.BoolOp):
        yield from node.values[: -1 if isinstance(node.op, ast.Or) else None]
    elif isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
        yield node.operand
    elif isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.Is | ast.IsNot):
        yield node.left
    elif isinstance(node, ast.Call) and last_name(node.func) == "bool":
        yield from node.args


def types_asked(node: ast.AST) -> list[str]:
    asked: ast.AST | None = None
    if isinstance(node, ast.Call) and last_name(node.func) in ("isinstance", "issubclass"):
        asked = node.args[1]
    elif isinstance(node, ast.MatchClass):
        asked = node.cls
    elif isinstance(node, ast.Compare) and last_name(getattr(node.left, "func", node)) == "type":
        asked = node.comparators[0]
    return [last_name(part) for part in ast.walk(asked)] if asked else []


def flag_read(node: ast.AST) -> str:
    return last_name(node) if isinstance(getattr(node, "ctx", None), ast.Load) else ""


def asks_outcome(node: ast.AST) -> Iterator[ast.AST]:
    compared = isinstance(node, ast.Compare) and last_name(node.left) == "family"
    typed = any(re.fullmatch(_OUTCOME_TYPES, name) for name in types_asked(node))
    if compared or typed or re.fullmatch(_OUTCOME_FLAGS, flag_read(node)):
        yield node
    yield from (part for part in tested(node) if re.fullmatch(_OUTCOME_PARTS, last_name(part)))


def asks_predictor(node: ast.AST) -> Iterator[ast.AST]:
    if any(re.fullmatch(_PREDICTOR_TYPES, name) for name in types_asked(node)) or re.fullmatch(
        _PREDICTOR_FLAGS, flag_read(node)
    ):
        yield node
    elif isinstance(node, ast.Compare):
        words = {getattr(part, "value", None) for part in ast.walk(node.comparators[0])}
        among = isinstance(node.ops[0], ast.In | ast.NotIn)
        if (last_name(node.left) == "kind" and words & _PREDICTOR_KINDS) or (
            among and last_name(node.comparators[0]) == "existing"
        ):
            yield node
    for part in tested(node):
        # A fit's `trained` is None where it failed, which asks nothing of its kind.
        name = f"{last_name(getattr(part, 'value', part))}.{last_name(part)}"
        if re.fullmatch(r"(?!fit|made)\w*\.(trained|recipes|existing)|predictor\.model", name):
            yield part


def multiplies_text(node: ast.AST) -> Iterator[ast.AST]:
    """Any product of text and what is not plainly a count."""
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult):
        for text, times in (node.left, node.right), (node.right, node.left):
            words = getattr(text, "value", None)
            wordy = isinstance(text, ast.JoinedStr) or (isinstance(words, str) and len(words) > 1)
            truth = isinstance(times, ast.Compare | ast.BoolOp) or any(tested(times))
            if (wordy and not isinstance(times, ast.Constant)) or (
                isinstance(words, str) and truth
            ):
                yield node


RULES = dict(zip(LIMITS, (asks_outcome, asks_predictor, multiplies_text), strict=True))


def lines_that_ask(source: Path) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {name: [] for name in RULES}
    for file in sorted(source.rglob("*.py")):
        text, place = file.read_text("utf-8"), file.relative_to(source)
        nodes, lines = list(ast.walk(ast.parse(text))), text.splitlines()
        for name, rule in RULES.items():
            if name != "outcome" or place.parts[0] != "outcomes":
                numbers = {vars(hit)["lineno"] for node in nodes for hit in rule(node)}
                found[name] += (f"{place}:{n}: {lines[n - 1].strip()}" for n in sorted(numbers))
    for file in sorted(source.rglob("sentences/*.toml")):
        for number, line in enumerate(file.read_text("utf-8").splitlines(), start=1):
            conditions = " ".join(re.findall(r"\bif\b(.*?)(?:%}|}})", line))
            for name, words in (
                ("outcome", f"{_OUTCOME_FLAGS}|{_OUTCOME_PARTS}|family"),
                ("predictor", f"{_PREDICTOR_FLAGS}|trained|existing"),
            ):
                own = name == "outcome" and "outcomes" in file.relative_to(source).parts
                if re.search(rf"\b({words})\b", conditions) and not own:
                    found[name].append(f"{file.relative_to(source)}:{number}: {line.strip()}")
    return found


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, nargs="?", default=SOURCE)
    parser.add_argument("--list", action="store_true", help="print each line")
    given = parser.parse_args()
    found = lines_that_ask(given.source)
    for name, lines in found.items():
        for line in lines if given.list else ():
            print(f"{name}: {line}")
        files = len({line.partition(":")[0] for line in lines})
        print(f"{name}: {len(lines)} lines in {files} files, and at most {LIMITS[name]} may")
    return int(any(len(found[name]) > most for name, most in LIMITS.items()))


if __name__ == "__main__":
    sys.exit(main())
