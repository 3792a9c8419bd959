# The Python that .python-version names. Where it is absent, python3 serves all but the tests.
VERSION := $(shell cat .python-version)
PYTHON ?= $(shell python$(VERSION) -V >/dev/null 2>&1 && echo python$(VERSION) || echo python3)
FOUND := $(shell $(PYTHON) -c 'import sys; print(*sys.version_info[:2], sep=".")')
VENV := .venv
BIN := $(VENV)/bin
# A mark for each Python, so that an environment of another one is made afresh.
READY := $(VENV)/ready-$(FOUND)

# Some readers' libraries have no build for a newer Python yet.
ifneq ($(filter test bench docs,$(MAKECMDGOALS)),)
ifneq ($(FOUND),$(VERSION))
$(error This needs Python $(VERSION): install it, so that python$(VERSION) runs)
endif
endif

.PHONY: demo test bench accuracy docs
.DELETE_ON_ERROR:

demo: sample_data/broth.csv | $(READY)
	$(BIN)/featcut run $< --target titre
	$(BIN)/featcut predict featcut-out sample_data/new_broth.csv | head -4
	@echo "Open featcut-out/report.html"

sample_data/broth.csv: sample_data/make_broth.py | $(READY)
	$(BIN)/python $<

test: $(READY)-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/pytest -q -n auto

bench: $(READY)-dev
	$(BIN)/python -m benchmarks.speed $(CASES)

accuracy: $(READY)
	$(BIN)/python -m benchmarks.accuracy $(CASES)

docs: $(READY)-dev
	$(BIN)/python tests/command_reference.py > docs/commands.md

$(READY): pyproject.toml
	test -e $@ || $(PYTHON) -m venv --clear $(VENV)
	$(BIN)/python -m pip install -q -e .
	touch $@

$(READY)-dev: $(READY)
	$(BIN)/python -m pip install -q -e ".[dev]"
	touch $@
