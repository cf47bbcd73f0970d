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

# The version of a Python, or nothing if it is absent or too old for us.
version_of = $(shell $(1) -c 'import sys; v = sys.version_info; v < (3, 11) or print("%d.%d" % v[:2])' 2>/dev/null)
GIVEN := $(call version_of,$(PYTHON))
PRESENT := $(call version_of,$(BIN)/python)
ifeq ($(origin PYTHON),command line)
  ifeq ($(GIVEN),)
    $(error PYTHON=$(PYTHON) is not Python 3.11 or later. Name one that is, or leave PYTHON out)
  endif
  PRESENT := $(filter $(GIVEN),$(PRESENT))
endif
# An environment of the wrong Python is made again.
ifeq ($(PRESENT),)
.PHONY: $(BIN)/uv .venv/.product .venv/.development
endif

$(BIN)/uv:
ifneq ($(GIVEN),)
	$(PYTHON) -m venv --clear .venv
else
	@echo "$(PYTHON) is not Python 3.11 or later, so uv will find or download one."
	@tools=$$(mktemp -d); trap 'rm -rf "$$tools"' EXIT; \
	$(PYTHON) -m venv "$$tools" && "$$tools/bin/python" -m pip install --quiet uv && \
	"$$tools/bin/uv" venv --quiet --clear --seed --python ">=3.11" .venv || \
	{ echo "Install Python 3.11 or later, then run: make PYTHON=/path/to/it" >&2; exit 1; }
endif
	$(BIN)/python -m pip install --quiet uv

INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python

.venv/.product: pyproject.toml | $(BIN)/uv
	$(INSTALL) --compile-bytecode --editable .
	touch $@

.venv/.development: pyproject.toml | $(BIN)/uv
	$(INSTALL) --editable ".[paper,s3,serve,slurm,train]" --group test --group check
	touch $@
