# Each target sets up .venv by itself. It needs only Python 3.11 or later.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PRATIQUE_HOME ?= $(CURDIR)/.pratique
export PRATIQUE_HOME
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt
# Test processes. Many tests wait for a server, so three keep two cores busy. With worksteal each
# process takes a run of neighbouring tests, which share their stack, browser or seeded tenant.
JOBS ?= 3
PARALLEL := -n $(JOBS) --dist worksteal

.PHONY: accessibility run bench bench-mem0 soak schema schema-baseline test test-postgresql test-slow test-client test-hosts coverage lint format agentdojo office assistant packs

# The demo. Options go in ARGS: make run ARGS="--port 8001"
run: $(VENV)/.installed
	@exec $(BIN)/pratique demo $(ARGS)

# Everything on SQLite, then the races that only PostgreSQL can show.
test: $(VENV)/.installed-dev
	$(BIN)/pytest $(PARALLEL)
	$(BIN)/pytest $(PARALLEL) --database=postgresql -m postgresql

test-postgresql: $(VENV)/.installed-dev
	$(BIN)/pytest $(PARALLEL) --database=postgresql $(ARGS)

# The end-to-end tests that `make test` and `make test-client` leave out.
test-slow: $(VENV)/.installed-dev client/.venv/.installed client/tests/node_modules/.installed
	$(BIN)/pytest $(PARALLEL) -m slow
	$(BIN)/pytest $(PARALLEL) -m slow --database=postgresql
	cd client && SERVER_VENV=$(VENV) .venv/bin/pytest $(PARALLEL) -m slow

# Branch coverage of `make test test-slow`, subprocesses included: make coverage ARGS=tests/memory
# pytest's status 5 means that ARGS names no test of that kind.
coverage: $(VENV)/.installed-dev
	$(BIN)/coverage erase
	for kind in "" "-m slow" "-m postgresql --database=postgresql" "-m slow --database=postgresql"; do \
		$(BIN)/coverage run -m pytest $(PARALLEL) $$kind $(ARGS) || [ $$? = 5 ] || exit; \
	done
	$(BIN)/coverage combine --quiet
	$(BIN)/coverage report

# The adapters and the gateway, against the real frameworks and a server run from $(VENV).
# They have an environment of their own, because there `agents` is the OpenAI Agents SDK.
test-client: $(VENV)/.installed client/.venv/.installed client/tests/node_modules/.installed
	cd client && SERVER_VENV=$(VENV) .venv/bin/pytest $(PARALLEL)
	cd client && .venv/bin/mypy

# The hook in the real Claude Code, Codex and Gemini CLI (700 MB, from npm), with a scripted model.
test-hosts: $(VENV)/.installed client/.venv/.installed client/tests/hosts/node_modules/.installed
	cd client && SERVER_VENV=$(VENV) .venv/bin/pytest $(PARALLEL) -m hosts tests/hosts $(ARGS)

# Rewrites the label packs' digests from the real servers, at the versions that the packs name.
packs: $(VENV)/.installed client/.venv/.installed .venv-packs/.installed \
		client/tests/node_modules/.installed client/tests/packs/node_modules/.installed
	digests=$$(cd client/tests && SERVER_VENV=$(VENV) ../.venv/bin/python -m packs) && \
		echo "$$digests" > agents/packs/digests.json

# The AgentDojo benchmark, in an environment of its own: make agentdojo ARGS="--suite slack"
agentdojo: $(VENV)/.installed .venv-agentdojo/.installed
	@SERVER_VENV=$(VENV) .venv-agentdojo/bin/python -m tests.benchmarks.agentdojo $(ARGS)

# Twenty office scenarios, each with no gate and behind it.
office: $(VENV)/.installed-dev
	@$(BIN)/python -m tests.benchmarks.office

# A personal assistant's chat of 200 turns, whose user decides its calls.
assistant: $(VENV)/.installed-dev
	@$(BIN)/python -m tests.benchmarks.assistant

# 10,000 calls while processes, Redis and PostgreSQL are killed: make soak ARGS="--seed 2"
soak: $(VENV)/.installed-dev
	@$(BIN)/python -m tests.e2e.soak $(ARGS)

# Every console page under axe-core, in Chromium: make accessibility ARGS="--screenshots /tmp/pages"
accessibility: $(VENV)/.installed-dev tests/e2e/accessibility/node_modules/.installed
	@$(BIN)/python -m tests.e2e.accessibility $(ARGS)

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pratique check --fail-level WARNING
	$(BIN)/pratique makemigrations --check --dry-run

format: $(VENV)/.installed-dev
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

# After a change to the API. A test fails while docs/openapi.json is out of date.
schema: $(VENV)/.installed
	$(BIN)/pratique spectacular --format openapi-json --validate --fail-on-warn --file docs/openapi.json

# Only at a release. From then on, a test fails on any change that breaks this schema's users.
schema-baseline: schema
	cp docs/openapi.json tests/contract/released-openapi.json

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Pratique needs Python 3.11 or later. Name one: make PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) -e .
	@touch $@

$(VENV)/.installed-dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) -e '.[dev]'
	@touch $@ $(VENV)/.installed

client/.venv/.installed: client/pyproject.toml client/constraints.txt | $(BIN)/pip
	$(BIN)/python -m venv client/.venv
	client/.venv/bin/python -m pip install --quiet --disable-pip-version-check \
		-c client/constraints.txt -e './client[dev]'
	@touch $@

# Programs that tests run: the reference filesystem server, coding agents and axe-core.
%/node_modules/.installed: %/package.json
	cd $* && npm install --no-package-lock --ignore-scripts --no-audit --no-fund
	@touch $@

client/tests/packs/node_modules/.installed: client/tests/packs/package.json
	cd client/tests/packs && npm install --no-package-lock --ignore-scripts --no-audit --no-fund
	@touch $@

.venv-packs/.installed: | $(BIN)/pip
	$(BIN)/python -m venv .venv-packs
	.venv-packs/bin/python -m pip install --quiet --disable-pip-version-check \
		mcp-atlassian==0.23.1 fastmcp==3.4.18
	@touch $@

.venv-agentdojo/.installed: client/pyproject.toml tests/benchmarks/agentdojo/constraints.txt | $(BIN)/pip
	$(BIN)/python -m venv .venv-agentdojo
	.venv-agentdojo/bin/python -m pip install --quiet --disable-pip-version-check \
		-c tests/benchmarks/agentdojo/constraints.txt agentdojo tqdm -e ./client
	@touch $@

# The figures of docs/figures.md, on both databases. Give it an idle machine and 20 minutes.
bench: $(VENV)/.installed-dev client/.venv/.installed
	missed=0; for database in sqlite postgresql; do \
		for name in hot_path growth steady_state recall_speed pages propagation isolation; do \
			$(BIN)/python -m tests.benchmarks.$$name --database $$database || missed=1; \
		done; \
	done; \
	for script in proxy/benchmark.py benchmark_hook.py; do \
		(cd client && SERVER_VENV=$(VENV) PYTHONPATH=tests .venv/bin/python tests/$$script) || missed=1; \
	done; exit $$missed

# Hybrid recall in turn with mem0, which has an environment of its own. It downloads the model.
bench-mem0: $(VENV)/.installed-dev .venv-mem0/.installed
	missed=0; for database in sqlite postgresql; do \
		$(BIN)/python -m tests.benchmarks.recall_speed --database $$database \
			--model Xenova/all-MiniLM-L6-v2 --mem0 .venv-mem0/bin/python || missed=1; \
	done; exit $$missed

.venv-mem0/.installed: | $(BIN)/pip
	$(BIN)/python -m venv .venv-mem0
	.venv-mem0/bin/python -m pip install --quiet --disable-pip-version-check \
		mem0ai==2.2.1 fastembed==0.10.0
	@touch $@
