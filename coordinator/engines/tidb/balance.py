"""After a restore PD moves Regions between the stores, which would slow the window that follows."""

import time
from typing import Any

from coordinator.attempt.environment import Environment
from coordinator.engines.tidb.pd import NO_ANSWER, ask_pd, flags_in, pd_urls
from coordinator.evidence.load import BalanceWait
from coordinator.scenario.model import BaselineSettings
from shared.base.finding_codes import Code
from shared.base.redaction import redact
from shared.base.waiting import polls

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
            busy_s = 0.0
            for waited_s in polls(started_s + limit_s - time.monotonic(), _PAUSE_S):
                listed = _ask(settings, "operators") or ()
                if operators := sum(str(each).startswith(_BALANCING) for each in listed):
                    busy_s = waited_s
                elif waited_s - busy_s >= QUIET_S:
                    return ended(True, 0, None)
    except NO_ANSWER as error:
        reason = f"PD did not answer: {redact(str(error))}."
        env.findings.warn(Code.BALANCE_UNKNOWN, f"{reason} It may still be balancing the Regions.")
        return ended(None, None, reason)
    env.findings.warn(
        Code.STILL_BALANCING,
        f"PD's balancing had not been at rest for {QUIET_S:g} s within {limit_s:g} s of the "
        "restore, and may slow the window. Raise baseline.balance_timeout.",
    )
    return ended(False, operators, None)


def _ask(settings: BaselineSettings, path: str) -> Any:
    *others, last = pd_urls(settings)
    flags = flags_in(settings.extra_args)
    for url in others:
        try:
            return ask_pd(url, path, flags)
        except NO_ANSWER:
            continue
    return ask_pd(last, path, flags)
