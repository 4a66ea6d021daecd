PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
NATIVE := $(wildcard model/backends/native/csrc/*) model/backends/native/builds.py setup.py
# The GPU targets install nothing: they use the checkout's environment, or else the ambient one.
GPU_PYTHON ?= $(if $(wildcard $(BIN)/python),$(BIN)/python,$(PYTHON))

# pip names each package as it goes, but not those that are already there.
install = $(BIN)/pip install -c constraints.txt -e $(1) | sed -u '/^Requirement already/d'
SHELL := bash
.SHELLFLAGS := -o pipefail -c

.PHONY: serve test test-slow test-install test-clients test-deploy test-gpu soak lint bench bench-gpu

serve: $(VENV)/installed
	$(BIN)/dragoman serve $(ARGS)

test: $(VENV)/installed-dev
	$(BIN)/pytest -q -n 2 --dist loadfile $(ARGS)

test-slow: $(VENV)/installed-dev
	$(BIN)/pytest -q -m slow $(ARGS)

test-install: $(VENV)/installed-dev
	$(BIN)/pytest -q -m install $(ARGS)

test-clients: $(VENV)/installed-dev
	npm install --silent --no-package-lock --prefix tests/clients
	$(BIN)/pytest -q -m clients $(ARGS)

test-deploy: $(VENV)/installed-dev
	$(BIN)/pytest -q -m deploy $(ARGS)

soak: $(VENV)/installed-dev
	$(BIN)/python -m benchmarks.soak $(ARGS)

test-gpu:
	$(GPU_PYTHON) -m pytest -q -m gpu $(ARGS)

# mypy cannot follow pyproject.toml's package mapping, so it is given links of the installed names.
lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	mkdir -p build/types/dragoman
	ln -sfn ../../../model build/types/dragoman/model
	ln -sfn ../../../service build/types/dragoman/service
	MYPYPATH=build/types $(BIN)/mypy --strict -p dragoman

bench: $(VENV)/installed-dev
	$(BIN)/python -m benchmarks.cpu $(ARGS)

bench-gpu:
	$(GPU_PYTHON) -m benchmarks.gpu $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: pyproject.toml constraints.txt $(NATIVE) | $(BIN)/python
	@echo "Installing Dragoman into $(VENV). PyTorch is large and the kernels are compiled: this takes minutes, once."
	$(call install,.)
	touch $@

$(VENV)/installed-dev: pyproject.toml constraints.txt $(NATIVE) | $(BIN)/python
	@echo "Installing Dragoman and its test tools into $(VENV); this takes minutes, once."
	$(call install,'.[dev]')
	touch $@ $(VENV)/installed
