"""Whether a window kept to its scenario's limits on latency. No I/O."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from coordinator.evidence.experiments import CeilingRun, LatencyLimit, RampRun
from coordinator.evidence.findings import Finding, failure
from coordinator.evidence.window import Latency, WindowResult
from coordinator.scenario.model import PressureSettings
from coordinator.scenario.row_keys import ALL, MaxLatency, by_type, mix_of
from shared.base.finding_codes import Code
from shared.base.phrases import counted


class Breach(NamedTuple):
    limit: LatencyLimit
    ms: float

    def __str__(self) -> str:
        return (
            f"{self.limit.subject} was {self.ms:,.2f} ms, past the {self.limit.ms:g} ms of "
            f"pressure.{self.limit.key}"
        )


def limits_of(pressure: PressureSettings) -> tuple[LatencyLimit, ...]:
    given: dict[Literal["p90", "p99"], MaxLatency] = {
        "p99": pressure.max_p99,
        "p90": pressure.max_p90,
    }
    return tuple(
        LatencyLimit(percentile, kind, round(seconds * 1000, 9))
        for percentile, limit in given.items()
        for kind, seconds in sorted(by_type(limit, mix_of(pressure.mix)).items())
    )


def latencies_of(window: WindowResult) -> dict[str, Latency]:
    types = {**window.transactions, ALL: window.all_transactions}
    return {kind: figures.latency_ms for kind, figures in types.items()}


def _measured_ms(latencies: Mapping[str, Latency], limit: LatencyLimit) -> float | None:
    latency = latencies.get(limit.transaction)
    if latency is None:
        return None
    return latency.p90 if limit.percentile == "p90" else latency.p99


def breaches(latencies: Mapping[str, Latency], limits: Sequence[LatencyLimit]) -> list[Breach]:
    found = (Breach(limit, _measured_ms(latencies, limit) or 0) for limit in limits)
    return [each for each in found if each.ms > each.limit.ms]


def unmeasured(window: WindowResult, limits: Sequence[LatencyLimit]) -> list[Finding]:
    latencies = latencies_of(window)
    kinds = (x.transaction for x in limits if _measured_ms(latencies, x) is None)
    return [
        failure(
            Code.LIMIT_NOT_MEASURED,
            f"No {kind} transaction was measured, so its latency limit is not shown to be met. "
            "Lengthen pressure.duration.",
        )
        for kind in dict.fromkeys(kinds)
    ]


def unmet_limits(windows: Sequence[WindowResult], limits: Sequence[LatencyLimit]) -> list[str]:
    """A sentence for each limit that is not shown to be met in every one of the windows."""
    found = []
    for limit in limits:
        measured = [_measured_ms(latencies_of(window), limit) for window in windows]
        of_all = f"of {counted(len(windows), 'trial')}"
        if past := [ms for ms in measured if ms is not None and ms > limit.ms]:
            worst = "At worst, " if past[1:] else "There, "
            found.append(
                f"A latency limit was missed in {len(past)} {of_all}. "
                f"{worst}{Breach(limit, max(past))}."
            )
        elif lacking := measured.count(None):
            found.append(
                f"In {lacking} {of_all}, no {limit.transaction} transaction was measured, so its "
                "latency limit is not shown to be met."
            )
    return found


def unmeasured_in_search(result: CeilingRun | RampRun) -> list[Finding]:
    """In the step that is quoted. A faster one may have been measured, and be past the limit."""
    quoted = result.best_step if isinstance(result, CeilingRun) else None
    best = quoted or max(result.steps, key=lambda step: step.qps)
    return unmeasured(best, result.search.latency_limits) if best.measured else []


def limit_findings(window: WindowResult, pressure: PressureSettings) -> list[Finding]:
    """A fixed run's findings on its limits. A window that was cut short has failed already."""
    if window.broke_off or not window.measured:
        return []
    limits = limits_of(pressure)
    broken = map(str, breaches(latencies_of(window), limits))
    failures = [failure(Code.LATENCY_LIMIT, f"{text[0].upper()}{text[1:]}.") for text in broken]
    return [*failures, *unmeasured(window, limits)]
