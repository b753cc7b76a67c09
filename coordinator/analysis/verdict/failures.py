"""Each rule looks at a window's result for one reason to fail it."""

from collections.abc import Iterator, Mapping

from coordinator.evidence.findings import Finding, failure
from coordinator.evidence.window import Durability, Outcomes, WindowResult
from shared.base.finding_codes import Code
from shared.base.phrases import counted, some
from shared.workload.deck import judge_mix

MOST_ERRORS = 0.001  # Of all the transactions of warm-up, window and closeout.

Findings = Iterator[Finding]


def lost_commits(window: WindowResult) -> Findings:
    durability = window.durability
    if durability and durability.lost:
        yield failure(
            Code.LOST_COMMITS,
            f"{durability_sentence(durability)}, from {durability.lost_seconds:g} s of work. The "
            f"trades include {some([str(each) for each in durability.lost_trade_ids], 3)}.",
        )


def bad_outcomes(window: WindowResult) -> Findings:
    outcomes = window.outcomes
    if blocked := window.throughput.blocked_statement_count:
        text = (
            f"The server rejected {counted(blocked, 'statement')}.{example_of(outcomes, 'blocked')}"
        )
        yield failure(Code.STATEMENT_REJECTED, text)
    if wrong := outcomes.wrong_answers:
        yield failure(
            Code.WRONG_ANSWER,
            f"The database gave a wrong answer to {counted(wrong, 'transaction')}."
            + example_of(outcomes, "wrong_answer"),
        )
    for each in window.addresses:
        if each.missing_rows:
            yield failure(
                Code.WRONG_ANSWER,
                f"Replica {each.address} gave {counted(each.stale_reads, 'wrong answer')}, which "
                f"lag is not shown to explain. {each.missing_rows}",
            )
    if has_too_many_errors(outcomes):
        yield failure(Code.ERRORS, f"{errors_sentence(outcomes)} {MOST_ERRORS:.1%} are allowed.")


def failed_events(window: WindowResult) -> Findings:
    for event in window.events:
        if event.problem:
            yield failure(Code.COMMAND_FAILED, f"Event {event.name!r} failed. {event.problem}")


def changed_globals(window: WindowResult) -> Findings:
    for name, variable in window.global_variables.items():
        for address, value in variable.changed.items():
            yield failure(
                Code.GLOBAL_NOT_IN_EFFECT,
                f"{name} was {variable.value} as the window opened, and {value} at {address} at "
                "its end. The server has restarted, or someone else has changed it.",
            )


def unsound_journal(window: WindowResult) -> Findings:
    for problem in window.leases.problems:
        yield failure(Code.JOURNAL_UNSOUND, f"The lease journal is unsound. {problem}")


def speed_and_mix(window: WindowResult) -> Findings:
    if window.broke_off:
        return
    speed = window.throughput
    if not window.measured:
        yield failure(Code.NOTHING_MEASURED, "No transaction ended inside the window.")
    elif speed.statement_qps < speed.required_min_qps:
        yield failure(
            Code.TOO_SLOW,
            f"{speed.statement_qps:,.1f} statements a second is below the required "
            f"{speed.required_min_qps:,.0f}.",
        )
    counts = {kind: figures.count for kind, figures in window.transactions.items()}
    for share in judge_mix(window.declared_mix, counts_for_mix(window, counts)):
        if not share.passed:
            yield failure(Code.MIX_OFF, f"The mix is off: {share}.")


def counts_for_mix(window: WindowResult, completed: Mapping[str, int]) -> Mapping[str, int]:
    """An open loop may hold orders back, so there the tokens that were drawn count."""
    drawn = {share.name: share.count for share in window.workload_profile.observed.mix}
    return drawn if window.open_loop else completed


def closeout_and_audit(window: WindowResult) -> Findings:
    outcomes, closeout = window.outcomes, window.temporal_closeout
    if not closeout.complete:
        yield failure(Code.NO_CLOSEOUT, "The window did not close out, so it was not audited.")
        return
    if closeout.audit_problem:
        yield failure(
            Code.NOT_AUDITED,
            f"The window was measured, but could not be audited: {closeout.audit_problem}",
        )
    rules = [rule for rule in closeout.rules if not rule.passed]
    checks = [check for check in window.audit if not check.passed]
    if window.durability and window.durability.lost:
        if names := [each.name for each in (*checks, *rules)]:
            yield failure(
                Code.AUDIT_FAILED, f"With those commits lost, these checks fail: {some(names)}."
            )
        return
    if (left := closeout.submitted_after_drain) > outcomes.errors + outcomes.blocked:
        text = f"{left:,} submitted trades were left after the drain: no MEE knew them."
        yield failure(Code.TRADES_LEFT, text)
    for rule in rules:
        yield failure(Code.CAUSALITY_BROKEN, f"Causality rule {rule.name} failed. {rule.detail}")
    for check in checks:
        yield failure(Code.AUDIT_FAILED, f"Audit check {check.name} failed. {check.detail}")


def durability_sentence(durability: Durability) -> str:
    return f"{durability.lost:,} of {durability.acknowledged:,} acknowledged commits were lost"


def has_too_many_errors(outcomes: Outcomes) -> bool:
    others = outcomes.errors - outcomes.wrong_answers
    return others > MOST_ERRORS * (outcomes.completed + outcomes.errors)


def errors_sentence(outcomes: Outcomes) -> str:
    return (
        f"{counted(outcomes.errors - outcomes.wrong_answers, 'transaction')} ended in error beside "
        f"{outcomes.completed:,} that completed.{example_of(outcomes, 'error')}"
    )


def example_of(outcomes: Outcomes, status: str) -> str:
    found = (text for text in outcomes.problems if text.startswith(f"{status}: "))
    return next((f" For one, {text.removeprefix(f'{status}: ')}" for text in found), "")
