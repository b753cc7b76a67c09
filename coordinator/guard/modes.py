"""What each mode makes of its windows, worked out again."""

import cattrs

from coordinator.guard.checks import Document, require, require_same
from coordinator.guard.root import Root, claims_pass
from coordinator.guard.windows import Window
from coordinator.run.verdict import required_qps
from shared.scenario.model import PressureSettings
from shared.world.scale import World


def stated_windows(receipt: Document) -> list[Document]:
    if receipt["mode"] == "compare":
        return [pair[side] for pair in receipt["pairs"] for side in "ab"]
    return [receipt] if receipt["mode"] == "fixed" else list(receipt["steps"])


def verdict(root: Root, run: str, windows: list[Window]) -> str:
    scenario = root.document(f"{run}/manifest.json", "run_manifest")["scenario"]
    receipt = root.receipt(run)
    require(receipt["mode"] == "fixed", f"This tipoc cannot judge a {receipt['mode']} run.")
    return _fixed(receipt, scenario, windows[0])


def _fixed(receipt: Document, scenario: Document, window: Window) -> str:
    pressure, speed, plan = scenario["pressure"], receipt["throughput"], "the run's scenario"
    for key, stated in (
        ("duration", speed["elapsed_seconds"]),
        ("concurrency", receipt["concurrency"]),
        ("restore", receipt["restored"]),
        ("workload_profile", receipt["workload_profile"]["name"]),
    ):
        require_same(f"pressure.{key}", stated, pressure[key], plan)
    settings = PressureSettings(**{key: pressure[key] for key in ("rate", "min_statement_qps")})
    minimum = required_qps(settings, cattrs.structure(receipt["world"], World))
    require_same("required_min_qps", speed["required_min_qps"], minimum, plan)
    rate = window.rate("statements")
    found = f"{rate:,.1f} statements a second over {window.duration_s:g} s"
    if rate >= minimum:
        return f"It passed, at {found}."
    require(not claims_pass(receipt), f"It claims a pass at {found}; {minimum:,.0f} are required.")
    return f"It measured {found}, and so missed its scenario's minimum of {minimum:,.0f}."
