PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
NATIVE := $(wildcard model/backends/native/csrc/*) model/backends/native/builds.py setup.py
CPP_FILES = $(shell find benchmarks model tests/native -name '*.cpp' -o -name '*.h')
# The targets for a borrowed machine install nothing from an index. They run with PYTHON if that is
# given, and else with the checkout's environment if there is one.
OWN_PYTHON := $(if $(filter file,$(origin PYTHON)),$(wildcard $(BIN)/python))
GPU_PYTHON ?= $(or $(OWN_PYTHON),$(PYTHON))
# The packages under their installed names, for mypy and for a Python that has not installed them.
LINKS := build/links
WITH_LINKS = PYTHONPATH=$(LINKS)$${PYTHONPATH:+:$$PYTHONPATH} $(GPU_PYTHON)
GPU_REPORT ?= build/gpu-check.txt
DIST ?= dist
# The wheel's compiler links against this glibc, whichever the machine has.
GLIBC := 2.17
MACHINE := $(shell uname -m)
CONDA_PLATFORM := linux-$(MACHINE:x86_64=64)
WHEEL_CXX := $(CURDIR)/build/manylinux/bin/$(MACHINE)-conda-linux-gnu-g++
# Systems of that age lack parts of C++17's library, so each build has its own copy, and hides it.
WHEEL_LINKER := $(WHEEL_CXX) -shared -static-libstdc++ -Wl,--exclude-libs,ALL,--gc-sections,--strip-debug

# Python would prefer a build that is named for its own version to a fresh one, so old builds go.
# pip names each package as it goes, but not those that are already there.
install = rm -f model/backends/native/*.so && \
	$(BIN)/pip install -c constraints.txt -e $(1) | sed -u '/^Requirement already/d'
SHELL := bash
.SHELLFLAGS := -o pipefail -c

.PHONY: serve test test-slow test-install test-clients test-deploy test-office test-weblate
.PHONY: soak soak-million lint docs bench wheel
.PHONY: gpu-bundle gpu-run gpu-check test-gpu bench-gpu cores-bundle cores-run

serve: $(VENV)/installed
	$(BIN)/dragoman serve $(ARGS)

test: $(VENV)/installed-dev
	$(BIN)/pytest -q -n 2 --dist loadfile $(ARGS)

test-slow: $(VENV)/installed-marian
	$(BIN)/pytest -q -n 2 --dist loadfile -m 'slow and not deploy' $(ARGS)

test-install: $(VENV)/installed-dev
	$(BIN)/pytest -q -m install $(ARGS)

test-clients: $(VENV)/installed-dev build/generator/installed
	npm install --silent --no-package-lock --prefix tests/clients
	$(BIN)/pytest -q -n 2 --dist loadfile -m clients $(ARGS)

test-deploy: $(VENV)/installed-dev
	$(BIN)/pytest -q -n 2 --dist loadfile -m deploy $(ARGS)

test-office: $(VENV)/installed-dev
	$(BIN)/pytest -q -m office $(ARGS)

test-weblate: $(VENV)/installed-dev build/weblate/installed
	$(BIN)/pytest -q -m weblate $(ARGS)

soak: $(VENV)/installed-dev
	$(BIN)/python -m benchmarks.soak $(ARGS)

soak-million: $(VENV)/installed-dev
	$(BIN)/python -m benchmarks.soak --requests 1000000 $(ARGS)

gpu-bundle: $(VENV)/installed-dev
	$(BIN)/python -m benchmarks.gpu_run.bundle gpu --python $(GPU_PYTHON) \
		$(if $(GPU_MODEL),--model "$(GPU_MODEL)") $(if $(GPU_SENTENCES),--sentences "$(GPU_SENTENCES)") $(ARGS)

gpu-run: $(LINKS)/dragoman
	$(WITH_LINKS) -m benchmarks.gpu_run $(ARGS)

gpu-check: $(LINKS)/dragoman
	$(WITH_LINKS) -m benchmarks.gpu_check --report $(GPU_REPORT) $(ARGS) \
		|| { sed -En '/^(Timeout|Fatal)/,$$p' $(GPU_REPORT) >&2; false; }

test-gpu: $(LINKS)/dragoman
	$(WITH_LINKS) -m pytest tests/gpu --confcutdir tests/gpu -m gpu -v \
		-o faulthandler_timeout=120 $(ARGS)

bench-gpu: $(LINKS)/dragoman
	$(WITH_LINKS) -m benchmarks.gpu_run.speed $(ARGS)

cores-bundle: $(VENV)/installed-dev
	$(BIN)/python -m benchmarks.gpu_run.bundle cores --python $(GPU_PYTHON) $(ARGS)

cores-run:
	$(GPU_PYTHON) -m benchmarks.gpu_run --plan cores $(ARGS)

lint: $(VENV)/installed-dev $(LINKS)/dragoman
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/clang-format --dry-run --Werror $(CPP_FILES)
	PYTHONPATH=$(LINKS) $(BIN)/lint-imports --no-cache
	MYPYPATH=$(LINKS) $(BIN)/mypy --strict -p dragoman -m tools.reference

docs: $(VENV)/installed-dev
	$(BIN)/python -m tools.reference

bench: $(VENV)/installed-dev
	$(BIN)/python -m benchmarks.cpu $(ARGS)

# By way of the source distribution, so that nothing stale in the checkout gets in.
wheel: $(VENV)/installed-dev build/manylinux/installed
	rm -rf build/wheel
	CC="$(WHEEL_CXX)" CXX="$(WHEEL_CXX)" LDSHARED="$(WHEEL_LINKER)" LDCXXSHARED="$(WHEEL_LINKER)" \
		DRAGOMAN_REQUIRE_KERNELS=1 $(BIN)/python -m build --outdir build/wheel
	PATH="$(abspath $(BIN)):$$PATH" auditwheel repair --only-plat \
		--plat manylinux_$(subst .,_,$(GLIBC))_$(MACHINE) --wheel-dir "$(DIST)" build/wheel/*.whl

$(LINKS)/dragoman:
	mkdir -p $@
	ln -s ../../../model ../../../service $@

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

# Oracles for slow tests and benchmarks alone, as the first is 600 MB.
$(VENV)/installed-marian: $(VENV)/installed-dev
	$(BIN)/pip install -q -c constraints.txt pymarian fxtranslate
	touch $@

# As it comes, this compiler writes its own folder into the search path of all that it links.
build/manylinux/installed:
	micromamba create -q -y -p $(CURDIR)/$(@D) -c conda-forge \
		gxx_impl_$(CONDA_PLATFORM)=12 sysroot_$(CONDA_PLATFORM)=$(GLIBC)
	sed -i 's/%{!static:-rpath [^}]*}//' $(@D)/lib/gcc/*/*/specs
	touch $@

# It makes a client from our OpenAPI document. It wants an older httpx and typer than ours.
build/generator/installed:
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install -q openapi-python-client==0.29.1
	touch $@

# conda-forge has what pip would have to compile. Backups are not needed, so neither is borgbackup.
# Later versions of GitPython quote what this Weblate has already quoted.
build/weblate/installed:
	micromamba create -q -y -p $(@D) -c conda-forge python=3.12 pip 'pygobject<3.55' pycairo pango \
		librsvg 'tesserocr<2.10'
	$(@D)/bin/pip install -q --no-deps weblate==5.14.3
	sed -En '/extra ==|borgbackup/d; s/^Requires-Dist: //p' $(@D)/lib/python3.12/site-packages/weblate-*/METADATA \
		| $(@D)/bin/pip install -q -r /dev/stdin 'psycopg[binary]' openai gitpython==3.1.45
	touch $@
