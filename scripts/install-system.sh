#!/bin/sh
# Installs the system packages that are missing. With "server", the programs of the private MariaDB
# too, and with "dev", all that the quick tests need.
# With "full" or "bench", only those of that target. "bench postgresql" adds that server.
set -eu
. scripts/common.sh

debian="" homebrew=""
need() { debian="$debian $1" homebrew="$homebrew ${2:-}"; }

if [ "${1:-}" = full ]; then
    has tmux || need tmux tmux
    has pdftotext || need poppler-utils poppler
    find_postgresql || need postgresql postgresql@15
    has pgbouncer || need pgbouncer pgbouncer
    has prometheus-node-exporter || has node_exporter || need prometheus-node-exporter node_exporter
    if [ "$(uname)" = Linux ]; then
        has chromium || need chromium
        [ -e /usr/lib/galera/libgalera_smm.so ] || need galera-4
        has haproxy || [ -x /usr/sbin/haproxy ] || need haproxy
        has ip || need iproute2
        has nft || need nftables
        has datefudge || need datefudge
        has systemd-analyze || need systemd
    fi
elif [ "${1:-}" = bench ]; then
    has sysbench || need sysbench sysbench
    [ "${2:-}" != postgresql ] || find_postgresql || need postgresql postgresql@15
else
    [ -x .venv/bin/python ] || find_python >/dev/null ||
        need "python3 python3-venv python3-dev ca-certificates" python@3.13
    has cc || need "gcc libc6-dev"
    has openssl || need openssl openssl
    has pkg-config || need pkg-config pkgconf
    find_mysql_client || need libmariadb-dev mariadb-connector-c
    # Debian's core packages start no service. Homebrew does not link a versioned formula, so it
    # does not conflict with an installed mysql.
    if [ -n "${1:-}" ]; then
        find_mariadb_server || need "mariadb-server-core mariadb-client-core" mariadb@11.4
    fi
    if [ "${1:-}" = dev ]; then
        has mariadb-dump || need mariadb-client mariadb@11.4 # For the stand-in for BR.
    fi
fi
[ -n "$debian" ] || exit 0

if [ "$(uname)" = Darwin ]; then
    has brew || fail "Homebrew is needed to install$homebrew. Install it, then try again."
    has cc || fail "A C compiler is needed. Run: xcode-select --install"
    brew install $homebrew
elif has apt-get; then
    as_root=""
    if [ "$(id -u)" != 0 ]; then
        has sudo || fail "Packages are missing. As root, run: apt-get install$debian"
        as_root=sudo
    fi
    echo "Installing$debian"
    $as_root apt-get update -qq
    $as_root env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends $debian
else
    fail "Install this system's equivalents of these Debian packages, then try again:$debian"
fi
