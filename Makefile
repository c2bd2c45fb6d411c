PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
NATIVE_SOURCES = $(shell find csrc tests -name '*.h' -o -name '*.cpp' -o -name '*.cu' -o -name '*.cuh')

SYSTEM_TESTS := container-test install-test races-test sanitizer-test slurm-test

.PHONY: repro test lint format docs cuda-compile gpu-check gpu-bundle install $(SYSTEM_TESTS)

repro: $(INSTALLED)
	$(BIN)/repro all --profile quick

test: $(INSTALLED)
	$(BIN)/pytest

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	@$(BIN)/clang-format --dry-run --Werror $(NATIVE_SOURCES)

format: $(INSTALLED)
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .
	@$(BIN)/clang-format -i $(NATIVE_SOURCES)

docs: $(INSTALLED)
	$(BIN)/python -m tools.docs

$(SYSTEM_TESTS): %-test: $(INSTALLED)
	$(BIN)/pytest tests/system/test_$*.py

# Needs no GPU.
cuda-compile: $(INSTALLED)
	$(BIN)/python -c "from repro.ops import build as b, native; \
	native.load(b.build(b.units(b.ALL_ARCHITECTURES))); print('CUDA built for', *b.ALL_ARCHITECTURES)"

gpu-check: $(INSTALLED)
	$(BIN)/python -m tools.gpu_check gpu-check

gpu-bundle: $(INSTALLED)
	$(BIN)/python -m tools.gpu_bundle gpu-check.tar.gz

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev,cuda]'
	touch $@
