# A coordinator serves metrics only while a stage lasts, so no rule here fires on its absence.
groups:
  - name: tipoc
    rules:
      - alert: TipocFrontEndDown
        expr: tipoc_front_ends_down > 0
        for: 10s
        labels:
          severity: critical
        annotations:
          summary: Workers cannot use a database address. Check that server and its log.

      - alert: TipocStalled
        expr: tipoc_stalled == 1
        for: 10s
        labels:
          severity: critical
        annotations:
          summary: Work is waiting and almost none finishes. Look for a lock or a paused server.

      - alert: TipocWorkerLost
        expr: tipoc_workers{state="fenced"} > min_over_time(tipoc_workers{state="fenced"}[5m])
        labels:
          severity: warning
        annotations:
          summary: A worker was lost in the last five minutes. tipoc-monitor names its host.

      - alert: TipocErrors
        expr: >-
          sum without (family) (rate(tipoc_errors_total[1m]))
          > 0.001 * sum without (family) (rate(tipoc_transactions_total[1m]))
        labels:
          severity: warning
        annotations:
          summary: Over 0.1% of transactions end in error. If that lasts, the run will fail.

      - alert: TipocDriverSaturated
        expr: tipoc_worker_cpu_max_cores > 0.85 and ignoring (phase) tipoc_window_phase{phase="measure"} == 1
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: A worker uses most of a core, so the driver may set the pace. Add workers.
