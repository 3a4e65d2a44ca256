PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check
FIRST_RUN := tests/estimators/kernels/test_first_run.py

.PHONY: demo test lint docs checks tiny-checks

demo: .venv/installed
	mkdir -p demo
	$(BIN)/labshift simulate lindblad2017 --out demo/thesis --overwrite
	$(BIN)/labshift example labs --out demo/labs.csv --overwrite
	$(BIN)/labshift validate demo/labs.csv --outcome disease --site lab --out demo/validate --overwrite
	@echo
	@echo "Open these in a browser:"
	@echo "  $(CURDIR)/demo/thesis/report.html"
	@echo "  $(CURDIR)/demo/validate/report.html"

# The first line compiles each kernel once, which every worker would otherwise do for itself.
test: .venv/installed-dev
	$(BIN)/pytest -n 2 $(FIRST_RUN)
	$(BIN)/pytest -n auto --maxprocesses 4 --ignore $(FIRST_RUN)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python scripts/branch_counts.py

docs: .venv/installed-dev
	$(BIN)/zensical build --strict --clean

# The long statistical checks. Each prints a table and fails if a figure is out of bounds.
checks: .venv/installed-dev
	$(BIN)/python scripts/run_checks.py

tiny-checks: .venv/installed-dev
	$(BIN)/python scripts/run_checks.py --tiny

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "labshift needs Python 3.11 or newer. Try: make PYTHON=python3.12 ...")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(PIP) --editable .
	@touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(PIP) --editable '.[dev]'
	@touch $@ .venv/installed
