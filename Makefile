# A thin front for scripts/ and the CMake presets. docs/contributing.md says what each target is for.
.PHONY: all programs lab test test-slow test-arm64 test-histories test-offload test-full node-image sanitize chaos fuzz lint format bench packages clean
.NOTPARALLEL:

# A compiler takes up to 1 GB here, and Ninja's default of two jobs more than cores does not help.
export CMAKE_BUILD_PARALLEL_LEVEL ?= $(shell nproc)
AS_ROOT := $(if $(filter 0,$(shell id -u)),,sudo)
PYTHON_TESTS := /usr/bin/python3 -B -m pytest
PYTEST := $(AS_ROOT) $(PYTHON_TESTS)

all: setup-build build/build.ninja
	@cmake --build --preset release

# All but the benchmarks.
programs: setup-build build/build.ninja
	@cmake --build --preset programs

setup-%:
	@scripts/setup $*

build/build.ninja:
	cmake --preset release

build/%/build.ninja:
	cmake --preset $*

lab: programs
	@scripts/tour

test: programs setup-test
	@# The system tests mostly wait, which leaves a core for the rest.
	nice -n 19 sh -ec 'cmake --build --preset unit; build/bin/unit-tests --gtest_brief=1; \
	  build/bin/pool-histories; build/bin/controller-histories' >build/unit-tests.log 2>&1 & \
	  $(PYTEST) -m 'not slow and not full'; system=$$?; \
	  wait $$!; unit=$$?; cat build/unit-tests.log; [ $$system$$unit = 00 ]

test-slow: packages setup-test-slow
	$(PYTEST) -m 'slow and not full'

test-arm64: setup-packages setup-test-slow build/arm64/build.ninja
	@cmake --build --preset arm64-tests
	qemu-aarch64 -L build/tools/arm64 build/arm64/bin/dpu-tests --gtest_brief=1

test-histories: programs sanitize
	@cmake --build --preset unit
	build/sanitize/bin/controller-histories 2 1
	build/bin/controller-histories 300 1000

# The system tests, with the model of the embedded switch in each DPU.
test-offload: programs setup-test
	$(AS_ROOT) env NIMBUS_TEST_OFFLOAD=1 $(PYTHON_TESTS) -m 'not slow and not full'

# A part is a file of tests/system, such as vms for test_vms.py. The default is all of them,
# with test-arm64, sanitize, test-histories and test-offload. Only what the chosen parts need is built.
PARTS ?=
for_parts = $(if $(if $(PARTS),$(filter $(1),$(PARTS)),all),$(2))
test-full: all setup-test-full $(if $(PARTS),,test-arm64 test-histories test-offload) \
    $(call for_parts,chart packages newer_debian,packages) \
    $(call for_parts,vms node_image ssh,build/images/debian-12/nodeimage.yaml) \
    $(call for_parts,mixed_releases,build/releases/d1cc057/bin/nimbus)
	$(AS_ROOT) env PATH="$$PATH" AI_CLOUD_VALIDATION="$$AI_CLOUD_VALIDATION" $(PYTHON_TESTS) \
	  -m 'slow or full' $(PARTS:%=tests/system/test_%.py)

build/releases/%/bin/nimbus:
	scripts/build-release $* build/releases/$*

OPTIONS ?=
node-image: programs
	@$(AS_ROOT) scripts/node-image $(OPTIONS)

build/images/debian-12/nodeimage.yaml: scripts/node-image build/bin/nimbus-agent build/bin/nimbus-tunnel \
    $(shell find packaging/node-image -type f)
	$(AS_ROOT) scripts/node-image >/dev/null

sanitize: setup-sanitize build/sanitize/build.ninja
	@cmake --build --preset sanitize
	build/sanitize/bin/unit-tests --gtest_brief=1
	build/sanitize/bin/pool-histories 20 1

SEED ?= $(shell date +%s)
STEPS ?= 600
chaos: programs setup-test
	$(AS_ROOT) env NIMBUS_CHAOS_SEED=$(SEED) NIMBUS_CHAOS_STEPS=$(STEPS) $(PYTHON_TESTS) -s \
	  tests/system/test_chaos.py

fuzz: setup-sanitize
	@scripts/fuzz

lint: setup-lint
	@scripts/lint

format: setup-lint
	@scripts/lint --format

bench: all setup-bench build/releases/d1cc057/bin/nimbus
	build/bin/nimbus-bench --plot build/performance.svg \
	  --release build/releases/d1cc057/nimbus-controller

packages: all setup-packages build/arm64/build.ninja
	@cmake --build --preset arm64
	@scripts/packages

clean:
	rm -rf build
