# Every target sets up .venv first if it is missing or out of date.
CANDIDATES := python3 python3.13 python3.12 python3.11 python3.14
PYTHON ?= $(shell for name in $(CANDIDATES); do \
	$$name check_python.py 2>/dev/null && echo $$name && exit; done; echo python3)
VENV ?= .venv
DATA ?= semeval2024
MODEL ?= general
ARGS ?=

BIN := $(VENV)/bin
READY := $(VENV)/.ready
PYTEST := $(BIN)/python -m pytest -n auto --maxprocesses 4 --dist worksteal
FASTEST := dist/$(MODEL)
# What follows a training looks where that wrote, and has nothing to do after one that only shows.
OUTPUT_DIR = $(patsubst output_dir=%,%,$(lastword $(filter output_dir=%,$(ARGS))))
RUNS = $(addprefix --runs ,$(OUTPUT_DIR))
ONLY_SHOWS = $(filter dry_run=true dry_run=True --cfg -c --help -h,$(ARGS))
# An export of another run is copied aside before it is replaced. Its card names that run's hash.
KEEP_EARLIER_EXPORT = earlier=$$(sed -n 's/^\# .* (\([0-9a-f]*\))$$/\1/p' $(FASTEST)/README.md 2>/dev/null); \
	latest=$$($(BIN)/python -c 'import persuasion, sys; print(persuasion.find_run(*sys.argv[1:]).hash)' $(MODEL) $(OUTPUT_DIR)); \
	if [ "$${earlier:-$$latest}" != "$$latest" ] && [ ! -e $(FASTEST)-$$earlier ]; then \
	  cp -R $(FASTEST) $(FASTEST)-$$earlier && echo "The earlier export is kept as $(FASTEST)-$$earlier."; fi
TABLES := $(addprefix reproduce-,table1 table2 table4 table5 fralak)

.PHONY: model demo setup test test-slow lint docs doctor ui bench $(TABLES)

demo: $(READY)
	$(BIN)/python -m persuasion.train sweeps=demo $(ARGS)
ifeq ($(ONLY_SHOWS),)
	$(BIN)/python -m persuasion.report demo $(RUNS)
endif

model: $(READY)
	$(BIN)/python -m persuasion.train sweeps=$(MODEL) $(ARGS)
ifeq ($(ONLY_SHOWS),)
	@$(KEEP_EARLIER_EXPORT)
	$(BIN)/python -m persuasion.export $(MODEL) $(RUNS) --to onnx --int8 -o $(FASTEST) --overwrite
	$(BIN)/persuasion predict $(FASTEST) --text "These crooked liars are ruining our town. Wake up!"
	@echo "$(FASTEST) is the fastest form of the run $(MODEL). To use it:"
	@echo "  $(BIN)/persuasion predict $(FASTEST) posts.csv -o labelled.csv"
	@echo "  $(BIN)/persuasion serve $(FASTEST)"
endif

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
	$(BIN)/zensical build --strict --clean
	@echo "To read and search the manual, run this and open http://127.0.0.1:8001"
	@echo "  $(BIN)/python -m http.server 8001 --bind 127.0.0.1 --directory site"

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
	@if [ -e $(BIN)/python ]; then \
		$(BIN)/python check_python.py || { echo "To start anew, remove $(VENV)." >&2; exit 1; }; \
	else \
		python="$(PYTHON)"; $$python check_python.py && $$python -m venv $(VENV); \
	fi
	$(BIN)/python -m pip install --quiet --no-compile -c constraints.txt -e '.[dev]'
	$(BIN)/python -m compileall -qq -j 0 -x '/tests?/' $(VENV)/lib/*/site-packages persuasion || true
	touch $@
