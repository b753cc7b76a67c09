"""The compare mode: pairs of trials of two variants, each trial on the restored baseline."""

import shutil
from collections.abc import Mapping
from typing import Any

from coordinator.console import Console
from coordinator.experiments.before import run_before
from coordinator.experiments.comparison import judge_comparison, order_of, ratios_of
from coordinator.experiments.series import cells, take_in, timing
from coordinator.load.restore import check_baseline
from coordinator.run.bench import Bench
from coordinator.targets.preflight import session_variable_problems
from shared.errors import Refusal
from shared.scenario.model import Scenario, Variant
from shared.scenario.record import public_form


def describe(scenario: Scenario) -> list[str]:
    lines = [
        f"Run {scenario.compare.pairs} pairs of trials, in the orders AB and BA by turns. "
        "For each trial, drop the tables and restore the baseline."
    ]
    for side, overrides in _variants(scenario).items():
        pressure, before = _sides(scenario)[side].pressure, overrides.pop("before", None)
        changes = "".join(f", {key} = {value!r}" for key, value in overrides.items())
        lines.append(
            f"{side.upper()}: {pressure.concurrency} sessions, {timing(pressure)}{changes}."
        )
        if before:
            lines.append(f"Ahead of each trial of {side.upper()}, run {before[0]}.")
    return lines


def execute(bench: Bench) -> None:
    context, scenario = bench.context, bench.context.scenario
    sides = _sides(scenario)
    _check(bench, sides)
    pairs: list[dict[str, Any]] = []
    context.receipt |= {"variants": _variants(scenario), "pairs": pairs}

    def record() -> None:
        judged = judge_comparison(pairs, scenario.compare.pairs, scenario.compare.min_gain)
        context.receipt["comparison"] = judged
        context.write_ahead()

    record()
    for number in range(1, scenario.compare.pairs + 1):
        order = order_of(number)
        pair: dict[str, Any] = {"number": number, "order": order, "a": None, "b": None}
        for side in order.lower():
            label = f"Pair {number} of {scenario.compare.pairs}, trial {side.upper()}"
            context.console.say(f"{label} begins.")
            pair[side] = _trial(bench, sides[side])
            pair |= ratios_of(pair)
            pairs[number - 1 :] = [pair]
            take_in(context, label, pair[side])
            record()


def summarize(console: Console, receipt: Mapping[str, Any]) -> None:
    if not receipt.get("pairs"):
        return
    rows = []
    for pair in receipt["pairs"]:
        (a_qps, a_p99), (b_qps, b_p99) = cells(pair["a"]), cells(pair["b"])
        ratio, p99_ratio = (f"{pair[k]:.3f}" if pair[k] else "-" for k in ("ratio", "p99_ratio"))
        rows.append(
            (f"{pair['number']} {pair['order']}", a_qps, b_qps, ratio, a_p99, b_p99, p99_ratio)
        )
    header = ("pair", "A statements/s", "B statements/s", "B/A", "A p99 ms", "B p99 ms", "B/A")
    console.table(header, rows)
    console.say(receipt["comparison"]["summary"], "bold")
    for reason in receipt["comparison"]["reasons"]:
        console.say(f"- {reason}")


def _sides(scenario: Scenario) -> dict[str, Variant]:
    a, b = scenario.compare.a, scenario.compare.b
    assert a is not None, "the reader makes both sides of a comparison"
    assert b is not None
    return {"a": a, "b": b}


def _variants(scenario: Scenario) -> dict[str, dict[str, Any]]:
    """What each side overrides, without secrets."""
    form = public_form(scenario)["compare"]
    return {
        side: form[side]["overrides"]
        | ({"before": words} if (words := form[side]["before"]) else {})
        for side in "ab"
    }


def _check(bench: Bench, sides: Mapping[str, Variant]) -> None:
    """Refuse now what would otherwise fail only when its side's turn comes."""
    context = bench.context
    problems = session_variable_problems(context.scenario, bench.target)
    for side, variant in sides.items():
        if variant.before and not shutil.which(variant.before[0]):
            problems.append(
                f"compare.{side}.before: its first word is not a program that can be run. "
                "Give the program, then each argument, as a word of its own."
            )
    if problems:
        raise Refusal(*problems)
    check_baseline(context, bench.target)
    if bool(sides["a"].before) != bool(sides["b"].before):
        context.console.warn(
            "Only one side has a before command, so whatever it changes also holds for the other "
            "side's later trials. Give the other side a command that changes it back."
        )


def _trial(bench: Bench, variant: Variant) -> dict[str, Any]:
    before = None
    if variant.before:
        bench.changed = True
        before = run_before(variant.before, bench.target, bench.context.console)
        if problem := before["problem"]:
            unmeasured = {"concurrency": variant.pressure.concurrency, "restored": False}
            return unmeasured | {"before": before, "failures": [problem], "warnings": []}
    return bench.measure(variant.pressure, variant.session, restore=True) | {"before": before}
