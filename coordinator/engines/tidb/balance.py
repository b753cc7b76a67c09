"""After a restore PD moves Regions between the stores, which would slow the window that follows."""

import time
from typing import Any

from coordinator.attempt.environment import Environment
from coordinator.engines.tidb.pd import NO_ANSWER, ask_pd, flags_in, pd_urls
from coordinator.evidence.load import BalanceWait
from coordinator.scenario.model import BaselineSettings
from shared.base.finding_codes import Code
from shared.base.redaction import redact

QUIET_S = 15.0  # Longer than the 10 s between a store's reports, on which PD acts.
_PAUSE_S = 1.0
# An operator's text begins with its name. Merges and moves of hot Regions never cease.
_BALANCING = ("balance-leader", "balance-region", "scatter-region")


def await_balance(env: Environment) -> BalanceWait:
    settings, started_s = env.scenario.baseline, time.monotonic()
    limit_s = settings.balance_timeout

    def ended(settled: bool | None, operators: int | None, reason: str | None) -> BalanceWait:
        seconds = round(time.monotonic() - started_s, 3)
        return BalanceWait(seconds, limit_s, settled, operators, reason)

    if not settings.pd:
        return ended(None, None, "baseline.pd is not set.")
    if not limit_s:
        return ended(None, None, "baseline.balance_timeout is 0.")
    try:
        if len(_ask(settings, "stores")["stores"]) == 1:
            return ended(True, 0, "One store has nothing to balance.")
        with env.console.waiting("PD to balance the restored Regions", limit_s):
            settled, operators = _watch(settings, started_s + limit_s)
    except NO_ANSWER as error:
        reason = f"PD did not answer: {redact(str(error))}."
        env.findings.warn(Code.BALANCE_UNKNOWN, f"{reason} It may still be balancing the Regions.")
        return ended(None, None, reason)
    if not settled:
        env.findings.warn(
            Code.STILL_BALANCING,
            f"PD's balancing had not been at rest for {QUIET_S:g} s within {limit_s:g} s of the "
            "restore, and may slow the window. Raise baseline.balance_timeout.",
        )
    return ended(settled, operators, None)


def _watch(settings: BaselineSettings, deadline_s: float) -> tuple[bool, int]:
    """Whether it came to rest, and the operators at the last look."""
    busy_s = time.monotonic()
    while True:
        operators = sum(str(x).startswith(_BALANCING) for x in _ask(settings, "operators") or ())
        now_s = time.monotonic()
        busy_s = now_s if operators else busy_s
        if (settled := now_s - busy_s >= QUIET_S) or now_s >= deadline_s:
            return settled, operators
        time.sleep(_PAUSE_S)


def _ask(settings: BaselineSettings, path: str) -> Any:
    *others, last = pd_urls(settings)
    flags = flags_in(settings.extra_args)
    for url in others:
        try:
            return ask_pd(url, path, flags)
        except NO_ANSWER:
            continue
    return ask_pd(last, path, flags)
