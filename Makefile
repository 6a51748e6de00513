# The front door. CMakeLists.txt describes the build, and docs/development.md these targets.
BUILD ?= build
CMAKE_OPTIONS ?=
PREFIX ?= /usr/local
FUZZ_SECONDS ?= 300
DIST = $(BUILD)/dist

JOBS := $(shell nproc)
PYTHON := $(BUILD)/venv/bin/python
C_FILES := $(wildcard include/*/*.h src/*/*.cl \
    $(addsuffix /*.[ch],src/* src/*/files cli cli/* bench examples python/tools tests tests/*))
PYTHON_FILES := bench examples python tests
TIDY_FILES := $(filter-out tests/device/cuda_api.c src/dsp/vkfft.c,$(filter %.c,$(C_FILES)))
# PoCL compiles each kernel for any size of group when subpix asks for a binary to cache. Unless it is
# told not to, it compiles the kernel once more for the size that is launched.
TEST_ENVIRONMENT := SUBPIX_CACHE_DIR=$(abspath $(BUILD))/kernels POCL_WORK_GROUP_SPECIALIZATION=0 \
    PYTHONPYCACHEPREFIX=$(abspath $(BUILD))/bytecode
# The leak check can crash on the thread-local memory of a driver that was loaded late.
SANITIZED := $(TEST_ENVIRONMENT) SUBPIX_SANITIZED=1 SUBPIX_ISA=baseline \
    ASAN_OPTIONS=intercept_tls_get_addr=0 \
    LSAN_OPTIONS=suppressions=$(CURDIR)/tests/leaks.supp:print_suppressions=0
CTEST := ctest --output-on-failure -j $(JOBS) --test-dir
STAGE_PYTHON := cmake --install $(BUILD) --component python --prefix $(BUILD)/python >/dev/null
PYTEST := $(PYTHON) -m pytest -q -n $(JOBS) --dist worksteal

# $(call build,FOLDER,OPTIONS,TARGET)
build = cmake -S . -B $(1) -G Ninja --log-level=WARNING $(CMAKE_OPTIONS) $(2) && cmake --build $(1) --target $(3)

.PHONY: all install deb wheel tests test-c test test-slow test-window test-wheel build-arm test-arm bench lint \
    keywords format build-asan build-tsan sanitize build-fuzz fuzz clean

all:
	$(call build,$(BUILD),,all)

install:
	$(call build,$(BUILD),-DCMAKE_INSTALL_PREFIX=$(PREFIX),install)

deb:
	$(call build,$(BUILD),,package)

# The wheel is made from the source archive, given the libraries that it needs, and then named for the
# oldest glibc that it runs on. Aravis and SDL load plug-ins of the system's, so they are left out.
wheel: $(BUILD)/venv/ready
	rm -rf $(DIST)
	$(PYTHON) -m build --outdir $(DIST) -Ccmake.define.SUBPIX_CAMERAS=OFF \
	    -Ccmake.define.SUBPIX_WINDOW=OFF >$(BUILD)/wheel.log
	PATH=$(abspath $(BUILD))/venv/bin:$$PATH $(PYTHON) -B python/tools/bundle.py $(DIST)/*.whl
	PATH=$(abspath $(BUILD))/venv/bin:$$PATH auditwheel repair $(DIST)/*.whl --wheel-dir $(DIST)
	rm $(DIST)/*-linux_*.whl

tests:
	$(call build,$(BUILD),-DSUBPIX_TESTS=ON,all)
	$(STAGE_PYTHON)

$(BUILD)/venv/ready: tests/requirements.txt
	python3 -m venv $(BUILD)/venv
	$(PYTHON) -m pip install --quiet --disable-pip-version-check --no-compile -r $<
	touch $@

test-c: tests
	$(TEST_ENVIRONMENT) $(CTEST) $(BUILD) -LE slow

test: test-c $(BUILD)/venv/ready
	$(TEST_ENVIRONMENT) SUBPIX_BUILD=$(BUILD) $(PYTEST) -m 'not slow' tests

test-slow: tests $(BUILD)/venv/ready
	$(TEST_ENVIRONMENT) $(CTEST) $(BUILD) -L slow
	$(TEST_ENVIRONMENT) SUBPIX_BUILD=$(BUILD) $(PYTEST) -m slow tests

# napari and Qt are large, and only these tests need them.
$(BUILD)/napari/ready: tests/window/requirements.txt
	python3 -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --disable-pip-version-check --no-compile -r $<
	touch $@

test-window: tests $(BUILD)/napari/ready
	$(TEST_ENVIRONMENT) SUBPIX_BUILD=$(BUILD) LIBGL_ALWAYS_SOFTWARE=1 \
	    xvfb-run -a -s '-screen 0 1400x900x24' $(BUILD)/napari/bin/python -m pytest -q tests/window

# This tests the packaging, which needs no optimiser. Such a wheel is kept apart from those to ship.
test-wheel: export CMAKE_ARGS := -DCMAKE_C_FLAGS_RELEASE=-O0
test-wheel: DIST = $(BUILD)/unoptimised-dist
test-wheel: wheel
	scripts/try-package $(DIST)/*.whl

$(BUILD)/arm-root/ready: scripts/arm-root
	rm -rf $(@D) && mkdir -p $(@D)
	scripts/arm-root $(@D)
	touch $@

build-arm test-arm: export ARM_ROOT := $(abspath $(BUILD))/arm-root
build-arm: $(BUILD)/arm-root/ready
	$(call build,$(BUILD)/arm,--toolchain cmake/aarch64.cmake -DSUBPIX_TESTS=ON,all)

# qemu does not report a program that fails to start, which the test of damaged videos needs.
test-arm: build-arm $(BUILD)/venv/ready
	$(CTEST) $(BUILD)/arm -R 'baseline|cpu|parts'
	$(TEST_ENVIRONMENT) SUBPIX_BUILD=$(BUILD)/arm SUBPIX_EMULATOR="$$(command -v qemu-aarch64) -L $$ARM_ROOT" \
	    $(PYTEST) -m 'not sweep' -k 'not (cuda or opencl or damaged_video)' \
	    tests/formats tests/shift tests/align/test_align_files.py tests/track/test_bead_files.py

# With system packages, so that a GPU's torch and cupy are found where they are installed.
$(BUILD)/peers/ready: bench/peers/requirements.txt
	python3 -m venv --system-site-packages $(BUILD)/peers
	$(BUILD)/peers/bin/python -m pip install --quiet --disable-pip-version-check -r $<
	touch $@

bench: all $(BUILD)/peers/ready
	$(STAGE_PYTHON)
	$(BUILD)/peers/bin/python -B bench/measure.py $(BUILD) >$(BUILD)/bench.jsonl
	$(BUILD)/peers/bin/python -B bench/report.py $(BUILD)/bench.jsonl docs

lint: $(BUILD)/venv/ready
	@clang-format --dry-run --Werror $(C_FILES)
	@printf '%s\n' $(TIDY_FILES) | xargs -P $(JOBS) -I FILE clang-tidy --quiet FILE -- \
	    -std=c11 -D_GNU_SOURCE -DISA=baseline -Iinclude -Isrc -Icli -Itests -fno-caret-diagnostics \
	    -Xclang -analyzer-config -Xclang max-nodes=30000 \
	    $$(pkg-config --cflags cairo libpng libtiff-4 netcdf hdf5 aravis-0.8 sdl2 | sed 's/-I/-isystem /g')
	$(PYTHON) -m ruff check --no-cache $(PYTHON_FILES)
	$(PYTHON) -m ruff format --no-cache --check $(PYTHON_FILES)
	$(PYTHON) -m mypy --strict --ignore-missing-imports --cache-dir=$(BUILD)/mypy \
	    bench/*.py bench/peers/*.py examples/*.py python
	shellcheck scripts/* .ci/run cli/subpix.bash examples/*.sbatch

# Python's lists of keywords follow the commands' option tables.
keywords: $(BUILD)/venv/ready
	$(call build,$(BUILD),,python-libraries)
	$(STAGE_PYTHON)
	PYTHONPATH=$(BUILD)/python $(PYTHON) -B python/tools/write_keywords.py >$(BUILD)/keywords.py
	cp $(BUILD)/keywords.py python/subpix/_keywords.py
	$(STAGE_PYTHON)

format: $(BUILD)/venv/ready
	@clang-format -i $(C_FILES)
	$(PYTHON) -m ruff format --no-cache $(PYTHON_FILES)

build-asan:
	$(call build,$(BUILD)/asan,-DSUBPIX_TESTS=ON -DSUBPIX_SANITIZE="address;undefined",all)

build-tsan:
	$(call build,$(BUILD)/tsan,-DSUBPIX_TESTS=ON -DSUBPIX_SANITIZE=thread,all)

# Without address randomisation, which the sanitizers of some compilers cannot start under.
sanitize: build-asan build-tsan $(BUILD)/venv/ready
	$(SANITIZED) setarch -R $(CTEST) $(BUILD)/asan \
	    -R 'parts|cpu|baseline|(piv_stages|piv_windows|stereo|track|shift).avx512|(vectors|queue|batches|align|focus|programs).opencl'
	$(SANITIZED) SUBPIX_BUILD=$(BUILD)/asan setarch -R $(PYTEST) tests \
	    --ignore tests/python --ignore tests/window --ignore tests/package \
	    -m 'not sweep' -k 'not (cuda or opencl or mpirun)'
	$(SANITIZED) setarch -R $(CTEST) $(BUILD)/tsan -R 'parts|queue.cpu|(queue|batches).opencl|piv.baseline|statistics'
	$(SANITIZED) SUBPIX_BUILD=$(BUILD)/tsan setarch -R $(PYTEST) -k 'not (cuda or opencl)' \
	    tests/run/test_recordings.py

build-fuzz:
	$(call build,$(BUILD)/fuzz,-DCMAKE_C_COMPILER=clang -DSUBPIX_TESTS=ON \
	    -DSUBPIX_SANITIZE="fuzzer-no-link;address;undefined",fuzz-readers)

fuzz: build-fuzz $(BUILD)/venv/ready
	PYTHONPATH=tests $(TEST_ENVIRONMENT) $(PYTHON) tests/formats/fuzz_seeds.py $(BUILD)/fuzz/corpus
	setarch -R $(BUILD)/fuzz/fuzz-readers $(BUILD)/fuzz/corpus -max_total_time=$(FUZZ_SECONDS) \
	    -max_len=4096 -timeout=20 -verbosity=0 -print_final_stats=1 -artifact_prefix=$(BUILD)/fuzz/

clean:
	rm -rf $(BUILD)
