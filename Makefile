PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
EXTRAS := sweeps,onnx,losses,tensorboard,video,dev

.PHONY: install demo test test-lowest lint bench gpu-check

install: $(INSTALLED)

$(INSTALLED): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --editable ".[$(EXTRAS)]"
	touch $@

demo: install
	$(BIN)/python -m vehreid.run stage=contrastive

test: install
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

# Every dependency at the lowest version that pyproject.toml declares.
test-lowest:
	$(PYTHON) -m venv .venv-lowest
	grep -oE '"[A-Za-z0-9_-]+>=[0-9.]+' pyproject.toml | sed '/setuptools/d; s/"//; s/>=/==/' > .venv-lowest/pins.txt
	.venv-lowest/bin/pip install --constraint .venv-lowest/pins.txt --editable ".[$(EXTRAS)]"
	OMP_NUM_THREADS=1 .venv-lowest/bin/pytest --numprocesses 2 --dist loadfile

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: install
	$(BIN)/python -m experiments.bench $(ARGS)

gpu-check: install
	$(BIN)/python -m experiments.gpu_check $(ARGS)
