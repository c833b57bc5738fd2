PYTHON ?= python3
BIN := .venv/bin
UV := .tools/uv/bin/uv
UV_VERSION := 0.13.15

.PHONY: install demo test test-stack test-cluster test-installs soak lint breaking freeze stubs benchmarks

install: .venv/.installed

demo: install
	$(BIN)/kinemap demo

test: install
	$(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder

# Needs the servers that tests/stack/install.sh installs.
test-stack: install
	$(BIN)/pytest -n 2 --dist loadfile -m stack

test-cluster: install
	$(BIN)/pytest -m cluster

test-installs: install
	tests/installs.sh

soak: install
	tests/stack/install.sh
	$(BIN)/python -m benchmarks.soak $(if $(CLUSTER),--cluster)

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/buf lint

# Programs written against any released API must keep working.
breaking: install
	for api in tests/released/*.binpb; do $(BIN)/buf breaking --against $$api || exit; done

# At a release: adds this version's API and home to tests/released.
freeze: install
	$(BIN)/python -m tests.released.freeze

stubs: install
	proto/stubs.sh
	$(BIN)/python proto/reference.py > docs/api.md

# Rewrites the tables of docs/performance.md. ONLY names some of its sections.
benchmarks: install
	$(UV) sync --locked --inexact --compile-bytecode --group benchmarks
	$(BIN)/python -m benchmarks --data $(DATA) $(if $(ONLY),--only $(ONLY))

# uv gets an environment of its own, so that .venv holds exactly the lock file.
$(UV):
	$(PYTHON) -m venv .tools/uv
	.tools/uv/bin/pip install --quiet uv==$(UV_VERSION)

.venv/.installed: pyproject.toml uv.lock | $(UV)
	$(UV) sync --locked --compile-bytecode
	$(BIN)/python -m compileall -q services
	touch $@
