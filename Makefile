PYTHON ?= python$(shell cat .python-version)
PEER_PYTHON ?= python3.12
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint deploy/constraints.txt
PINS := pyproject.toml deploy/constraints.txt
EXTRAS := delta,onnx,pandas,readstat,xgboost
OLDEST_TESTS := tests/cli tests/service/runtime/test_ray.py \
  tests/service/jobs/test_service.py tests/service/tables \
  tests/acceptance/test_export.py tests/acceptance/test_own_objects.py

.PHONY: install demo test test-workers test-service test-cluster test-oldest lint benchmark

install: .venv/installed

demo: .venv/installed
	$(BIN)/tenfold demo

test: .venv/installed-dev
	$(MAKE) --jobs 2 test-workers test-service

# Numba checks no bounds unless asked, so the kernels' tests run on checked builds.
test-workers: .venv/installed-dev
	NUMBA_BOUNDSCHECK=1 $(BIN)/pytest -q tests/workers

test-service: .venv/installed-dev
	$(BIN)/pytest -q -n 2 --dist loadfile --ignore tests/workers --ignore tests/cluster

# Failing workers and hosts, and a real Slurm. It takes root, and the packages in .ci/run.
test-cluster: .venv/installed-dev
	$(BIN)/pytest -q -n 2 --dist loadfile tests/cluster

# Every dependency at its lower bound in pyproject.toml, on the tests that cross into it.
test-oldest: .venv/installed-oldest
	.venv/oldest/bin/pytest -q -n 2 --dist loadfile $(OLDEST_TESTS)

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: .venv/installed-benchmark
	$(BIN)/python -m tests.benchmarks $(ONLY)

$(BIN)/python:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet "pip>=25.1"

.venv/installed: $(PINS) | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

.venv/installed-dev: .venv/installed
	$(INSTALL) --editable ".[$(EXTRAS)]" --group dev
	$(INSTALL) --no-deps --group dev-no-deps
	touch $@

.venv/installed-oldest: pyproject.toml | $(BIN)/python
	$(INSTALL) uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .venv/oldest
	$(BIN)/uv pip install --quiet --python .venv/oldest --resolution lowest-direct \
	  --editable ".[$(EXTRAS)]" --group oldest
	touch $@

# adelie and AutoGluon need an older Python and older libraries, so each has an environment of its own.
.venv/installed-benchmark: .venv/installed-dev
	$(INSTALL) --group benchmark
	$(PEER_PYTHON) -m venv .venv/adelie
	.venv/adelie/bin/python -m pip install --quiet adelie
	$(PEER_PYTHON) -m venv .venv/autogluon
	.venv/autogluon/bin/python -m pip install --quiet "autogluon.tabular[catboost,lightgbm,xgboost]"
	touch $@
