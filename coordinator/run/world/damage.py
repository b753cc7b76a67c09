"""Remembers that a world is damaged, and notices when something else has changed it."""

from collections.abc import Iterable, Mapping

from coordinator.audit.balances import ACCOUNT_CASH
from coordinator.audit.snapshot import Snapshot
from coordinator.evidence.values import CheckResult
from coordinator.evidence.world_state import Damage
from coordinator.scenario.model import PressureSettings
from shared.base.errors import Failure, Refusal
from shared.base.finding_codes import Code
from shared.base.phrases import some

_RESTORE = "Restore it with --set pressure.restore=true"
_OR_AUDIT = f"{_RESTORE}, or put it right and prove that with --set pressure.audit=full."
_ONLY_RESTORE = f"No audit can tell what a cash balance should be. {_RESTORE}."


def require_admitted(damage: Damage | None, pressure: PressureSettings) -> None:
    """For a run that does not restore."""
    if damage and (damage.lasting or pressure.audit != "full"):
        raise Refusal(
            f"This world is damaged ({Code.DAMAGED_WORLD}): the audit of run {damage.run} failed "
            f"{some(damage.checks)}. {_ONLY_RESTORE if damage.lasting else _OR_AUDIT}",
            code=Code.DAMAGED_WORLD,
        )


def require_same_totals(left: Mapping[str, str], snapshot: Snapshot, audits_all: bool) -> None:
    """`left` is what the last stage left. A full audit can vouch for all but the cash."""
    changed = [name for name, value in snapshot.hashes().items() if left.get(name, value) != value]
    lasting = ACCOUNT_CASH.place in changed
    if lasting or (changed and not audits_all):
        raise Refusal(
            f"This world is damaged ({Code.DAMAGED_WORLD}): something else has changed "
            f"{', '.join(changed)} since the last stage. {_ONLY_RESTORE if lasting else _OR_AUDIT}",
            code=Code.DAMAGED_WORLD,
        )


def damage_of(run: str, checks: Iterable[CheckResult]) -> Damage | None:
    failed = [check.name for check in checks if not check.passed]
    return Damage(run, failed, ACCOUNT_CASH.name in failed) if failed else None


def full_audit_failure(checks: Iterable[CheckResult]) -> Failure:
    return Failure(
        f"This world is damaged, so nothing was measured. {_OR_AUDIT}",
        *(f"Audit check {each.name} failed. {each.detail}" for each in checks if not each.passed),
        code=Code.DAMAGED_WORLD,
    )
