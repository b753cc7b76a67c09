#!/bin/sh
# Installs tipoc and its development tools into .venv, unless they are already as pyproject.toml asks.
set -eu
. scripts/common.sh

stamp=.venv/installed-from.toml
if ! cmp -s pyproject.toml "$stamp"; then
    if [ ! -x .venv/bin/pip ]; then
        python=$(find_python) ||
            fail "Python 3.11 or later is needed, with venv and headers. Name it: make PYTHON=/path/to/it"
        "$python" -m venv .venv
    fi
    find_mysql_client || fail "pkg-config finds no MariaDB or MySQL client library. Run: make setup"
    echo "Installing tipoc into .venv"
    .venv/bin/python -m pip install --quiet --disable-pip-version-check --editable '.[dev]'
    cp pyproject.toml "$stamp"
fi
# Under PYTHONDONTWRITEBYTECODE, every process would otherwise parse the source again.
.venv/bin/python -m compileall -q coordinator shared worker
