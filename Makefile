# Each target sets up what it needs, inside this checkout.

PYTHON ?= $(firstword $(foreach name,python3 python3.14 python3.13 python3.12 python3.11,\
	$(shell $(name) -c 'import sys; sys.version_info >= (3, 11) and print("$(name)")' 2>/dev/null)))
VENV ?= .venv
COVERAGE ?= yes
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt

# Without cached bytecode, each of the many processes that tests start takes a second longer.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo stack cloud test lint format schemas image chaos workload soak bench clean

demo: $(VENV)/.installed
	@$(BIN)/python scripts/demo.py $(ARGS)

stack: $(VENV)/.installed-dev
	@$(BIN)/python -m scripts.stack $(ARGS)

cloud: $(VENV)/.installed-dev
	@$(BIN)/python -m scripts.cloud $(ARGS)

test: $(VENV)/.installed-dev
	$(BIN)/python -m pytest --numprocesses 3 --dist loadgroup --no-loadscope-reorder \
		$(if $(filter yes,$(COVERAGE)),--cov --cov-report=) $(ARGS)
ifeq ($(COVERAGE),yes)
	@$(BIN)/python scripts/coverage_by_package.py
endif

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/mypy --config-file shim/pyproject.toml
	$(BIN)/lint-imports --no-logo
	$(BIN)/deptry worker

format: $(VENV)/.installed-dev
	$(BIN)/ruff check --fix-only --quiet .
	$(BIN)/ruff format .

schemas: $(VENV)/.installed
	$(BIN)/python -m moorage.wire.schemas schemas
	$(BIN)/python -m moorage.wire.kubernetes.crds helm/crds
	$(BIN)/python scripts/settings_page.py
	$(BIN)/python scripts/life_cycle_page.py

image:
	scripts/image.sh $(ARGS)

chaos: $(VENV)/.installed-dev
	$(BIN)/python -m tests.chaos $(ARGS)

workload: $(VENV)/.installed-dev
	$(BIN)/python -m tests.cloud $(ARGS)

soak: $(VENV)/.installed-dev
	$(BIN)/python -m benchmarks.failover
	$(BIN)/python -m benchmarks.busy
	$(BIN)/python -m benchmarks.soak $(ARGS)

bench: $(VENV)/.installed-dev
	$(BIN)/python -m benchmarks.speed $(ARGS)

clean:
	rm -rf $(VENV) .tools .mypy_cache .ruff_cache .pytest_cache .import_linter_cache .hypothesis \
		.coverage

$(BIN)/pip:
	@test -n "$(PYTHON)" || { echo "Python 3.11 or newer is needed; name it with PYTHON=..."; exit 1; }
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) -e .
	@touch $@

# uv saves minutes over pip on this many packages.
$(VENV)/.installed-dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode -c constraints.txt -e '.[dev]'
	@touch $@ $(VENV)/.installed
