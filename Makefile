PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint golden bench azurite spark

demo: $(VENV)/ready
	rm -rf demo
	$(BIN)/pz init demo --template sample
	$(BIN)/pz run --all --project demo

test: lint
	$(BIN)/python -m compileall -q pz_pure pz_shell connectors
	$(BIN)/pytest -q -n auto --ignore tests/integration/spark
	$(BIN)/pytest -q tests/integration/spark

lint: $(VENV)/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

golden: $(VENV)/ready
	UPDATE_GOLDEN=1 $(BIN)/pytest -q tests/golden

bench: $(VENV)/ready
	$(BIN)/python -m benchmarks $(JOBS)

spark: $(VENV)/ready
	$(BIN)/python -m pip install --quiet --editable '.[spark]'

azurite: $(BIN)/azurite-blob

$(BIN)/azurite-blob: | $(VENV)/ready
	npm install --global --prefix $(VENV) --no-audit --no-fund --loglevel error azurite@3

$(VENV)/ready: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@
