PYTHON ?= python3
# The release that the tests were written against.
TORCH ?= torch==2.13.0
DATA ?= ../shared/data
INSTALL = -m pip install --quiet --no-compile --disable-pip-version-check

# The install compiles nothing. Without a cache, every process that a test starts would compile torch again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint arm lowest newest versions speed

demo: .venv-demo/ready
	.venv-demo/bin/affectune demo

# More workers than two cores, since half of the tests' time is spent waiting for sensors and browsers.
test: .venv/ready
	.venv/bin/python -m pytest -q -n 4 --dist worksteal $(TESTS)

lint: .venv/ready
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy

arm: .venv/ready
	.venv/bin/python tools/check_arm.py

# The tests of what touches a dependency, on the oldest releases that are declared.
lowest: .venv/ready
	.venv/bin/python tools/check_versions.py lowest -- tests/test_format?.py tests/model tests/running \
		tests/sources tests/face tests/sinks tests/cli/test_options.py

# The tests of files and engines, on the newest Python and the newest releases.
newest: .venv/ready
	.venv/bin/python tools/check_versions.py newest -- tests/test_format?.py tests/model tests/running \
		tests/sources/files tests/sources/recording tests/face

versions: .venv/ready
	.venv/bin/python tools/check_versions.py

speed: .venv/ready
	.venv/bin/python $(INSTALL) -e ".[rivals]"
	.venv/bin/python -m tools.bench speed --data $(DATA)

.venv-demo/ready: pyproject.toml
	@echo "Setting up .venv-demo, once."
	@$(PYTHON) -m venv .venv-demo
	@.venv-demo/bin/python $(INSTALL) -e .
	@touch $@

.venv/ready: pyproject.toml
	$(PYTHON) -m venv .venv
	.venv/bin/python $(INSTALL) "$(TORCH)"
	.venv/bin/python $(INSTALL) -e ".[test]"
	@touch $@
