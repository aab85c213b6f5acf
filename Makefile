PYTHON ?= python3
SIZE ?= full
WORKERS ?= 2
# Pinned, because the newest torch brings several GB of CUDA libraries that the tests do not use.
TORCH := torch==2.13.0
BIN := .venv/bin
PYTEST := $(BIN)/pytest -n $(WORKERS)
# The tests that never use the database fixtures, and so gain nothing from another PostgreSQL.
NO_DATABASE := tests/documents tests/embedded tests/inference

.PHONY: demo lint test test-all bench

demo: .venv/.installed
	$(BIN)/python examples/demo.py

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test: lint
	$(PYTEST) -m "not system"

test-all: test
	$(BIN)/pytest -m system
	MEMDB_TEST_POSTGRES=17 env -u MEMDB_TEST_URL $(PYTEST) -m "not system" $(addprefix --ignore=,$(NO_DATABASE))

bench: .venv-bench/.installed
	.venv-bench/bin/python -m benchmarks.speed --size $(SIZE)

.venv/bin/python .venv-bench/bin/python:
	$(PYTHON) -m venv $(@:/bin/python=)

# An environment is brought up to date in place, never wiped.
.venv/.installed: pyproject.toml | .venv/bin/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/.installed-dev: pyproject.toml | .venv/bin/python
	$(BIN)/python -m pip install --quiet $(TORCH) --editable ".[dev]"
	touch $@ .venv/.installed

.venv-bench/.installed: pyproject.toml benchmarks/speed/requirements.txt | .venv-bench/bin/python
	.venv-bench/bin/python -m pip install --quiet --requirement benchmarks/speed/requirements.txt --editable .
	touch $@
