#!/bin/sh
# Installs the tested versions of what tipoc needs into .venv. With "dev", the development tools too.
set -eu
. scripts/common.sh

wanted() { cat pyproject.toml constraints.txt; }

# Each stamp holds the two files as they were at its installation.
stamp=.venv/installed${1:+-$1}
if ! wanted | cmp -s - "$stamp"; then
    if [ ! -x .venv/bin/pip ]; then
        python=$(find_python) ||
            fail "Python 3.11 or later is needed, with venv and headers. Name it: make PYTHON=/path/to/it"
        "$python" -m venv .venv
    fi
    find_mysql_client || fail "pkg-config finds no MariaDB or MySQL client library. Run: make setup"
    echo "Installing tipoc${1:+ and the development tools} into .venv"
    rm -f .venv/installed .venv/installed-dev
    .venv/bin/python -m pip install --quiet --disable-pip-version-check \
        --constraint constraints.txt --editable ".[postgresql${1:+,$1}]"
    wanted >.venv/installed
    wanted >"$stamp"
fi
# Under PYTHONDONTWRITEBYTECODE, every process would otherwise parse the source again.
.venv/bin/python -m compileall -q coordinator shared worker
