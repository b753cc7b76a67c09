"""Whether a window passed, and what to beware of, judged from its part of the receipt alone."""

from collections.abc import Mapping
from typing import Any

from coordinator.formal import MIN_SIZE, MIN_STATEMENT_QPS
from shared.scenario.model import PressureSettings
from shared.workload.deck import Share, judge_mix
from shared.world.scale import World

MOST_ERRORS = 0.001  # Of all the transactions of warm-up, window and closeout.
COUNTS_AGREE_WITHIN = 0.02
FEWEST_TO_COMPARE = 10_000  # Statements. Below this, those in flight at either end decide.


def required_qps(pressure: PressureSettings, world: World) -> float:
    if pressure.min_statement_qps is not None:
        return pressure.min_statement_qps
    formal = world.size >= MIN_SIZE and pressure.mode == "fixed" and not pressure.rate
    return MIN_STATEMENT_QPS if formal else 0


def failures_of(result: Mapping[str, Any]) -> list[str]:
    speed, outcomes = result["throughput"], result["outcomes"]
    failures = []
    if blocked := speed["blocked_statement_count"]:
        failures.append(f"{blocked:,} statements were blocked.{_example(outcomes, 'blocked')}")
    if outcomes["errors"] > MOST_ERRORS * (outcomes["completed"] + outcomes["errors"]):
        failures.append(
            f"{outcomes['errors']:,} transactions ended in error beside {outcomes['completed']:,} "
            f"that completed, and {MOST_ERRORS:.1%} are allowed.{_example(outcomes, 'error')}"
        )
    if not speed["executed_statement_count"]:
        failures.append("No transaction ended inside the window.")
    elif speed["statement_qps"] < speed["required_min_qps"]:
        failures.append(
            f"{speed['statement_qps']:,.1f} statements a second is below the required "
            f"{speed['required_min_qps']:,.0f}."
        )
    counts = {family: figures["count"] for family, figures in result["transactions"].items()}
    failures += [f"The mix is off: {share}." for share in judge_mix(counts) if not share.passed]
    failures += [f"The lease journal is unsound. {each}" for each in result["leases"]["problems"]]
    closeout = result["temporal_closeout"]
    if not closeout["complete"]:
        failures.append("The window did not close out, so it was not audited.")
    elif (left := closeout["submitted_after_drain"]) > outcomes["errors"] + outcomes["blocked"]:
        failures.append(f"{left:,} submitted trades were left after the drain: no MEE knew them.")
    for noun, checks in (("Causality rule", closeout["rules"]), ("Audit check", result["audit"])):
        failed = [check for check in checks if not check["passed"]]
        failures += [f"{noun} {check['name']} failed. {check['detail']}" for check in failed]
    return failures


def warnings_of(result: Mapping[str, Any]) -> list[str]:
    warnings = []
    if (driver := result["driver"])["saturated"]:
        warnings.append(
            f"The driver may have set the pace, not the database. {driver['reasons'][0]} "
            "Add workers, on cores that the database does not use."
        )
    speed = result["throughput"]
    ours, theirs = speed["executed_statement_count"], speed["server_statement_count"]
    enough = theirs is not None and max(ours, theirs) >= FEWEST_TO_COMPARE
    if enough and abs(ours - theirs) > COUNTS_AGREE_WITHIN * theirs:
        warnings.append(f"The server counted {theirs:,} statements, and the driver {ours:,}.")
    if (loop := result["open_loop"]) and loop["dropped"] > 0.01 * loop["offered"]:
        warnings.append(
            f"The rate was beyond capacity: {loop['dropped']:,} of {loop['offered']:,} tokens "
            "were dropped."
        )
    for share in result["workload_profile"]["observed"]["inputs"]:
        # Of some thirty such shares, one strays by chance now and then: it fails no run.
        if not share["passed"]:
            warnings.append(f"An input is off: {Share(**share)}.")
    if lost := result["leases"]["lost_workers"]:
        warnings.append(f"Lost {', '.join(lost)}, so checks against tallies are bounds.")
    for outage in result["outages"]:
        seconds = outage["recovery_seconds"]
        spell = "to the end" if seconds is None else f"for {seconds:g} s"
        warnings.append(f"{outage['endpoint']} was unreachable {spell}.")
    if unknown := result["outcomes"]["unknown"]:
        warnings.append(f"{unknown:,} commits have an unknown outcome. None was repeated.")
    return warnings


def _example(outcomes: Mapping[str, Any], ending: str) -> str:
    found = (text for text in outcomes["problems"] if text.startswith(f"{ending}: "))
    return next((f" For one, {text.removeprefix(f'{ending}: ')}" for text in found), "")
