"""What the report works out over all of a run's windows."""

from collections.abc import Callable, Sequence
from statistics import median

from attrs import define

from coordinator.report.evidence import Document, Evidence, Window

MOST_WORKERS = 16


@define
class Check:
    name: str
    detail: str
    passed: int = 0
    failed: int = 0


def featured(evidence: Evidence) -> list[Window]:
    """The windows shown in detail: the last of each side, the ceiling's step, or else the last."""
    windows = [window for window in evidence.windows if window.measured] or evidence.windows
    if evidence.mode == "compare":
        last = {window.label[-1]: window for window in windows}
        return [last[side] for side in sorted(last)]
    at = evidence.receipt.get("ceiling", {}).get("concurrency")
    return ([window for window in windows if window.result["concurrency"] == at] or windows)[-1:]


def checks(windows: Sequence[Window], of: Callable[[Document], list[Document]]) -> list[Check]:
    """Each check over all windows, failed ones first, with the words of its first failure."""
    found: dict[str, Check] = {}
    for window in windows:
        for each in of(window.result):
            check = found.setdefault(each["name"], Check(each["name"], each["detail"]))
            if not each["passed"] and not check.failed:
                check.detail = f"In {window.label}: " * bool(window.label) + each["detail"]
            check.passed += each["passed"]
            check.failed += not each["passed"]
    return sorted(found.values(), key=lambda check: not check.failed)


def notable_workers(workers: Sequence[Document]) -> list[Document]:
    """Of a large fleet, the lost and the most strained."""

    def strain(worker: Document) -> tuple[bool, float]:
        return worker["lost"], worker["cpu_share"] + worker["lag_share"] + worker[
            "lease_wait_share"
        ]

    shown = sorted(workers, key=strain, reverse=True)[:MOST_WORKERS]
    return sorted(shown, key=lambda worker: (len(worker["id"]), worker["id"]))


def family_medians(pairs: Sequence[Document]) -> dict[str, list[dict[str, float]]]:
    """For each transaction that ran on both sides of some valid pair, A's medians and then B's."""
    medians = {}
    valid = [(x["a"]["transactions"], x["b"]["transactions"]) for x in pairs if x["ratio"]]
    for name in valid[0][0]:
        if ran := [(a[name], b[name]) for a, b in valid if a[name]["count"] and b[name]["count"]]:
            medians[name] = [
                {key: median(each["latency_ms"][key] for each in side) for key in ("p50", "p99")}
                | {"retries": median(each["retries"] for each in side)}
                for side in zip(*ran, strict=True)
            ]
    return medians


def differing_variables(a: Window, b: Window) -> dict[str, tuple[str | None, str | None]]:
    servers = a.result["server"], b.result["server"]
    first, second = (each["variables"] | {"version": each["version"]} for each in servers)
    both = {name: (first.get(name), second.get(name)) for name in sorted({*first, *second})}
    return {name: values for name, values in both.items() if values[0] != values[1]}
