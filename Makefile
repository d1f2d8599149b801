# Every target sets up what it needs, in .venv and .cache.
PYTHON ?= python3
VENV ?= .venv
TEST_OPTIONS ?= -n auto
BIN := $(VENV)/bin
# Without bytecode, each process that a test starts would compile ecgen or eb anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-all lint test-real bench fuzz

demo: $(VENV)/.base
	@PATH="$(abspath $(BIN)):$$PATH" sh examples/demo.sh

test: $(VENV)/.test
	$(BIN)/python -m pytest -q $(TEST_OPTIONS)

test-all: $(VENV)/.test
	$(BIN)/python -m pytest -q -m 'not real' $(TEST_OPTIONS)

lint: $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/ecgen kb lint

# These two also need micromamba and apt-get, to fetch PyTorch's sources and a torch that runs.
test-real: $(VENV)/.test
	$(BIN)/python -m pytest -q -m real -n 2 --dist loadfile

bench: $(VENV)/.bench
	ECGEN_LOG_CLONE='$(LOG_CLONE)' ECGEN_CASES='$(CASES)' $(BIN)/python -m benchmarks $(ONLY)

fuzz: $(VENV)/.test
	ECGEN_FUZZ_EXAMPLES=$(or $(EXAMPLES),50000) $(BIN)/python -m pytest -q -n auto -m 'not real' tests/*/test_properties.py tests/cures/test_backport_edits.py

$(VENV)/.base: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --upgrade pip
	$(BIN)/python -m pip install --quiet --editable .
	@touch $@

$(VENV)/.test $(VENV)/.lint $(VENV)/.bench: $(VENV)/.%: $(VENV)/.base
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	@touch $@
