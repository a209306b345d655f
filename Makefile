PYTHON ?= python3
BIN := .venv/bin
READY := .venv/installed

.PHONY: demo test test-slow lint tools sandbox test-agents test-hosts test-trackers chaos bench screenshots lock

demo: tools
	@$(BIN)/wavedeck demo

test: lint tools sandbox
	@sh .ci/install-tool gh
	$(BIN)/pytest -n 5 --dist worksteal -q -m "not slow"

test-slow: tools sandbox
	@sh .ci/install-tool gh
	$(BIN)/pytest -n 5 --dist worksteal -q -m slow

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-agents: tools sandbox
	$(BIN)/pytest tests/real_agents

test-hosts: tools
	$(BIN)/python -m tests.real_hosts.up -- pytest tests/real_hosts

test-trackers: tools
	@sh .ci/install-tool gh
	$(BIN)/pytest tests/real_trackers

chaos: tools
	$(BIN)/python -m tests.chaos

bench: tools sandbox
	$(BIN)/python -m tests.bench

screenshots: tools
	$(BIN)/python -m tests.screenshots

tools: $(READY)
	@sh .ci/install-tool tmux

# Where it cannot be had, the tests that need it are skipped, and say why.
sandbox:
	@[ "$$(uname)" != Linux ] || sh .ci/install-tool bwrap bubblewrap || true

lock: $(READY)
	$(BIN)/pip install --quiet uv
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --extra dev --no-header pyproject.toml -o requirements.lock

$(READY): pyproject.toml requirements.lock
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -r requirements.lock
	$(BIN)/pip install --quiet --no-deps --editable .
	@touch $@
