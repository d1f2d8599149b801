# Every target sets up what it needs, in .venv and .cache.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint test-real bench fuzz

demo: .venv/.base
	@PATH="$(CURDIR)/$(BIN):$$PATH" sh examples/demo.sh

test: .venv/.test
	$(BIN)/python -m pytest -q -n auto

lint: .venv/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/ecgen kb lint

# These two also need micromamba and apt-get, to fetch PyTorch's sources and a torch that runs.
test-real: .venv/.test
	$(BIN)/python -m pytest -q -m real

bench: .venv/.test
	$(BIN)/python -m benchmarks $(ONLY)

fuzz: .venv/.test
	ECGEN_FUZZ_EXAMPLES=$(or $(EXAMPLES),50000) $(BIN)/python -m pytest -q -n auto tests/test_properties.py

.venv/.base: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --upgrade pip
	$(BIN)/python -m pip install --quiet --editable .
	@touch $@

.venv/.test .venv/.lint: .venv/.%: .venv/.base
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	@touch $@
