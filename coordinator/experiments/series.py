"""What the modes of many windows share."""

from collections.abc import Mapping
from typing import Any

from coordinator.stages.stage import Context
from shared.scenario.model import PressureSettings

_OF_THE_WHOLE_RUN = ("server", "topology", "workers")


def take_in(context: Context, label: str, window: Mapping[str, Any]) -> None:
    """Make a window's failures and warnings the run's, and say how it went."""
    context.failures += [f"{label}: {failure}" for failure in window["failures"]]
    for warning in window["warnings"]:
        context.console.warn(f"{label}: {warning}")
    if "topology" in window and "topology" not in context.receipt:
        context.receipt |= {key: window[key] for key in _OF_THE_WHOLE_RUN}
    if window["failures"]:
        context.console.say(f"{label} failed. {window['failures'][0]}", "red")
    else:
        context.console.say("{}: {} statements/s, p99 {} ms.".format(label, *cells(window)), "bold")


def cells(window: Mapping[str, Any] | None) -> tuple[str, str]:
    """Statements a second and p99, for a table."""
    if not window or not window.get("throughput", {}).get("executed_statement_count"):
        return "-", "-"
    p99_ms = window["all_transactions"]["latency_ms"]["p99"]
    return f"{window['throughput']['statement_qps']:,.0f}", f"{p99_ms:,.2f}"


def timing(pressure: PressureSettings) -> str:
    return f"{pressure.warmup:g} s of warm-up, then {pressure.duration:g} s measured"
