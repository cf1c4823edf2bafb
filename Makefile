PYTHON ?= $(shell cat .python-version)
UV := .tools/uv
# The small environment, for the demo and the quick tests, and the one with every extra. No dependency is compiled.
RUN := $(UV) run --locked --no-build --python $(PYTHON)
RUN_ALL := UV_PROJECT_ENVIRONMENT=.venv-all $(RUN) --all-extras --all-groups
# Without KEELWATCH_DATA, the tests on real data skip.
PYTEST_ALL := $(RUN_ALL) pytest -q $(if $(KEELWATCH_DATA),--no-skips)
PROTOS := $(shell find protos -name '*.proto')
SUITES := services watch fleet console deploy
FULL_TESTS := $(addprefix tests/,$(SUITES) training packaging)
# It holds an alarm to 10 s, so it runs alone.
TIMED_TEST := tests/fleet/test_voyage.py
# Each folder keeps to one worker. The tests on servers mostly wait, so they take more workers than there are cores.
SIDE_BY_SIDE := --dist loadgroup --no-loadscope-reorder --numprocesses
# Without cached bytecode, each of the many processes that the tests start would take seconds longer.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-all $(addprefix test-,$(SUITES)) stack bench soak lint generated servers browser deploy-tools python test-data

demo: python
	@$(RUN) keelwatch demo $(if $(FOOTAGE),"$(FOOTAGE)")

test: python
	$(RUN) pytest -q $(SIDE_BY_SIDE) 2 $(addprefix --ignore=,$(FULL_TESTS))

test-all: test-data lint servers browser deploy-tools
	OMP_NUM_THREADS=1 $(PYTEST_ALL) $(SIDE_BY_SIDE) 4 --ignore=$(TIMED_TEST)
	$(PYTEST_ALL) $(TIMED_TEST)

$(addprefix test-,$(SUITES)): test-%: servers
	$(PYTEST_ALL) tests/$*

test-data:
	@test -d "$(KEELWATCH_DATA)" || { echo "make test-all lets no test skip, so set KEELWATCH_DATA to the test data's directory" >&2; exit 1; }

test-console: browser
test-deploy: deploy-tools

stack: python
	stack/install.sh
	UV_PROJECT_ENVIRONMENT=.venv-stack $(RUN) --extra services python -m stack $(FOLDER)

bench: servers
	$(foreach name,$(or $(ONLY),peers cameras modes log fleet console holds commands),$(RUN_ALL) python -m benchmarks.$(name) &&) true

soak: servers
	$(RUN_ALL) python -m benchmarks.soak
	$(RUN_ALL) python -m benchmarks.liveness

servers: python
	stack/install.sh --for-tests

browser:
	tests/console/install.sh

deploy-tools:
	deploy/install-tools.sh

lint: python
	$(RUN_ALL) ruff check .
	$(RUN_ALL) ruff format --check .
	$(RUN_ALL) mypy
	$(RUN_ALL) lint-imports

generated: python
	$(RUN_ALL) python -m grpc_tools.protoc -Iprotos --python_out=services --pyi_out=services $(PROTOS)
	$(RUN_ALL) python scripts/derive_grading.py

python: $(UV)
	@scripts/ensure_python.sh $(UV) $(PYTHON)

# Not through pip or venv: Debian's Python has neither. Outside the clone, as pyenv's python3 fails inside it when the
# version in .python-version is not installed.
$(UV):
	@command -v python3 >/dev/null || { echo "Install Python $(PYTHON), then run make again." >&2; exit 1; }
	@cd / && python3 "$(CURDIR)/scripts/get_uv.py" "$(CURDIR)/$@"
