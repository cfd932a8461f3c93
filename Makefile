# Each target sets up .venv by itself. It needs only Python 3.11 or later and a C compiler.
PYTHON ?= python3
BIN := .venv/bin
# Folders count too, so that removing a file also causes a rebuild.
SOURCES := pyproject.toml meson.build meson.options \
	$(shell find ese estimators ext -name __pycache__ -prune -o ! -name '*.so' ! -type l -print)

.PHONY: demo demo-qkd test floors vectors sanitize constant-time timing fuzz faults lint bench companions clean
.NOTPARALLEL:

demo: .venv/has-demo
	$(BIN)/python scripts/demo.py $(ARGS)

demo-qkd: .venv/has-demo
	$(BIN)/python scripts/demo_qkd.py

# PYTHONSAFEPATH keeps the checkout off the import path, so the tests see the installed package.
test: .venv/has-test
	PYTHONSAFEPATH=1 $(BIN)/pytest $(ARGS)

FLOORS := build/floors
UV_INSTALL := $(FLOORS)/bin/uv pip install --quiet --python $(FLOORS)
KERNEL_TESTS := tests/gf2/test_arithmetic.py tests/gf2/test_fields.py tests/companions

# The floors have wheels for Python 3.11. The case left out needs a newer imagecodecs to make its HTJ2K input.
floors:
	python3.11 -m venv --clear $(FLOORS)
	$(FLOORS)/bin/pip install --quiet --disable-pip-version-check uv ninja pytest hypothesis markdown-it-py
	$(FLOORS)/bin/python -c 'import sys, tomllib; print(*tomllib.load(sys.stdin.buffer)["build-system"]["requires"], sep="\n")' \
		<pyproject.toml >$(FLOORS)/build.txt
	$(UV_INSTALL) --resolution lowest-direct -r $(FLOORS)/build.txt -r pyproject.toml --extra dask --extra plot
	PATH="$(abspath $(FLOORS))/bin:$$PATH" $(UV_INSTALL) --no-build-isolation --no-deps --no-cache .
	PYTHONSAFEPATH=1 $(FLOORS)/bin/pytest $(KERNEL_TESTS:%=--ignore=%) -k 'not 1.2.840.10008.1.2.4.201' $(ARGS)

vectors: .venv/has-test
	PYTHONSAFEPATH=1 PYTHONPATH=tests/support $(BIN)/python -m vectors build/vectors

CHECK = PATH="$(abspath $(BIN)):$$PATH" QUICK=$(QUICK) tests/native/check

sanitize: .venv/has-test .venv/builds
	$(CHECK) addresses $(ARGS)
	$(CHECK) shortages
	$(CHECK) races

constant-time: .venv/builds
	$(CHECK) secrets

timing: .venv/builds
	$(CHECK) timing $(ARGS)

SECONDS = 20

# Needs clang.
fuzz: .venv/has-test .venv/has-fuzz
	$(BIN)/python fuzz/run.py --seconds $(SECONDS)
	$(BIN)/python fuzz/native.py --seconds $(SECONDS)

faults: .venv/has-test
	ESE_FAULTS=all PYTHONSAFEPATH=1 $(BIN)/pytest tests/test_faults.py tests/pool/test_copies.py tests/pool/fed/test_stock_model.py $(ARGS)
	$(BIN)/python benchmarks/interrupts.py

# mypy and import-linter need the package laid out as it installs, with estimators/ inside ese/.
lint: .venv/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf build/lint && mkdir -p build/lint
	cp -R ese build/lint/ese
	rm -f build/lint/ese/estimators
	cp -R estimators build/lint/ese/estimators
	cd build/lint && ../../$(BIN)/mypy --config-file ../../pyproject.toml --cache-dir ../mypy ese
	cd build/lint && ../../$(BIN)/lint-imports --config ../../pyproject.toml --no-cache

bench: .venv/has-bench
	$(BIN)/python benchmarks/run.py $(if $(GF2X),--gf2x "$(GF2X)") $(ARGS)

companions: .venv/has-companions
	PYTHONSAFEPATH=1 PYTHONPATH="$(abspath benchmarks)" $(BIN)/python -m companions $(ARGS)

clean:
	rm -rf .venv build

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/builds: | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check Cython meson ninja
	touch $@

.venv/has-%: $(SOURCES) | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check ".[$*]"
	touch $@
