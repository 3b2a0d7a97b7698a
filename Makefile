PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
EXTENSION := labextension/package.json $(wildcard labextension/src/* labextension/style/*)

.PHONY: lab test lint wheel

lab: $(INSTALLED)
	$(BIN)/perfwizard lab $(ARGS)

# The tests of the collectors time programs on two cores, so they get the machine to themselves.
test: export OPENBLAS_NUM_THREADS = 1
test: $(INSTALLED)
	$(BIN)/python -m pytest tests/collectors
	$(BIN)/python -m pytest --ignore tests/collectors --numprocesses 2 --dist loadfile

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	cd labextension && export PATH="$(CURDIR)/$(BIN):$$PATH" && npm ci --silent && npm run check

wheel: $(INSTALLED)
	$(BIN)/python -m pip wheel --no-deps --wheel-dir dist .

$(INSTALLED): pyproject.toml hatch.toml $(EXTENSION)
	@$(PYTHON) -c 'import sys; sys.exit("Python 3.11 or later is needed: make PYTHON=python3.11" \
		if sys.version_info < (3, 11) else 0)'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable '.[test,lint]'
	touch $@
