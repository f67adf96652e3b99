# Needs Python 3.11 or later, git and make. The rest goes into .venv and ~/.cache/sampan.
# ARGS goes to pytest or the benchmarks, NINJA_ARGS to ninja: make build NINJA_ARGS="-k 0"

PYTHON ?= python3
JOBS ?= $(shell nproc)

BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(PATH)

INSTALLED := .venv/.installed
STB_TRIED := .venv/.stb-tried
APT = $(if $(filter 0,$(shell id -u)),,sudo -n) env DEBIAN_FRONTEND=noninteractive apt-get -qq
LINKS := $(addprefix python/sampan/,$(wildcard callbacks datasets hapi text vision))
CPP_FILES = $(wildcard $(shell git ls-files --cached --others --exclude-standard \
	'*.cpp' '*.h' '*.cuh' '*.inc'))
CONFIGURE = $(BIN)/cmake -S . -B $(@D) -G Ninja --log-level=WARNING \
	-DPython_EXECUTABLE=$(BIN)/python -DSAMPAN_DEVELOPER=ON
NINJA = $(BIN)/ninja -j $(JOBS) $(NINJA_ARGS)
PYTEST = $(BIN)/pytest -n $(JOBS) --maxprocesses 4 --dist worksteal

.NOTPARALLEL:
.PHONY: build setup demo wheel bench bench-gpu gpu-kit clean format lint lint-format lint-python \
	tidy tidy-all test test-engine test-python test-slow test-sanitize test-sanitize-kernels \
	test-python-slow reference compare-api

build: setup build/dev/.configured
	@$(NINJA) -C build/dev

setup: $(INSTALLED) | $(LINKS)

demo: build
	$(BIN)/python notebooks/demo.py

wheel: $(INSTALLED)
	$(BIN)/pip wheel --no-deps --wheel-dir dist .

bench: build
	$(BIN)/python benchmarks/run.py $(ARGS)

bench-gpu: build
	$(BIN)/python benchmarks/gpu.py $(ARGS)

gpu-kit: setup build/kit/.configured
	@$(NINJA) -C build/kit _engine
	$(BIN)/python tools/pack_gpu_kit.py

reference: build
	$(BIN)/python tools/reference.py build/reference

compare-api: build
	paddle=$$($(BIN)/python tools/environments.py paddle) && \
		$(BIN)/python tools/compare_api.py $$paddle/bin/python

clean:
	rm -rf build dist python/sampan/_engine.*.so python/sampan/_libs

format: setup
	$(BIN)/clang-format -i $(CPP_FILES)
	$(BIN)/ruff check --quiet --fix-only --select I
	$(BIN)/ruff format

lint: lint-format lint-python tidy

lint-format: setup
	@$(BIN)/clang-format --dry-run --Werror $(CPP_FILES)
	$(BIN)/ruff format --check

lint-python: setup
	$(BIN)/ruff check
	$(BIN)/mypy --package sampan
	$(BIN)/mypy benchmarks tools

tidy: build
	$(BIN)/python tools/tidy.py

tidy-all: build
	$(BIN)/python tools/tidy.py --all

test: build lint test-engine test-python

test-engine: build
	build/dev/engine_tests --gtest_brief=1

test-python: build
	$(PYTEST) $(ARGS)

test-slow: tidy-all test-sanitize test-sanitize-kernels test-python-slow

# An allocation that cannot be met must fail as it does without ASan, since tests provoke one.
test-sanitize: build/sanitize/.configured
	$(NINJA) -C build/sanitize engine_tests
	ASAN_OPTIONS=allocator_may_return_null=1 UBSAN_OPTIONS=print_stacktrace=1 \
		build/sanitize/engine_tests --gtest_brief=1

# The CUDA kernels, on the stand-in. Only it is built with ASan, which Python must therefore preload.
test-sanitize-kernels: build build/sanitize/.configured
	$(NINJA) -C build/sanitize cuda_stand_in
	lib=$$($(BIN)/python tools/environments.py toolchain)/lib && \
	LD_PRELOAD="$$lib/libasan.so $$lib/libstdc++.so" SAMPAN_CUDA_PATH=$(CURDIR)/build/sanitize/stand_in \
	ASAN_OPTIONS=detect_leaks=0:detect_stack_use_after_return=0 \
		$(PYTEST) --capture=sys -m slow tests/cuda/test_op_table.py $(ARGS)

test-python-slow: build
	torch=$$($(BIN)/python tools/environments.py torch) && \
	paddle=$$($(BIN)/python tools/environments.py paddle) && \
	SAMPAN_PEER_PYTHON_TORCH=$$torch/bin/python SAMPAN_PEER_PYTHON_PADDLE=$$paddle/bin/python \
		$(PYTEST) -m slow $(ARGS)

# The editable install only puts python/ on the path. The engine and the top-level packages are
# linked into python/sampan, so one C++ build serves Python and GoogleTest, new modules need no
# reinstall, and mypy sees the package as it is shipped.
$(INSTALLED): pyproject.toml | $(STB_TRIED)
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]' --config-settings wheel.cmake=false \
		--config-settings editable.mode=inplace --config-settings wheel.packages=python/sampan
	touch $@

# stb_image is not on conda-forge. Where apt is missing or would need a password, it is left out.
$(STB_TRIED):
	@test -e /usr/include/stb/stb_image.h || \
		{ $(APT) update; $(APT) install --no-install-recommends libstb-dev; } \
		</dev/null >/dev/null 2>&1 || \
		echo "libstb-dev could not be installed, so Pillow will read PNG, BMP and GIF."
	@mkdir -p $(@D) && touch $@

$(LINKS):
	ln -s ../../$(@F) $@

# A new toolchain invalidates everything in a build folder, the bundled libraries too.
build/dev/.configured: tools/environments.toml | $(INSTALLED)
	rm -rf $(@D)
	$(CONFIGURE) -DCMAKE_BUILD_TYPE=Release
	touch $@

build/sanitize/.configured: tools/environments.toml | $(INSTALLED)
	rm -rf $(@D)
	$(CONFIGURE) -DSAMPAN_SANITIZE=ON
	touch $@

# With the depth and the flags of build/dev, ccache has the engine's objects. SKBUILD keeps the links
# in python/sampan as they are.
build/kit/.configured: tools/environments.toml | $(INSTALLED)
	rm -rf $(@D)
	$$($(BIN)/python tools/environments.py kit-python)/bin/python -m venv --without-pip $(@D)/venv
	$(BIN)/pip --python $(@D)/venv install --quiet \
		$$($(BIN)/pip freeze | grep -E '^(pybind11|py-rattler|patchelf)==')
	$(BIN)/pip install --quiet --no-compile --target $(@D)/site cloudpickle filelock tqdm
	$(CONFIGURE) -DCMAKE_BUILD_TYPE=Release -DPython_EXECUTABLE=$(CURDIR)/$(@D)/venv/bin/python \
		-DSKBUILD=ON
	touch $@
