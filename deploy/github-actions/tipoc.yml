# Fails a pull request that makes the database slower. Copy it to .github/workflows/ in the
# repository that holds your scenario, and set the repository's variable TIPOC_PACKAGE to what pipx
# should install: the path or the URL of tipoc's wheel or checkout.
#
# Each side is measured with its own version of the scenario, on a private MariaDB unless it names
# a server. Shared runners are noisy, so narrow the limits only on a machine of your own.
name: tipoc

on:
  pull_request:
    paths:
      - benchmark/**

permissions:
  contents: read

defaults:
  run:
    shell: bash

env:
  SCENARIO: benchmark/scenario.toml
  ROUNDS: 3
  MOST_SLOWER: 10%
  MOST_P99_WORSE: 25%

jobs:
  gate:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        with:
          ref: ${{ github.event.pull_request.base.sha }}
          path: base
          persist-credentials: false

      - uses: actions/checkout@v4
        with:
          path: change
          persist-credentials: false

      - name: Install
        env:
          TIPOC_PACKAGE: ${{ vars.TIPOC_PACKAGE }}
        run: |
          sudo apt-get update
          sudo apt-get install -y pipx python3-dev gcc pkg-config libmariadb-dev \
            mariadb-server-core mariadb-client-core
          pipx install "${TIPOC_PACKAGE:?Set this variable of the repository.}"

      - name: Load
        run: |
          for side in base change; do
            tipoc init "$side/$SCENARIO" --set name="$side"
            tipoc prepare "$side/$SCENARIO" --set name="$side"
          done

      # The sides take turns to go first, so that a machine that drifts favours neither.
      - name: Measure
        run: |
          sides=(base change)
          for _ in $(seq "$ROUNDS"); do
            for side in "${sides[@]}"; do
              tipoc run "$side/$SCENARIO" --set name="$side" --set label="$side" \
                --set pressure.restore=true
            done
            sides=("${sides[1]}" "${sides[0]}")
          done

      - name: Gate
        run: |
          tipoc-results diff -a runs/base/*/runs/* -b runs/change/*/runs/* \
            --fail-if-slower "$MOST_SLOWER" --fail-if-p99-worse "$MOST_P99_WORSE" 2>&1 |
            sed 's/^/    /' | tee -a "$GITHUB_STEP_SUMMARY"

      - name: Pack the evidence
        if: ${{ !cancelled() }}
        run: tipoc-results export runs/base/*/runs/* runs/change/*/runs/* -o evidence.tgz

      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: tipoc-evidence
          path: evidence.tgz

      - name: Clean up
        if: ${{ always() }}
        run: |
          for attempt in runs/*/attempt-*; do
            tipoc cleanup --attempt-root "$attempt"
          done
