PYTHON ?= python3
BIN := .venv/bin
SOURCES := $(shell find envs agents core_ml -name '*.py')

.PHONY: demo test lint wheel-check bench

demo: .venv/base .venv/kernels
	$(BIN)/ozgym demo

test: .venv/dev .venv/kernels
	$(BIN)/pytest -q -n auto --dist loadfile

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Install the built wheel in a new environment and run it away from the checkout.
wheel-check: .venv/dev
	set -e; scratch=$$(mktemp -d); trap 'rm -rf "$$scratch"' EXIT; \
	$(BIN)/python -m build --wheel --outdir "$$scratch" .; \
	cd "$$scratch"; $(PYTHON) -m venv venv; venv/bin/pip install -q --no-compile ./*.whl; \
	venv/bin/ozgym demo; \
	venv/bin/python -c "import importlib.util as u; assert u.find_spec('torch') is None"

bench: .venv-bench/ready .venv/kernels
	.venv-bench/bin/python -m benchmarks $(SUITES)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/base: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q -e .
	touch $@

.venv/dev: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q -e ".[dev]"
	touch $@ .venv/base

# numba's cache misses a change in a kernel that is called from another file.
.venv/kernels: $(SOURCES) | $(BIN)/python
	find envs agents core_ml -name '*.nb[ic]' -delete
	touch $@

.venv-bench/ready: pyproject.toml benchmarks/peers.txt benchmarks/peers-no-deps.txt
	$(PYTHON) -m venv .venv-bench
	.venv-bench/bin/pip install -q -e ".[test]" -r benchmarks/peers.txt
	.venv-bench/bin/pip install -q --no-deps -r benchmarks/peers-no-deps.txt
	touch $@
