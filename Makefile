# Each target makes its own virtual environment, so a new machine needs only Python and make.

PYTHON ?= python3
# PennyLane 0.46 needs Python 3.12 or later: the first one on PATH or under pyenv that runs.
NEXT_PYTHON ?= $(shell for p in python3.12 python3.13 $(HOME)/.pyenv/versions/3.1[23]*/bin/python; \
	do $$p -c '' 2>/dev/null && echo $$p && break; done)
NEXT_PAIR = pennylane==0.46.0.dev46 pennylane-catalyst==0.16.0.dev48
BIN = .venv/bin
PYTEST = -m pytest -q -n auto --dist worksteal
NEXT_TESTS = ir patches introspection operators capture corrections transforms decomposition \
	optimizer passes backends pipeline plxpr rules arithmetic/test_integers.py arithmetic/test_in_programs.py \
	synthesis/test_budget.py
BENCHMARKS = speed algorithms release targets counts arithmetic optimizer epsilon depth \
	$(if $(TCOUNT),tcount) library
COUNT ?= 5000
FIRST ?= 0

.PHONY: demo test lint test-sweep test-long test-next fuzz bench bench-check bench-baseline clean

demo: .venv/.base
	$(BIN)/peval demo

test: lint
	$(BIN)/python $(PYTEST) -m "not sweep"

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-sweep: .venv/.dev
	$(BIN)/python $(PYTEST) -m "sweep and not long"

test-long: .venv/.dev
	$(BIN)/python $(PYTEST) -m long

test-next: .venv-next/.ready
	.venv-next/bin/python $(PYTEST) -m "not sweep" tests/test_programs.py $(NEXT_TESTS:%=tests/%)

fuzz: .venv/.base
	$(BIN)/python -m tests.fuzz --count $(COUNT) --first $(FIRST)

# A missed target fails the run, but only once the other figures are in.
bench: .venv-bench/.ready
	@$(MAKE) -j1 --keep-going --no-print-directory $(BENCHMARKS:%=measure-%)

measure-%: .venv-bench/.ready
	.venv-bench/bin/python -m benchmarks.$* $(if $(filter tcount,$*),"$(TCOUNT)")

bench-check: .venv/.base
	$(BIN)/python -m benchmarks.baseline

bench-baseline: .venv/.base
	$(BIN)/python -m benchmarks.baseline --update

clean:
	rm -rf .venv .venv-next .venv-bench benchmarks/results

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check uv

INSTALL = $(BIN)/uv pip install --quiet --compile-bytecode

.venv/.base: pyproject.toml | $(BIN)/uv
	$(INSTALL) --python $(BIN)/python -e .
	touch $@

.venv/.dev: pyproject.toml | $(BIN)/uv
	$(INSTALL) --python $(BIN)/python -e ".[dev]"
	touch $@

.venv-bench/.ready: pyproject.toml | $(BIN)/uv
	$(PYTHON) -m venv .venv-bench
	$(INSTALL) --python .venv-bench/bin/python -e ".[bench]"
	touch $@

.venv-next/.ready: pyproject.toml | $(BIN)/uv
	@test -n "$(NEXT_PYTHON)" || { echo "Set NEXT_PYTHON to Python 3.12 or later."; exit 1; }
	$(NEXT_PYTHON) -m venv .venv-next
	$(INSTALL) --python .venv-next/bin/python $(NEXT_PAIR) pytest pytest-xdist -e .
	touch $@
