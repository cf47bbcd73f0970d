PYTHON ?= python3
BIN := .venv/bin
# Without cached bytecode, every process that we start would compile Dask again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test check benchmark

demo: .venv/.product
	$(BIN)/stellar-dask demo

test: .venv/.development
	$(BIN)/pytest -n 2 --dist loadfile $(TESTS)

check: .venv/.development
	$(BIN)/ruff format --check .
	$(BIN)/ruff check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: .venv/.development
	$(BIN)/python -m benchmarks $(ARGS)

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet uv

INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python

.venv/.product: pyproject.toml | $(BIN)/uv
	$(INSTALL) --compile-bytecode --editable .
	touch $@

.venv/.development: pyproject.toml | $(BIN)/uv
	$(INSTALL) --editable ".[paper,s3,serve,slurm,train]" --group test --group check
	touch $@
