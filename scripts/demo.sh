#!/bin/sh
# Takes SCENARIO, or else a short trial, through all four stages. SIZE overrides its size.
set -eu
tipoc=.venv/bin/tipoc
scenario=${SCENARIO:-deploy/scenarios/demo.toml}

"$tipoc" init "$scenario" ${SIZE:+--set "size=$SIZE"}
"$tipoc" prepare "$scenario"
"$tipoc" run "$scenario"
"$tipoc" cleanup "$scenario"
