# Each target sets up what it needs in .venv. The only requirements are Python 3.11 or later, and make.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed
PIP := -m pip --quiet --disable-pip-version-check

.PHONY: setup demo test lint format install-check constraints

setup: $(INSTALLED)

demo: $(INSTALLED)
	$(BIN)/python examples/demo.py

# Runs on PostgreSQL too: the server in MEMLODE_TEST_POSTGRES, or else a throwaway one from micromamba.
test: $(INSTALLED)
	$(BIN)/python -m compileall -q src  # the tests start hundreds of processes, which may not write bytecode
	$(BIN)/pytest -n 2 -rfEs

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(INSTALLED)
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

# Installs a wheel and a git URL in clean environments, which is too slow for every `make test`.
install-check: $(INSTALLED)
	$(BIN)/pytest -n 2 tests/install_check.py

# Pins the newest versions that pyproject.toml allows.
constraints:
	rm -rf build/pins
	$(PYTHON) -m venv build/pins
	build/pins/bin/python $(PIP) install --no-compile --editable '.[dev]'
	echo '# The tested versions. `make constraints` renews them.' > build/pins/constraints.txt
	build/pins/bin/python -m pip list --format=freeze --disable-pip-version-check \
		--exclude memlode --exclude pip --exclude setuptools >> build/pins/constraints.txt
	mv build/pins/constraints.txt constraints.txt
	rm -rf build/pins

$(INSTALLED): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or later is needed: set PYTHON")'
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	$(BIN)/python $(PIP) install --constraint constraints.txt --editable '.[dev]'
	touch $@
