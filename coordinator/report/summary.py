"""What the report works out over all of a run's windows."""

from collections.abc import Callable, Sequence

from attrs import define

from coordinator.report.evidence import Document, Evidence, Window

MOST_WORKERS = 16


@define
class Check:
    name: str
    detail: str
    passed: int = 0
    failed: int = 0


def featured(evidence: Evidence) -> Window | None:
    """The window that is shown in detail. It is never chosen for being the best."""
    measured = [window for window in evidence.windows if window.measured]
    at = (evidence.receipt.get("ceiling") or {}).get("concurrency")
    at_ceiling = [window for window in measured if window.result["concurrency"] == at]
    return next(reversed(at_ceiling or measured or evidence.windows), None)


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
