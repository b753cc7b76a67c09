"""What no single key of a sweep can tell."""

from collections.abc import Iterator
from math import prod

from coordinator.scenario.derived import sides_of
from coordinator.scenario.keys import CASES, VARY
from coordinator.scenario.model import MOST_AXES, MOST_CELLS, Scenario
from coordinator.scenario.queries.rules import Conflict

MOST_TRIALS = 256  # The receipt is written anew after each, which must stay quick.


def sweep_conflicts(scenario: Scenario) -> Iterator[Conflict]:
    if scenario.pressure.mode != "sweep":
        return
    sweep = scenario.sweep
    keys = (*(VARY + key for key in sweep.vary), VARY.rstrip("."), CASES)
    count = prod(len(axis.values) for axis in sweep.axes)
    if not sweep.axes:
        cure = 'A sweep needs an axis, such as sweep.vary."pressure.concurrency" = [4, 16, 64].'
        yield ("pressure.mode", *keys), cure
    elif len(sweep.axes) > MOST_AXES:
        yield keys, "A sweep has one axis or two, and the cases count as one. Leave one out."
    elif count > MOST_CELLS:
        yield keys, f"That makes {count:,} cells, and a sweep has at most {MOST_CELLS}."
    elif count * sweep.rounds > MOST_TRIALS:
        cure = f"For {count} cells, set sweep.rounds to {MOST_TRIALS // count} or less."
        yield ("sweep.rounds", *keys), f"The rounds have at most {MOST_TRIALS} trials. {cure}"
    for key in sweep.vary:
        if any(key in case for case in sweep.cases):
            yield (VARY + key, CASES), f"A case sets {key}, which is also an axis. Keep one."
    if sweep.restore == "once" and any(x.schema.after_load for _, x in sides_of(scenario)):
        yield (
            (f"{VARY}schema.after_load", CASES, "sweep.restore"),
            "Only a restore can take one cell's statements away before the next cell's trial. "
            'Set sweep.restore to "each".',
        )
    if sweep.cells and not any(x.pressure.declared_mix.has_built_in for x in sweep.cells):
        yield (
            ("pressure.concurrency", "pressure.mix", *keys),
            "A sweep judges by statement_qps, in which no query counts. Keep some of the "
            "built-in transactions in one cell at least.",
        )
