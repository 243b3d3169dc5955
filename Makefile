PYTHON_VERSION := $(shell cat .python-version)
PYTHON ?= python$(PYTHON_VERSION)
BIN := .venv/bin
# The uv on the PATH, or else a private copy that is installed when a target needs it.
UV := $(or $(shell command -v uv),.venv-uv/bin/uv)

.PHONY: run demo install test check pins schema

run: .venv/installed
	@exec $(BIN)/daybrief up

demo: .venv/installed
	@exec $(BIN)/daybrief demo

install: $(UV)
	$(UV) tool install --quiet --reinstall --python $(PYTHON_VERSION) --constraints requirements.txt .

test: .venv/installed
	$(BIN)/daybrief download
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal

check: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Run it after adding a migration.
schema: .venv/installed
	$(BIN)/python -m tests.support.schema_dump

# Run it after changing the dependencies in pyproject.toml. It moves every pin to the latest release.
pins: $(UV)
	$(UV) pip compile --quiet --upgrade --universal --python-version $(PYTHON_VERSION) --extra dev \
		--no-header --no-annotate pyproject.toml -o requirements.txt

.venv/installed: .python-version pyproject.toml requirements.txt
	$(PYTHON) -m venv --clear .venv 2>/dev/null \
		|| { $(MAKE) $(UV) && $(UV) venv --clear --seed --python $(PYTHON) .venv; }
	$(BIN)/pip install --quiet --no-deps --requirement requirements.txt --editable .
	@touch $@

.venv-uv/bin/uv:
	python3 -m venv .venv-uv
	.venv-uv/bin/pip install --quiet uv
