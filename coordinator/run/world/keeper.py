"""Makes the world ready for each window, and records what the window did to it."""

import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence

from attrs import frozen

from coordinator.attempt.environment import Environment
from coordinator.audit.balances import ACCOUNT_CASH
from coordinator.audit.snapshot import Snapshot, last_trade_id, take_snapshot
from coordinator.evidence.conditions import WindowSchema
from coordinator.evidence.events import AnyEvent, TradeIdsSkipped
from coordinator.evidence.load import Restore
from coordinator.evidence.values import CheckResult
from coordinator.evidence.window import Recovery, StartCheck
from coordinator.evidence.world_state import Damage, OpenWindow, WorldState
from coordinator.load.restore import restore_baseline
from coordinator.run.auditing import audit_whole_world
from coordinator.run.window_state import WindowState
from coordinator.run.world.recovery import cancel_open_trades, end_broken_sessions
from coordinator.run.world.schema import SchemaKeeper
from coordinator.scenario.model import PressureSettings
from coordinator.targets.rehearsal import table_problems
from coordinator.targets.target import Target
from shared.base.errors import Failure, Refusal, refuse_for
from shared.base.finding_codes import Code
from shared.base.phrases import counted, some
from shared.protocol.window import WindowPlan

RENEW_EVERY_S = 5.0  # The stored run time stays ahead of the window's by one to two of these.
_RESTORE = "Restore it with --set pressure.restore=true"
_OR_AUDIT = f"{_RESTORE}, or put it right and prove that with --set pressure.audit=full."
_ONLY_RESTORE = f"No audit can tell what a cash balance should be. {_RESTORE}."


@frozen
class ReadyWorld:
    restore: Restore | None
    recovery: Recovery | None
    check: StartCheck
    snapshot: Snapshot
    schema: WindowSchema


class WorldKeeper:
    def __init__(
        self, env: Environment, target: Target, run: str, journal: Callable[[AnyEvent], None]
    ) -> None:
        self.state = WorldState.read(env.attempt.root)
        self._env, self._target, self._run, self._journal = env, target, run, journal
        self.schema = SchemaKeeper(env, target, self.state, self._write)
        self._writing = threading.Lock()  # An event's thread writes too.
        self.has_restored = self._has_audited_whole = False

    def make_ready(
        self, pressure: PressureSettings, restore: bool, after_load: Sequence[str]
    ) -> ReadyWorld:
        """`after_load` is a side's own, in a comparison."""
        env, state = self._env, self.state
        recovery = restored = None
        self.schema.end_unsettled_events()
        if restore:
            self.schema.require_restorable(after_load)
        else:
            self.schema.require_in_effect()
        if broken := state.open_window:
            if self._target.topology.read_only:
                raise Refusal(
                    f"Run {broken.run} did not close out, and a read-only server cannot cancel "
                    "the trades that it left open. Run once on the server that accepts writes."
                )
            env.console.say(f"Run {broken.run} did not close out. Settling what it left open.")
            end_broken_sessions(env.attempt.root, self._target, broken)
        if restore:
            further = self.schema.further_statements(after_load)
            restored = restore_baseline(env, self._target, further)
            self.has_restored = True
            self.schema.restored(after_load)
            state.windows_since_baseline = state.token_streams = 0
            state.damage = state.totals = None
        elif broken:
            recovery = Recovery(broken.run, self._cancel_open_trades(broken.first_trade_id))
        skipped = not restore and self._skip_ids_of_other_copies()
        if restore or broken or skipped:
            state.open_window = None
            self._write()
        if restore:
            refuse_for(table_problems(self._target, pressure.index_hints))
        snapshot = take_snapshot(self._target, env.attempt.world)
        check: StartCheck = (
            "restored" if restore else self._check(snapshot, pressure.audit == "full")
        )
        if earlier := state.windows_since_baseline:
            env.console.say(
                f"This world has evolved: {counted(earlier, 'earlier window')} traded in it since "
                "the baseline."
            )
        check = "other_copy" if skipped else check
        return ReadyWorld(restored, recovery, check, snapshot, self.schema.read())

    def next_origin_ms(self) -> int:
        return max(time.time_ns() // 10**6, self.state.latest_ms + 1000)

    def window_opens(self, plan: WindowPlan) -> None:
        state, ttl_s = self.state, self._env.scenario.fleet.lease_ttl
        state.windows += 1
        state.token_streams += 1
        if plan.mix.writes:
            state.open_window = OpenWindow(self._run, plan.first_trade_id, ttl_s)
            state.totals = None
            state.trade_id_blocks += 1
        # A query writes only to the user's tables, but a trigger or a function may write anywhere.
        if plan.mix.writes or any(each.query and each.writes for each in plan.types):
            state.windows_since_baseline += 1
        state.latest_ms = _run_time_ms(plan, ttl_s + 2 * RENEW_EVERY_S)
        self._write()

    def window_goes_on(self, window: WindowState) -> None:
        """After a kill, the workers may go on writing for as long as their leases last."""
        reach_s = (window.elapsed_s() or 0) + self._env.scenario.fleet.lease_ttl + RENEW_EVERY_S
        if _run_time_ms(window.plan, reach_s) > self.state.latest_ms:
            self.state.latest_ms = _run_time_ms(window.plan, reach_s + RENEW_EVERY_S)
            self._write()

    def window_ended(self, window: WindowState) -> None:
        leased_s = 0 if window.closed_out else self._env.scenario.fleet.lease_ttl
        self.state.latest_ms = _run_time_ms(window.plan, (window.elapsed_s() or 0) + leased_s)
        self._write()

    def window_audited(self, checks: list[CheckResult], after: Snapshot) -> None:
        """Until now, a crash of the server could have undone the closeout."""
        self.state.open_window, self.state.totals = None, after.hashes()
        self.state.damage = damage_of(self._run, checks)
        self._write()

    def _check(self, snapshot: Snapshot, audits_all: bool) -> StartCheck:
        state = self.state
        if state.totals:
            require_same_totals(state.totals, snapshot, audits_all)
        if audits_all and not self._has_audited_whole:
            checks = audit_whole_world(self._env.attempt, self._target, self._env.console)
            self._has_audited_whole = True  # Each later window follows one that did so at its end.
            state.damage = damage_of(self._run, checks)
            self._write()
            if state.damage:
                raise full_audit_failure(checks)
            return "full_audit"
        return "totals" if state.totals else "not_compared"

    def _skip_ids_of_other_copies(self) -> bool:
        with self._target.connect() as connection:
            skipped = self.state.skip_past(last_trade_id(connection), self._env.attempt.world)
        if skipped:
            self._journal(TradeIdsSkipped(skipped.start, skipped.stop))
            if not self._target.topology.read_only:
                self._cancel_open_trades(skipped.start)
            self.state.totals = None
        return bool(skipped)

    def _cancel_open_trades(self, first_id: int) -> int:
        return cancel_open_trades(self._target, first_id, self.next_origin_ms())

    def _write(self) -> None:
        with self._writing:
            self.state.write(self._env.attempt.root)


def _run_time_ms(plan: WindowPlan, elapsed_s: float) -> int:
    return plan.origin_ms + int(elapsed_s * 1000)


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
