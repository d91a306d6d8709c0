# Every target installs what it needs into .venv; only Python 3.11+ and make are assumed.
PYTHON ?= python3
EXTRA ?= $(if $(shell nvidia-smi -L 2>/dev/null),gpu,cpu)
BIN := .venv/bin
PACKAGES := actors client cluster engine learning serving

.PHONY: install demo lint test test-vllm test-cluster bench

# $(call environment,FOLDER,REQUIREMENTS). pip installs torch, since uv ignores pip's
# configuration, which is where a machine names its own build of it.
define environment
	$(PYTHON) -m venv $(1)
	$(1)/bin/pip install --quiet --constraint constraints.txt uv torch
	$(1)/bin/uv pip install --quiet --python $(1)/bin/python --constraint constraints.txt $(2)
endef

.venv/installed: pyproject.toml constraints.txt
	$(call environment,.venv,--editable ".[$(EXTRA)$(COMMA)dev]")
	@# mypy does not follow an editable install's import hook, so it gets the packages as links.
	mkdir -p .venv/links/manyhop
	for package in $(PACKAGES); do ln -sfn ../../../$$package .venv/links/manyhop/$$package; done
	touch $@
COMMA := ,

install: .venv/installed

demo: install
	$(BIN)/manyhop demo

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy

test: lint
	$(BIN)/pytest $(ARGS)
