"""The fixed mode: one window at one concurrency."""

from collections.abc import Mapping
from typing import Any

from coordinator.console import Console
from coordinator.run.bench import Bench
from shared.scenario.model import Scenario


def describe(scenario: Scenario) -> list[str]:
    pressure = scenario.pressure
    restore = ["Drop the tables, and restore the baseline."] if pressure.restore else []
    pace = f"{pressure.rate:g} tokens a second" if pressure.rate else "full speed"
    return [
        *restore,
        f"Run {pressure.concurrency} sessions at {pace}: {pressure.warmup:g} s of warm-up, "
        f"then {pressure.duration:g} s measured.",
    ]


def execute(bench: Bench) -> None:
    context = bench.context
    pressure = context.scenario.pressure
    result = bench.measure(pressure, context.scenario.target.session, restore=pressure.restore)
    context.failures += result.pop("failures")
    for warning in result.pop("warnings"):
        context.console.warn(warning)
    context.receipt |= result


def summarize(console: Console, receipt: Mapping[str, Any]) -> None:
    if not receipt.get("throughput", {}).get("executed_statement_count"):
        return
    families = {**receipt["transactions"], "all": receipt["all_transactions"]}
    console.table(
        ("transaction", "count", "p50 ms", "p90 ms", "p99 ms", "max ms", "retries", "errors"),
        [
            (
                family,
                f"{figures['count']:,}",
                *(f"{figures['latency_ms'][key]:,.2f}" for key in ("p50", "p90", "p99", "max")),
                f"{figures['retries']:,}",
                f"{figures['errors']:,}",
            )
            for family, figures in families.items()
            if figures["count"]
        ],
    )
    speed, audit = receipt["throughput"], receipt["audit"]
    console.say(
        f"{speed['statement_qps']:,.0f} statements/s, {speed['transactions_per_second']:,.0f} "
        f"transactions/s, {speed['trade_results_per_second']:,.1f} Trade-Results/s "
        f"over {speed['elapsed_seconds']:g} s",
        "bold",
    )
    if loop := receipt["open_loop"]:
        console.say(
            f"Tokens:   {loop['offered']:,} offered, {loop['completed']:,} completed, "
            f"{loop['dropped']:,} dropped; latency counts from each scheduled start"
        )
    console.say(
        f"Checks:   {sum(check['passed'] for check in audit)} of {len(audit)} audit checks passed, "
        f"{speed['blocked_statement_count']} statements blocked, "
        f"{receipt['outcomes']['errors']} errors, "
        f"{speed['required_min_qps']:,.0f} statements/s required"
    )
