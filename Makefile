# Every target sets up .venv first if it is missing or out of date.
PYTHON ?= python3
VENV ?= .venv
DATA ?= semeval2024
ARGS ?=

BIN := $(VENV)/bin
READY := $(VENV)/.ready
PYTEST := $(BIN)/python -m pytest -n auto --maxprocesses 4 --dist worksteal
FASTEST := dist/general
TABLES := $(addprefix reproduce-,table1 table2 table4 table5 fralak)

.PHONY: model demo setup test test-slow lint docs doctor ui bench $(TABLES)

demo: $(READY)
	$(BIN)/python -m persuasion.train sweeps=demo $(ARGS)
	$(BIN)/python -m persuasion.report demo

model: $(READY)
	$(BIN)/python -m persuasion.train sweeps=general $(ARGS)
	rm -rf $(FASTEST)
	$(BIN)/python -m persuasion.export general --to onnx --int8 -o $(FASTEST)
	$(BIN)/persuasion predict $(FASTEST) --text "These crooked liars are ruining our town. Wake up!"
	@echo "$(FASTEST) is the fastest form of the run general. To use it:"
	@echo "  $(BIN)/persuasion predict $(FASTEST) posts.csv -o labelled.csv"
	@echo "  $(BIN)/persuasion serve $(FASTEST)"

setup: $(READY)

test: $(READY)
	$(PYTEST) -m 'not slow' $(ARGS)

test-slow: $(READY)
	$(PYTEST) -m slow $(ARGS)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

docs: $(READY)
	$(BIN)/python -m docs.generate
	$(BIN)/mkdocs build --strict --quiet
	@echo The manual is in site/index.html

doctor: $(READY)
	$(BIN)/python -m persuasion.doctor $(ARGS)

ui: $(READY)
	$(BIN)/python -m persuasion.ui $(ARGS)

bench: $(READY)
	$(BIN)/python -m benchmarks.speed $(ARGS)

$(TABLES): reproduce-%: $(READY)
	$(BIN)/python -m persuasion.reproduce $* data=$(DATA) $(ARGS)

# `dev` has every extra, so LLaMA loads in 4 bits.
# pip compiles on one core, the libraries' own tests included, which takes minutes longer.
$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --no-compile -c constraints.txt -e '.[dev]'
	$(BIN)/python -m compileall -qq -j 0 -x '/tests?/' $(VENV)/lib/*/site-packages persuasion || true
	touch $@
