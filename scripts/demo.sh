#!/bin/sh
# Takes SCENARIO, or else a short trial, through all four stages. SIZE overrides its size.
set -eu
tipoc=.venv/bin/tipoc
scenario=${SCENARIO:-deploy/scenarios/demo.toml}

plan=$("$tipoc" init "$scenario" ${SIZE:+--set "size=$SIZE"} --dry-run 2>/dev/null) || true
case $plan in *"a private MariaDB"*) scripts/install-system.sh server ;; esac

"$tipoc" init "$scenario" ${SIZE:+--set "size=$SIZE"}
"$tipoc" prepare "$scenario"
"$tipoc" run "$scenario"
"$tipoc" cleanup "$scenario"
