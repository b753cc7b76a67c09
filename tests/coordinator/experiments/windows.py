def window(concurrency=8, qps=1000, p99_ms=10, saturated=False, **fields):
    """As much of a window's receipt as is judged."""
    return {
        "concurrency": concurrency,
        "throughput": {"statement_qps": qps},
        "all_transactions": {"latency_ms": {"p99": p99_ms}},
        "driver": {"saturated": saturated},
        "open_loop": None,
        "failures": [],
        "outages": [],
        "leases": {"lost_workers": []},
    } | fields
