"""A run either stands, with every window checked, or owns up to failing and counts for nothing."""

from collections.abc import Callable
from typing import Literal

from attrs import Factory, define

from coordinator.guard import modes, windows
from coordinator.guard.checks import Check, Document, check, require, require_same
from coordinator.guard.root import Root, claims_pass, is_present_build
from coordinator.guard.windows import Window

_PROFILE_FIELDS = ("name", "dimensions", "hot_set_size", "skew", "lineage_seed")


@define
class Run:
    name: str  # Such as runs/0001.
    outcome: Literal["passed", "too_slow", "failed", "interrupted", "rejected"] = "rejected"
    mode: str | None = None
    detail: str = ""
    windows: list[Window] = Factory(list)
    checks: list[Check] = Factory(list)

    @property
    def stands(self) -> bool:
        """One that only missed its scenario's minimum rate is still a true measurement."""
        return self.outcome in ("passed", "too_slow")


def judge_run(root: Root, name: str) -> Run:
    run = Run(name)
    run.checks.append(check(f"{name} receipt", _read, root, run))
    if run.stands:
        for find in windows.CHECKS:
            run.checks.append(check(f"{name} {find.__name__}", _in_each, run.windows, find))
        run.checks.append(check(f"{name} verdict", modes.verdict, root, name, run.windows))
    failed = [each for each in run.checks if not each.passed]
    run.detail = (failed or run.checks[-1:])[0].detail
    if failed:
        run.outcome = "rejected"
    return run


def _read(root: Root, run: Run) -> str:
    if not root.has(f"{run.name}/receipt.json"):
        require(not root.has(f"{run.name}/intervals.csv"), "It measured, and has no receipt.")
        run.outcome = "interrupted"
        return "It left no receipt, and counts for nothing."
    receipt = root.receipt(run.name)
    run.mode = receipt.get("mode")
    if not claims_pass(receipt) and not _only_too_slow(receipt):
        run.outcome = "interrupted" if receipt["status"] == "interrupted" else "failed"
        return " ".join(["It did not pass, and counts for nothing.", *receipt["failures"][:2]])
    _require_as_planned(root, run.name, receipt)
    run.windows = _windows(root, run.name, receipt)
    run.outcome = "passed" if claims_pass(receipt) else "too_slow"
    return f"A {run.mode} run of {len(run.windows)} window(s), as its manifest planned."


def _only_too_slow(receipt: Document) -> bool:
    speed = receipt.get("throughput")
    return bool(
        speed
        and (receipt["status"], len(receipt["failures"])) == ("fail", 1)
        and speed["statement_qps"] < speed["required_min_qps"]
        and not windows.failures_apart_from_speed(receipt)
    )


def _require_as_planned(root: Root, run: str, receipt: Document) -> None:
    name = f"{run}/manifest.json"
    plan, prepared = root.document(name, "run_manifest"), root.prepared
    root.require_ours(name, plan)
    for document in (plan, receipt):
        require_same("The run's number", f"runs/{document['run']}", run, "its folder")
        require(document["world"] == root.manifest["world"], "Its world is not the attempt's.")
        require_same("The mode", document["mode"], plan["scenario"]["pressure"]["mode"], name)
    for key in ("size", "seed"):
        require_same(f"The {key}", plan["scenario"][key], root.manifest[key], "the attempt")
    for key in _PROFILE_FIELDS:
        stated, planned = receipt["workload_profile"][key], plan["workload_profile"][key]
        require_same(f"workload_profile.{key}", stated, planned, name)
    load, rows = receipt["prepare_load"], sum(t["rows"] for t in prepared["tables"].values())
    require(
        (load["tables"], load["rows"], load["source"])
        == (len(prepared["tables"]), rows, prepared["source"]),
        "Its prepare_load is not that of prepare.json.",
    )


def _windows(root: Root, run: str, receipt: Document) -> list[Window]:
    """Receipt, journal and intervals must hold the same ones, so that none can be left out."""
    stated = modes.stated_windows(receipt)
    journal, seconds = root.journal(run), root.intervals(run)
    numbers, records = [each["window"] for each in stated], journal.replay.windows
    require(numbers, "It has no window.")
    opened = [record.opened["window"] for record in records]
    require_same("The list of windows", numbers, opened, "the journal")
    require_same("The list of windows", numbers, sorted(seconds), "intervals.csv")
    return [
        Window(
            each,
            seconds[number],
            record,
            journal.phases_at_s.get(number, {}),
            journal.replay.problems,
            root.prepared,
            is_present_build(receipt),
        )
        for number, each, record in zip(numbers, stated, records, strict=True)
    ]


def _in_each(all_windows: list[Window], find: Callable[[Window], str]) -> str:
    if len(all_windows) == 1:
        return find(all_windows[0])
    for window in all_windows:
        found = check("", find, window)
        require(found.passed, f"Window {window.stated['window']}: {found.detail}")
    return f"It holds in all {len(all_windows)} windows. In the last: {found.detail}"
