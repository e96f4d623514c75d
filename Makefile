PYTHON ?= python3
VENV := .venv
# The training libraries take gigabytes, so checkouts share one environment for them.
export FRAMEWORKS_VENV ?= /var/tmp/kubesweep-frameworks
export PATH := $(CURDIR)/$(VENV)/bin:$(PATH)

.PHONY: demo test unit frameworks cluster lint generate constraints simulate benchmark benchmark-pausing

demo: $(VENV)/.demo  ## Tune the digits example on this machine
	kubesweep run examples/digits/experiment.yaml

test: lint unit cluster  ## Everything that can run here

lint: $(VENV)/.dev
	ruff check .
	ruff format --check .
	mypy
	lint-imports

unit: $(VENV)/.dev
	tests/run

frameworks: $(FRAMEWORKS_VENV)/.installed  ## PyTorch, Transformers, Lightning, Keras and Hydra, for the tests that use them

cluster: $(VENV)/.dev
	tests/cluster/run

simulate: $(VENV)/.dev  ## 10,000 schedules of crashes
	python -m tests.simulation 10000

benchmark: $(VENV)/.dev  ## The figures of docs/performance.md; needs the testbed
	benchmarks/operator/run

benchmark-pausing: $(VENV)/.dev frameworks  ## The figures of docs/checkpoints.md
	python -m benchmarks.pausing

generate: $(VENV)/.dev  ## After a change to the models
	python tools/generate.py
	python -m kubesweep.manifest.pod_schema

constraints: $(VENV)/bin/uv  ## After a change to the dependencies
	uv pip compile --quiet pyproject.toml --extra report --group dev --universal --python-version 3.11 \
		--no-header --no-annotate --output-file constraints.txt

$(VENV)/bin/uv:
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/pip install --quiet uv

INSTALL := $(VENV)/bin/uv pip install --quiet --compile-bytecode --python $(VENV)/bin/python --constraint constraints.txt

$(VENV)/.demo: pyproject.toml constraints.txt | $(VENV)/bin/uv
	$(INSTALL) --editable '.[report]'
	touch $@

$(VENV)/.dev: pyproject.toml constraints.txt | $(VENV)/bin/uv
	$(INSTALL) --editable '.[report]' --group dev
	@# As an installed wheel is. Under PYTHONDONTWRITEBYTECODE, each command would otherwise compile for 0.1 s.
	$(VENV)/bin/python -m compileall -q api client operator sidecar suggestion_service
	touch $@

$(FRAMEWORKS_VENV)/.installed: tests/frameworks/requirements.txt
	$(PYTHON) -m venv $(FRAMEWORKS_VENV)
	$(FRAMEWORKS_VENV)/bin/pip install --quiet --requirement $<
	touch $@
