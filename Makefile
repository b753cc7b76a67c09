# Each target first installs whatever it needs and this machine lacks.
BIN := .venv/bin
PYTEST := $(BIN)/pytest --dist loadfile --no-loadscope-reorder

.PHONY: help install install-server setup setup-full demo lint schema reference test test-full test-tidb bench

help:
	@echo "make demo        all four stages on a short trial; takes SIZE=1G or SCENARIO=FILE"
	@echo "make test        the linters and the quick tests"
	@echo "make test-full   the tests that need MySQL, MinIO, namespaces or a browser"
	@echo "make test-tidb   a small world on your TiDB; takes TIDB_URL=mysql://... and SET='KEY=VALUE ...'"
	@echo "make bench       the benchmarks; takes TPCE_MYSQL=FOLDER, and BENCH=--help lists more"
	@echo "make schema      write the JSON Schema anew, after a change to the types of the evidence"
	@echo "make reference   write docs/reference.md anew, after a change to a name that it lists"
	@echo "make install     only install tipoc; the commands are then in $(BIN)"
	@echo "make install-server   the same, with the MariaDB that serves when no target.url is set"
	@echo "make setup       all that, and the development tools"

install:
	@scripts/install-system.sh
	@scripts/install-python.sh

install-server: install
	@scripts/install-system.sh server

setup:
	@scripts/install-system.sh dev
	@scripts/install-python.sh dev

setup-full: setup
	@scripts/install-system.sh full
	@scripts/install-servers.sh

# SIZE and SCENARIO reach the script through the environment, so no shell reads them.
demo: install
	@scripts/demo.sh

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

schema: install
	$(BIN)/python -m coordinator.evidence.schema

reference: install
	$(BIN)/python -m scripts.reference

test: lint
	$(PYTEST) -m "not full" -n 3

# Most of these tests wait for much of their time, so four share two cores. The timed ones do not.
test-full: setup-full
	scripts/test-installed.sh $(PYTEST) -m "full and not timed" -n 4
	$(PYTEST) -m timed -n 2

# Both reach the trial through the environment, so that no command is echoed with a password.
test-tidb: install
	@scripts/install-python.sh dev
	@set -f; TIPOC_TEST_TIDB="$${TIDB_URL:-$${TIPOC_TEST_TIDB:-}}" $(BIN)/python -m tests.tidb_trial $${SET:-}

# TPCE_MYSQL reaches the benchmarks through the environment.
bench: setup
	@scripts/install-system.sh bench $(filter postgresql,$(BENCH))
	$(BIN)/python -m benchmarks $(BENCH)
