PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo install test test-slow lint

demo: install
	$(BIN)/ipo-tui demo

install: .venv/installed

.venv/installed: pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install -e '.[dev]'
	touch $@

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Two processes share the cores, so torch's idle threads must sleep and not spin.
# Many tests start a process, which should not have to compile the package again.
test: lint
	PYTHONDONTWRITEBYTECODE= OMP_WAIT_POLICY=passive $(BIN)/pytest -n 2 --dist worksteal

test-slow: install
	$(BIN)/pytest -m slow
