#!/bin/sh
# Installs a wheel into a new environment outside the checkout, for the tests that use it.
# Its arguments are the command that runs them.
set -eu
outside=$(mktemp -d)
trap 'chmod -R u+w "$outside"; rm -rf "$outside"' EXIT
. scripts/common.sh
find_mysql_client

pip() { .venv/bin/python -m pip --quiet --disable-pip-version-check "$@"; }
pip wheel --no-deps --wheel-dir "$outside" .
.venv/bin/python -m venv --without-pip "$outside/env"
pip --python "$outside/env" install --constraint constraints.txt "$outside"/tipoc-*.whl
chmod -R a-w "$outside/env"
TIPOC_TEST_INSTALLED="$outside/env" "$@"
