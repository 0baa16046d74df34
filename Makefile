PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt
export ORT_DISABLE_TELEMETRY := 1

.PHONY: serve test gpu-dry-run lint bench-setup models schemas

serve: $(VENV)/.serves
	$(BIN)/glasswood serve models --default-model penguins

test: $(VENV)/.develops
	$(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist loadfile

# The CUDA back end over stand-ins for NVIDIA's libraries. It needs Linux on x86-64 and a C compiler.
gpu-dry-run: $(VENV)/.develops
	$(BIN)/python -m pytest tests/dry_run

lint: $(VENV)/.develops
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench-setup: $(VENV)/.develops
	$(INSTALL) --editable '.[bench]'

# Each example model gains a version, which becomes current.
models: $(VENV)/.develops
	$(BIN)/glasswood train models/penguins.csv --target species --out models/penguins --device cpu
	$(BIN)/glasswood train models/penguins.csv --target species --out models/penguins-fao \
		--model fao --seed 0 --set n_forests=3 --set n_estimators=3 --set depth=3 --set mode=free

schemas: $(VENV)/.serves
	$(BIN)/python -m glasswood.store.schema > glasswood/schemas/model.schema.json
	$(BIN)/python -m glasswood.store.trees.format > glasswood/schemas/trees.schema.json

# The pinned libraries have wheels for these Pythons only; on another, pip compiles for minutes and fails.
$(BIN)/python:
	@$(PYTHON) -c 'import sys; (3, 11) <= sys.version_info[:2] <= (3, 14) or sys.exit( \
		"Glasswood needs Python 3.11 to 3.14, and $(PYTHON) is %d.%d. Name another: make PYTHON=python3.12 ..." \
		% sys.version_info[:2])'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.serves: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

$(VENV)/.develops: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.[import,dask,dev]'
	touch $@
