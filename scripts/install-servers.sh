#!/bin/sh
# Installs the servers and tools of the full tests from conda-forge, into .tools/servers.
set -eu
. scripts/common.sh

prefix="$PWD/.tools/servers"
missing=""
for package in mysql-server minio-server kubernetes-server kubernetes-client etcd docker-compose \
    prometheus actionlint; do
    set -- "$prefix/conda-meta/$package"-[0-9]*.json
    [ -e "$1" ] || missing="$missing $package"
done
[ -n "$missing" ] || exit 0

has micromamba || fail "The full tests need$missing, which micromamba installs from conda-forge.
Get it with 'brew install micromamba', or as the Mamba user guide says under Micromamba
Installation. Put it on PATH, then try again."
action=create
[ ! -d "$prefix/conda-meta" ] || action=install
echo "Installing$missing"
micromamba "$action" --yes --quiet --prefix "$prefix" --override-channels -c conda-forge $missing
