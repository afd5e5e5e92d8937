# A thin front for scripts/ and the CMake presets. README.md says what each target is for.
.PHONY: all setup lab test test-slow lint format bench clean
.NOTPARALLEL:

# A compiler takes up to 1 GB here, and Ninja's default of two jobs more than cores does not help.
export CMAKE_BUILD_PARALLEL_LEVEL ?= $(shell nproc)
AS_ROOT := $(if $(filter 0,$(shell id -u)),,sudo)
PYTEST := $(AS_ROOT) /usr/bin/python3 -B -m pytest

all: setup build/build.ninja
	@cmake --build --preset release

setup:
	@scripts/setup

build/build.ninja:
	cmake --preset release

build/sanitize/build.ninja:
	cmake --preset sanitize

lab: all
	@scripts/tour

test: all build/sanitize/build.ninja
	@cmake --build --preset unit
	@cmake --build --preset sanitize
	build/bin/unit-tests --gtest_brief=1
	@# The system tests mostly wait, which leaves a core for the rest.
	(build/bin/pool-histories && build/sanitize/bin/pool-histories 20 1 && \
	  build/sanitize/bin/unit-tests --gtest_brief=1) >build/sanitize/tests.log 2>&1 & \
	  $(PYTEST) -m 'not slow'; system=$$?; \
	  wait $$!; sanitized=$$?; cat build/sanitize/tests.log; [ $$system$$sanitized = 00 ]

test-slow: all
	$(PYTEST) -m slow

lint: setup build/build.ninja
	@scripts/lint

format: setup
	@scripts/lint --format

bench: all
	build/bin/nimbus-bench --plot build/performance.svg

clean:
	rm -rf build
