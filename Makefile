PYTHON ?= python3
BIN := .venv/bin
RUNTIME ?= cpu
INSTALL_TORCH = $(if $(findstring gpu,$(RUNTIME)),,$(BIN)/python deploy/install_torch.py $(BIN)/pip)

.PHONY: run test test-models test-live test-offline-1 test-offline-2 \
	test-throttled test-slow soak lint bench gpu weights calibration

run: .venv/.installed
	@$(BIN)/mien serve

# Three processes share the test files. Each takes the next one that no other has taken.
test: .venv/.installed-dev
	@share=$$(mktemp -d) && trap 'rm -rf "$$share"' EXIT && \
		$(MAKE) --no-print-directory -j4 lint test-live test-offline-1 test-offline-2 SHARE="$$share"

# Calls and pages run in real time and mostly wait, so the other tests run beside them and give way.
# A test that makes a call belongs in one of these places.
LIVE := tests/client tests/cli/test_bench.py tests/cli/test_demo.py $(addprefix tests/server/, \
	calls fleet sources telemetry api/test_kyc.py test_crashes.py test_draining.py)
# These files take longest, and must not be left to the end.
LONG := tests/training tests/cli tests/server/api tests/server/people
PYTEST = OMP_NUM_THREADS=1 $(1) $(BIN)/pytest $(if $(SHARE),--share="$(SHARE)")

# The tests start Python hundreds of times, and some machines forbid it to keep its bytecode.
test-models: .venv/.installed-dev
	$(BIN)/python -m compileall -q cli common detector profiles server storage streaming training
	DLIB_MODELS_URL= $(BIN)/mien models fetch

test-live: test-models
	$(call PYTEST) $(addprefix --first=,$(LIVE))

test-offline-1 test-offline-2: test-models
	$(call PYTEST,nice -n 10) $(addprefix --ignore=,$(LIVE)) $(addprefix --first=,$(LONG))

# As on a machine with a third of the CPU.
test-throttled: .venv/.installed-dev
	$(BIN)/python -m tests.throttled $(MAKE) test

# Debian's FFmpeg has no WHIP. Without micromamba, the tests look for these two programs on PATH.
test-slow: $(if $(shell command -v micromamba),build/senders/.installed build/bucket/.installed)

test-slow: $(if $(shell command -v npm),build/provider/.installed)

test-slow soak: .venv/.installed-dev
	$(BIN)/pytest -m $(subst test-,,$@)

bench: .venv/.installed build/mediapipe/.installed
	$(BIN)/mien bench --mediapipe build/mediapipe/bin/python $(if $(VIDEO),--video "$(VIDEO)")

# Installs and downloads nothing: it uses the Python that is named, and fails without a GPU.
gpu:
	$(PYTHON) -c 'import torch; torch.cuda.init()'
	$(PYTHON) -m pytest --confcutdir tests/gpu tests/gpu
	$(PYTHON) -m cli bench --device cuda --only inference

# Remakes the shipped basis, network and calibration, and the report of their error rates.
weights: export OMP_NUM_THREADS = 1
weights: .venv/.installed
	$(BIN)/mien track "$${MIEN_CORPUS:?name the folder with train, dev, seen, unenrolled and acted}/train" \
		--people 'hdtf*' --people 'grid*' --out build/features
	$(BIN)/mien train build/features --out detector/weights/small.safetensors
	@$(MAKE) --no-print-directory calibration

# Remakes only the shipped calibration and that report.
calibration: export OMP_NUM_THREADS = 1
calibration: .venv/.installed
	$(BIN)/mien evaluate $(foreach set,dev seen unenrolled acted,"$$MIEN_CORPUS/$(set)") \
		--background "$$MIEN_CORPUS/train" --everyday --false-alarms 0.01 --cache build/trials \
		--refit detector/weights/calibration.safetensors --out build/report

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

build/mediapipe/.installed:
	$(PYTHON) -m venv build/mediapipe
	build/mediapipe/bin/pip install mediapipe==0.10.21
	@touch $@

build/senders/.installed:
	micromamba create --yes --quiet --prefix "$(abspath $(@D))" \
		--override-channels --channel conda-forge 'ffmpeg=8.*=gpl*' 'mediamtx=1.17'
	@touch $@

build/bucket/.installed:
	micromamba create --yes --quiet --prefix "$(abspath $(@D))" \
		--override-channels --channel conda-forge seaweedfs
	@touch $@

build/provider/.installed:
	npm install --silent --no-audit --no-fund --prefix $(@D) oidc-provider@8
	@touch $@

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(0 if (3, 11) <= sys.version_info[:2] <= (3, 14) else \
		"mien needs Python 3.11 to 3.14. Name one: make run PYTHON=python3.12")'
	@$(PYTHON) -c 'import platform, sys; mac = platform.mac_ver()[0]; \
		sys.exit("On macOS, PyTorch needs Apple silicon and macOS 14 or later." if mac and \
		(platform.machine() != "arm64" or int(mac.split(".")[0]) < 14) else 0)'
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | $(BIN)/pip
	$(INSTALL_TORCH)
	$(BIN)/pip install --editable ".[$(RUNTIME)]"
	@touch $@

.venv/.installed-dev: pyproject.toml | $(BIN)/pip
	$(INSTALL_TORCH)
	$(BIN)/pip install --editable ".[$(RUNTIME),dev]"
	@touch $@ .venv/.installed
