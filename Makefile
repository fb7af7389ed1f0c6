PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
RUNS ?= runs

.PHONY: demo install test test-long test-full lint docs site figures

demo: $(VENV)/installed  ## Install, then rerun one paper
	$(BIN)/toys run superposition

install: $(VENV)/installed

test: $(VENV)/installed-dev
	$(BIN)/pytest -n 2

test-long: $(VENV)/installed-dev  ## Whole runs: every experiment, the guides, faults and devices
	$(BIN)/pytest -n 2 -m "long and not slow"

test-full: $(VENV)/installed-dev  ## Both, and the exhaustive checks
	$(BIN)/pytest -n 2 -m ""

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/installed  ## Rewrite the docs' tables from the shipped results
	$(BIN)/python scripts/docs_tables.py

site: $(VENV)/installed-dev  ## Build the docs and the API reference into site/
	$(BIN)/sphinx-build --quiet --fresh-env --fail-on-warning --builder html docs site/html --doctree-dir site/doctrees

figures: $(VENV)/installed-dev  ## Remake every shipped run, or ONLY=some; repeat it to resume
	$(BIN)/python -m scripts.ship "$(RUNS)" $(ONLY)
	$(BIN)/python scripts/overview.py
	$(BIN)/python scripts/docs_tables.py

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and \
		"toyworlds needs Python 3.11 or newer. Try: make PYTHON=python3.12 ...")'
	$(PYTHON) -m venv $(VENV) || { rm -f $@; exit 1; }

$(VENV)/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	@touch $@

$(VENV)/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	@touch $@ $(VENV)/installed
