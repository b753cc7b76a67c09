"""Where a run's time went, as the terminal and the report tell it."""

from attrs import frozen

from coordinator.analysis.diagnosis.differences import Account, account_for_pairs, what_stopped
from coordinator.analysis.server_terms import terms_of
from coordinator.attempt.console import Console
from coordinator.evidence.experiments import CeilingRun, comparison_of
from coordinator.evidence.observation import Diagnosis, StatementTime
from coordinator.evidence.side_files import Plan
from coordinator.evidence.window import WindowResult
from coordinator.report.evidence import Evidence
from coordinator.report.formats import figure, words
from coordinator.report.summary import featured
from shared.base.phrases import counted

IN_THE_TERMINAL = 3
IN_THE_REPORT = 10
IN_A_DOCUMENT = 5
_FEWEST_EXECUTIONS = 1000


@frozen
class CostlyStatement:
    time: StatementTime
    plan: Plan | None


def cause_title(window: WindowResult, code: str) -> str:
    return words(terms_of(window).name_for(code)).replace("cpu", "CPU")


def costly_statements(evidence: Evidence, window: WindowResult) -> list[CostlyStatement]:
    """The costliest, and any other whose plan is flagged or mostly not from the cache."""
    plans = {plan.id: plan for plan in evidence.plans if plan.window <= window.window}
    return [
        CostlyStatement(each, plans.get(each.id))
        for place, each in enumerate(window.statements)
        if place < IN_THE_REPORT or each.plan_problem or each.plan_change or _misses_cache(each)
    ]


def _misses_cache(time: StatementTime) -> bool:
    """Each session's first execution must miss, so a rare statement says nothing."""
    executions = time.plan_cache_executions or 0
    return executions >= _FEWEST_EXECUTIONS and 2 * (time.plan_cache_hits or 0) < executions


def ceiling_limit(evidence: Evidence) -> tuple[WindowResult, Diagnosis] | None:
    result = evidence.receipt.result
    return what_stopped(result) if isinstance(result, CeilingRun) else None


def comparison_account(evidence: Evidence) -> Account | None:
    compared = comparison_of(evidence.receipt.result)
    return account_for_pairs(*compared) if compared else None


def show_causes(console: Console, evidence: Evidence) -> None:
    if limit := ceiling_limit(evidence):
        step, cause = limit
        console.say(f"Limit:    At {counted(step.concurrency, 'session')}: {cause.text}")
        _show_costliest(console, step)
        return
    windows = [each for each in featured(evidence) if each.result.diagnosis]
    if windows and isinstance(evidence.receipt.result, CeilingRun):
        console.say("Limit:    No step shows what limits the database.")
        _show_costliest(console, windows[-1].result)
        return
    for window in windows:
        console.say(f"Cause:    {window.prefix}{window.result.diagnosis[0].text}")
    if account := comparison_account(evidence):
        show_account(console, account)
    elif windows:
        _show_costliest(console, windows[-1].result)


def show_account(console: Console, account: Account, a: str = "A", b: str = "B") -> None:
    if not account.is_proved:
        return
    lines = [
        *(
            f"{each.name} {figure(each.a)} ms in {a}, {figure(each.b)} ms in {b}"
            for each in account.statements[:IN_THE_TERMINAL]
        ),
        *(
            f"{words(each.name)} {figure(each.a)} in {a}, {figure(each.b)} in {b}"
            for each in account.counters[:IN_THE_TERMINAL]
        ),
    ]
    if not lines:
        console.say("Differs:  No statement or server counter stands out.")
        return
    console.say("Differs:  For the average transaction:")
    for line in lines:
        console.say(f"          {line}")


def _show_costliest(console: Console, window: WindowResult) -> None:
    timed = [each for each in window.statements if each.samples][:IN_THE_TERMINAL]
    for place, each in enumerate(timed):
        console.say(
            f"{'' if place else 'Costly:':<10}{each.time_share:>3.0%} {each.id}, "
            f"{each.count:,} at {figure(each.mean_ms)} ms"
        )
