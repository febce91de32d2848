PYTHON ?= python3
BIN := .venv/bin

.PHONY: run demo test test-slow lint docs bench

run: .venv/.run
	$(BIN)/debriefd run $(ARGS)

demo: .venv/.run
	$(BIN)/debriefd demo

# The tests wait for disks and other processes about as long as they compute.
test: .venv/.dev
	$(BIN)/pytest -n 4 -m "not slow" $(ARGS)

test-slow: .venv/.dev
	$(BIN)/pytest -n auto --dist loadfile -m slow $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	mkdir -p .mypy && ln -sfn .. .mypy/debriefd
	$(BIN)/mypy

docs: .venv/.run
	$(BIN)/python docs/generate.py

bench: .venv/.run
	$(BIN)/python -m benchmarks.speed $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.run: pyproject.toml setup.py constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet -c constraints.txt -e .
	touch $@

.venv/.dev: pyproject.toml setup.py constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet -c constraints.txt -e '.[dev]'
	touch $@ .venv/.run
