PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
# Development is pinned to one torch; the package itself accepts any recent one.
TORCH := torch==2.16.0

.PHONY: demo test lint

demo: .venv/installed
	$(BIN)/frl demo

test: .venv/developed
	$(BIN)/pytest -q

lint: .venv/developed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet $(TORCH) --editable .
	touch $@

.venv/developed: .venv/installed
	$(BIN)/pip install --quiet $(TORCH) --editable '.[dev]'
	touch $@
