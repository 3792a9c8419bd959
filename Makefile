PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test floors bench accuracy docs
.DELETE_ON_ERROR:

demo: sample_data/broth.csv
	$(BIN)/featcut run $< --target titre
	$(BIN)/featcut predict featcut-out sample_data/new_broth.csv | head -4
	@echo "Open featcut-out/report.html"

sample_data/broth.csv: sample_data/make_broth.py .venv/ready
	$(BIN)/python $<

test: .venv/ready-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/pytest -q -n auto

# The tests, with the oldest version of each library that pyproject.toml allows.
floors: .venv/floors/ready
	.venv/floors/bin/pytest -q $(or $(TESTS),-n auto)

bench: .venv/ready-dev
	$(BIN)/python -m benchmarks.speed $(CASES)

accuracy: .venv/ready
	$(BIN)/python -m benchmarks.accuracy $(CASES)

docs: .venv/ready-dev
	$(BIN)/python tests/command_reference.py > docs/commands.md

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/ready: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e .
	touch $@

.venv/ready-dev: .venv/ready
	$(BIN)/python -m pip install -q -e ".[dev]"
	touch $@

.venv/floors/ready: pyproject.toml
	$(PYTHON) -m venv --clear $(@D)
	sed -nE 's/.*"([a-z0-9-]+)(\[[a-z]+\])?>=([0-9.]+)".*/\1==\3/p' $< | grep -v hatchling > $(@D)/pins.txt
	$(@D)/bin/python -m pip install -q -c $(@D)/pins.txt -e ".[dev]"
	touch $@
