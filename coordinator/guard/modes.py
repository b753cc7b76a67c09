"""What each mode makes of its windows, worked out again."""

import msgspec

from coordinator.experiments.comparison import judge_comparison, order_of, ratios_of
from coordinator.experiments.search import judge_ceiling, judge_ramp
from coordinator.guard.checks import Document, require, require_same
from coordinator.guard.root import Root, claims_pass, is_present_build
from coordinator.guard.windows import Window
from coordinator.run.verdict import required_qps
from shared.scenario.model import PressureSettings
from shared.world.scale import World

_PLAN = "the run's scenario"
# Another build may word its sentences differently, and have fewer fields.
_FINDINGS = {
    "ceiling": ("observed", "concurrency", "statement_qps", "limited_by"),
    "ramp": ("stopped_by",),
    "comparison": ("median_ratio", "interval", "verdict"),
}


def stated_windows(receipt: Document) -> list[Document]:
    """In the order in which they should have run."""
    if receipt["mode"] == "compare":
        return [pair[side] for pair in receipt["pairs"] for side in pair["order"].lower()]
    return [receipt] if receipt["mode"] == "fixed" else list(receipt["steps"])


def verdict(root: Root, run: str, windows: list[Window]) -> str:
    scenario = root.document(f"{run}/manifest.json", "run_manifest")["scenario"]
    receipt = root.receipt(run)
    if receipt["mode"] == "fixed":
        return _fixed(receipt, scenario["pressure"], windows[0])
    for window in windows:
        stated, speed = window.stated, window.stated["throughput"]
        failed = stated["failures"] or speed["statement_qps"] < speed["required_min_qps"]
        require(not failed, f"Window {stated['window']} failed, and the run claims a pass.")
    if receipt["mode"] == "compare":
        return _compare(receipt, scenario)
    return _steps(receipt, scenario["pressure"])


def _require_as_planned(stated: Document, pressure: Document, restored: bool) -> None:
    require_same("restored", stated["restored"], restored, _PLAN)
    for key, value in (
        ("duration", stated["throughput"]["elapsed_seconds"]),
        ("workload_profile", stated["workload_profile"]["name"]),
    ):
        require_same(f"pressure.{key}", value, pressure[key], _PLAN)


def _fixed(receipt: Document, pressure: Document, window: Window) -> str:
    _require_as_planned(receipt, pressure, pressure["restore"])
    require_same("concurrency", receipt["concurrency"], pressure["concurrency"], _PLAN)
    settings = PressureSettings(**{key: pressure[key] for key in ("rate", "min_statement_qps")})
    minimum = required_qps(settings, msgspec.convert(receipt["world"], World))
    require_same("required_min_qps", receipt["throughput"]["required_min_qps"], minimum, _PLAN)
    rate = window.rate("statements")
    found = f"{rate:,.1f} statements a second over {window.duration_s:g} s"
    if rate >= minimum:
        return f"It passed, at {found}."
    require(not claims_pass(receipt), f"It claims a pass at {found}; {minimum:,.0f} are required.")
    return f"It measured {found}, and so missed its scenario's minimum of {minimum:,.0f}."


def _steps(receipt: Document, pressure: Document) -> str:
    mode, steps, search = receipt["mode"], receipt["steps"], receipt["search"]
    for step in steps:
        restored = mode == "ceiling" or (pressure["restore"] and step is steps[0])
        _require_as_planned(step, pressure, restored)
    for key in ("steps", "max_concurrency"):
        require_same(f"search.{key}", search[key], pressure[key], _PLAN)
    max_p99_ms = pressure["max_p99"] and pressure["max_p99"] * 1000
    require_same("search.max_p99_ms", search["max_p99_ms"], max_p99_ms, _PLAN)
    best = max(step["throughput"]["statement_qps"] for step in steps)
    require(best >= (pressure["min_statement_qps"] or 0), "No step reached the required rate.")
    judged = (judge_ceiling if mode == "ceiling" else judge_ramp)(steps, search)
    return _require_judged(receipt, mode, judged)


def _compare(receipt: Document, scenario: Document) -> str:
    pairs, plan = receipt["pairs"], scenario["compare"]
    require_same("The number of pairs", len(pairs), plan["pairs"], _PLAN)
    for number, pair in enumerate(pairs, 1):
        due = {"number": number, "order": order_of(number), **ratios_of(pair)}
        for key, value in due.items():
            require_same(f"The {key} of pair {number}", pair[key], value, "its trials")
        for side in "ab":
            pressure = plan[side]["pressure"]
            _require_as_planned(pair[side], pressure, restored=True)
            require_same("concurrency", pair[side]["concurrency"], pressure["concurrency"], _PLAN)
    judged = judge_comparison(pairs, plan["pairs"], plan["min_gain"])
    return _require_judged(receipt, "comparison", judged)


def _require_judged(receipt: Document, field: str, judged: Document) -> str:
    for key in judged if is_present_build(receipt) else _FINDINGS[field]:
        require_same(f"{field}.{key}", receipt[field][key], judged[key], "the windows")
    return str(judged["summary"])
