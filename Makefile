# PYTHON only installs uv, which then builds .venv with the version in .python-version.
PYTHON ?= python3
STUBS ?= .
BIN := .venv/bin
UV := .uv/bin/uv
UV_VERSION := 0.14.1
INSTALL := $(UV) pip install --quiet --python .venv --constraints constraints.txt --editable
export UV_COMPILE_BYTECODE ?= 1

.PHONY: install demo test test-fast lint constraints stubs bench reference results

# From /, since pyenv reads .python-version and refuses to run if it lacks that version.
$(UV):
	cd / && $(PYTHON) -m venv --clear "$(CURDIR)/.uv"
	.uv/bin/python -m pip install --quiet uv==$(UV_VERSION)

.venv/created: .python-version | $(UV)
	$(UV) venv --quiet --clear --seed .venv
	touch $@

.venv/runtime-installed: .venv/created pyproject.toml constraints.txt | $(UV)
	@echo "Installing into .venv. PyTorch is large, so the first download takes a few minutes."
	$(INSTALL) .
	touch $@

.venv/dev-installed: .venv/runtime-installed | $(UV)
	$(INSTALL) '.[dev]'
	touch $@

install: .venv/dev-installed

demo: .venv/runtime-installed
	$(BIN)/rts match gadt ddqn --scenario duel --games 1000 --gif demo.gif

test: install
	$(BIN)/pytest --numprocesses 3 --dist worksteal

test-fast: install
	$(BIN)/pytest --numprocesses 2 --dist worksteal -m "not slow"

node_modules/.package-lock.json: package-lock.json
	npm ci --ignore-scripts --no-audit --no-fund

lint: install node_modules/.package-lock.json
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	npm run --silent lint

constraints: | $(UV)
	$(UV) pip compile --quiet --universal --python-version $$(cat .python-version) --all-extras \
		--upgrade --no-annotate --custom-compile-command "make constraints" \
		--output-file constraints.txt pyproject.toml

stubs: install
	PATH="$(BIN):$$PATH" $(BIN)/python -m grpc_tools.protoc --proto_path=. --python_out=$(STUBS) \
		--grpc_python_out=$(STUBS) --mypy_out=quiet:$(STUBS) --mypy_grpc_out=quiet:$(STUBS) \
		rts_arena/proto/agent.proto rts_arena/proto/arena.proto

bench: install
	$(BIN)/python benchmarks/run.py

reference: install
	$(BIN)/python docs/build.py reference

results: install
	$(BIN)/rts reproduce --out reproduced/full
	$(BIN)/python docs/build.py results reproduced/full
