PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready
INSTALL := $(BIN)/uv pip install -q --compile-bytecode --python $(BIN)/python -c constraints.txt
KILLS ?= 500
WORKLOAD ?= repository
export CHROMIUM ?= chromium

.PHONY: demo test test-slow test-install test-tools test-agents test-cluster chaos bench
.PHONY: docs pictures check format lock tmux sandbox chromium diagnostic-tools

demo: $(BIN)/taskplane tmux sandbox
	$(BIN)/taskplane demo

# The quick tests must take under five minutes on two cores.
test: $(READY) tmux sandbox
	$(BIN)/pytest -q -n 3 --dist worksteal -m quick $(ARGS)

test-slow: $(READY) tmux sandbox chromium diagnostic-tools
	$(BIN)/pytest -q -n 4 --dist worksteal -m "not quick" $(ARGS)

test-install: $(READY) tmux sandbox
	$(BIN)/pytest -q -o testpaths=tests/install -n 2 $(ARGS)

test-tools: $(READY) tmux sandbox .newest-tools
	PATH="$$PWD/.newest-tools/bin:$$PATH" $(BIN)/pytest -q tests/assumptions $(ARGS)

test-agents: $(READY) tmux sandbox chromium
	sh scripts/test-agents.sh -q -n 3 --dist worksteal $(ARGS)

test-cluster: $(READY) tmux sandbox chromium
	sh scripts/isolated.sh pytest -o testpaths=tests/hosts/real_ray -q -n 3 --dist worksteal $(ARGS)

chaos: $(READY) tmux sandbox
	PYTHONPATH=tests $(BIN)/python -m chaos --workload $(WORKLOAD) --kills $(KILLS) $(if $(SEED),--seed $(SEED))

bench: $(READY) tmux sandbox
	@PYTHONPATH=tests $(BIN)/python -m benchmarks $(ONLY) $(if $(BATCHES),--batches "$(BATCHES)")

docs: $(READY)
	$(BIN)/python scripts/reference.py

pictures: $(READY) tmux sandbox chromium
	PYTHONPATH=tests $(BIN)/python scripts/pictures.py docs/images

check: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(READY)
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

lock: $(BIN)/uv
	$(BIN)/uv pip compile -q --upgrade --universal --python-version 3.11 --no-header --no-annotate \
		pyproject.toml --extra ray --group dev -o constraints.txt

tmux:
	@sh scripts/ensure.sh tmux

# Without bubblewrap, Landlock usually works.
sandbox:
	@[ "$$(uname)" != Linux ] || sh scripts/ensure.sh bwrap bubblewrap || true

chromium:
	@sh scripts/ensure.sh "$(CHROMIUM)"

diagnostic-tools:
	@set -e; . scripts/node.sh; own="$$PWD/.diagnostic-tools"; \
		ensure_node 20 "$$own"; install_pinned tests/diagnostics "$$own"

.newest-tools:
	micromamba create -qy -p "$$PWD/$@" --override-channels -c conda-forge git=2.56.0 gh=2.102.0

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q uv

$(BIN)/taskplane: $(BIN)/uv pyproject.toml constraints.txt
	$(INSTALL) -e .
	@touch $@

$(READY): $(BIN)/uv pyproject.toml constraints.txt
	$(INSTALL) -e '.[ray]' --group dev
	@touch $@
