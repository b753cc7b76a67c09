"""The sweep mode: rounds of every cell, and then pairs that confirm the best."""

from collections.abc import Iterator, Sequence
from statistics import median

from attrs import evolve

from coordinator.analysis.comparison.likeness_findings import OPEN_LOOP_WARNING
from coordinator.analysis.sweep import plan
from coordinator.analysis.sweep.outcome import judge_sweep, sweep_findings
from coordinator.analysis.verdict.latency_limits import limits_of
from coordinator.evidence.experiments import Round, SkippedTrial, SweepRun, Trial
from coordinator.evidence.findings import failure, note
from coordinator.experiments.trials import run_pairs, run_rounds, take_in, timing
from coordinator.experiments.variants import run_variant, statement_forms
from coordinator.run.window_runner import WindowRunner
from coordinator.scenario.model import Scenario, SweepSettings, Variant
from coordinator.scenario.record import public_form
from shared.base.clock import monotonic
from shared.base.errors import Failure
from shared.base.finding_codes import Code
from shared.base.phrases import counted, format_duration

BETWEEN_TRIALS_S = 2.0  # Until some have been timed.


def describe(scenario: Scenario) -> list[str]:
    settings = public_form(scenario).sweep
    cells = plan.cells_of(settings)
    lines = [
        f"Run {counted(settings.rounds, 'round')} of {len(cells)} cells, each round in another "
        f"order. For {'each' if settings.restore == 'each' else 'the first'} trial, drop the "
        "tables and restore the baseline."
    ]
    for cell in cells:
        pressure, before = cell.variant.pressure, cell.variant.before
        does = f"{counted(pressure.concurrency, 'session')}, {timing(pressure)}"
        does += f", after running {before[0]}" if before else ""
        lines.append(f"  {cell.name}: {'nothing would run' if pressure.is_idle else does}.")
    for limit in limits_of(scenario.pressure):
        lines.append(f"A cell is not the best if {limit.subject} passes {limit.ms:g} ms.")
    of_rounds, of_pairs = (
        _about(sum(each) + BETWEEN_TRIALS_S * len(each)) for each in _lengths_s(settings)
    )
    lines.append(f"The rounds take {of_rounds}, besides restores and commands.")
    if settings.confirm:
        lines.append(
            f"Unless the best is the baseline, run the two in {plan.CONFIRMING_PAIRS} pairs, "
            f"which take {of_pairs} more."
        )
    return lines


def execute(runner: WindowRunner) -> Iterator[SweepRun]:
    settings, findings = runner.env.scenario.sweep, runner.env.findings
    cells, orders = [each.variant for each in plan.cells_of(settings)], plan.orders_of(settings)
    _check(runner, [cells[at] for at in sorted(orders[0])])
    prepared = _statement_forms(runner, {at: cells[at] for at in orders[0]})
    trials = _Trials(runner, settings)

    def run_cell(number: int, at: int) -> Trial:
        label = f"Round {number} of {settings.rounds} ({cells[at].name})"
        return trials.run(label, cells[at], prepared[at])

    yield (result := SweepRun([], [], judge_sweep(settings, [], [])))
    for done in run_rounds(orders, run_cell):
        rounds = [Round(n + 1, orders[n], [*each.values()]) for n, each in enumerate(done)]
        yield (result := SweepRun(rounds, [], judge_sweep(settings, rounds, [])))
    findings.add(*sweep_findings(result.sweep, settings))
    if (best := result.sweep.best) is None or not (sides := plan.confirming(settings, best)):
        return
    runner.env.console.say(f"To confirm the best: A is {sides.a.name}, and B is {sides.b.name}.")
    trials.ahead_s = [*map(_length_s, (sides.a, sides.b) * plan.CONFIRMING_PAIRS)]
    of_side = {"A": (sides.a, prepared.get(sides.baseline, prepared[best]))}
    of_side["B"] = sides.b, prepared[best]

    def run_side(number: int, side: str) -> Trial:
        label = f"Pair {number} of {plan.CONFIRMING_PAIRS}, trial {side}"
        return trials.run(label, *of_side[side])

    for pairs in run_pairs(plan.CONFIRMING_PAIRS, run_side):
        yield SweepRun(result.rounds, pairs, judge_sweep(settings, result.rounds, pairs))


class _Trials:
    """Runs them one after another, and knows when a restore is due and how long is left."""

    def __init__(self, runner: WindowRunner, settings: SweepSettings) -> None:
        self._runner, self._restores_each, self._restore = runner, settings.restore == "each", True
        of_rounds, of_pairs = _lengths_s(settings)
        self.ahead_s = [*of_rounds, *of_pairs]
        self._between_s: list[float] = []

    def run(self, label: str, variant: Variant, prepared: bool) -> Trial:
        env, started_s = self._runner.env, monotonic()
        between_s = median(self._between_s) if self._between_s else BETWEEN_TRIALS_S
        left_s = sum(self.ahead_s) + between_s * len(self.ahead_s)
        env.console.say(f"{label} begins, with {_about(left_s)} left.")
        restore = self._restore
        trial = self._attempt(variant, prepared)
        if trial.window and (self._restores_each or not restore):
            self._between_s.append(monotonic() - started_s - _length_s(variant))
        del self.ahead_s[0]
        is_owed = (restore and not trial.window) or trial.outcome.has(Code.DAMAGED_WORLD)
        self._restore = self._restores_each or is_owed or self._runner.is_damaged
        take_in(env.findings, env.console, label, trial.outcome)
        return trial

    def _attempt(self, variant: Variant, prepared: bool) -> Trial:
        """What keeps a window from opening fails only that trial, if the fleet can go on."""
        runner, opened = self._runner, self._runner.windows_opened
        variant = evolve(variant, pressure=evolve(variant.pressure, min_statement_qps=None))
        try:
            return Trial(run_variant(runner, variant, prepared, self._restore))
        except Failure as error:
            if runner.windows_opened > opened or runner.env.interrupts.seen.is_set():
                raise
            runner.require_sound()
            found = [failure(error.code, text) for text in error.problems]
            sessions = variant.pressure.concurrency
            return Trial(
                SkippedTrial(concurrency=sessions, restored=False, before=None, findings=found)
            )


def _length_s(variant: Variant) -> float:
    return variant.pressure.warmup + variant.pressure.duration


def _lengths_s(settings: SweepSettings) -> tuple[list[float], list[float]]:
    """Of each trial of the rounds, and of the confirmation if the longest cell is in it."""
    lengths = [_length_s(settings.cells[at]) for order in plan.orders_of(settings) for at in order]
    return lengths, [max(lengths)] * (2 * plan.CONFIRMING_PAIRS * settings.confirm)


def _about(seconds: float) -> str:
    unit_s = 60 if seconds > 300 else 1
    return f"about {format_duration(unit_s * round(seconds / unit_s))}"


def _check(runner: WindowRunner, cells: Sequence[Variant]) -> None:
    findings = runner.env.findings
    runner.require_restorable(cells[0].schema.after_load)
    if len({bool(cell.before) for cell in cells}) > 1:
        findings.warn(
            Code.ONE_SIDED_COMMAND,
            "Only some cases have a before command, so whatever it changes also holds for the "
            "others' later trials. Give the others a command that changes it back.",
        )
    if len(rates := {cell.pressure.rate for cell in cells}) == 1 and any(rates):
        findings.add(OPEN_LOOP_WARNING)


def _statement_forms(runner: WindowRunner, cells: dict[int, Variant]) -> dict[int, bool]:
    prepared, must_share = statement_forms(runner, [*cells.values()])
    if must_share:
        text = (
            f"The cell {[*cells.values()][prepared.index(False)].name} gets text statements, "
            "because of its transport or the server's max_prepared_stmt_count. So all cells do."
        )
        runner.env.findings.add(note(Code.TEXT_STATEMENTS, text))
        runner.env.console.say(text)
    return {at: each and not must_share for at, each in zip(cells, prepared, strict=True)}
