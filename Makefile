PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-full lint

demo: .venv/default.installed
	$(BIN)/python examples/clips.py
	$(BIN)/reelgraph tag examples/clips --labels examples/labels.txt --top-k 2

test: .venv/dev.installed
	$(BIN)/pytest -m "not slow" -n auto --dist loadfile $(ARGS)

test-full: .venv/full.installed
	$(BIN)/pytest $(ARGS)

lint: .venv/dev.installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/default.installed: pyproject.toml setup.py | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/dev.installed: pyproject.toml setup.py | $(BIN)/python
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@

.venv/full.installed: pyproject.toml setup.py | $(BIN)/python
	$(BIN)/pip install --quiet --editable ".[all,dev,reference]"
	touch $@ .venv/dev.installed
