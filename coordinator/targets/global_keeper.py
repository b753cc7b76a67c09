"""Gives the servers each window's `target.global`, and in the end puts the old values back.

No value is changed before the way to undo it is on disk. Values stay from one window to the next,
so that a buffer pool is not resized twice in between.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from coordinator.attempt.environment import Environment
from coordinator.attempt.folder import Attempt
from coordinator.evidence.codec import read_part, write_parts
from coordinator.evidence.findings import note
from coordinator.evidence.global_variables import GlobalVariable, Undo, UndoLog
from coordinator.scenario.derived import global_tables
from coordinator.scenario.global_variables import GLOBAL, as_typed
from coordinator.targets.global_variables import (
    FREE_TEXT,
    UNKNOWN,
    GlobalVariables,
    Variable,
    is_free_text,
    is_same,
)
from coordinator.targets.target import Target
from shared.base.errors import Failure
from shared.base.finding_codes import Code
from shared.base.waiting import polls
from shared.db.endpoint import Endpoint
from shared.db.errors import DbError
from shared.db.session_settings import SessionValue

SETTLE_WITHIN_S = 1800.0
BACK_WITHIN_S = 15.0  # For a primary that is away when its values are to be put back.

Wanted = Mapping[str, SessionValue]
Found = dict[str, Variable]


def undo_log(attempt: Attempt) -> Path:
    return attempt.checkpoints / "global-variables.json"


def still_changed(attempt: Attempt) -> list[Undo]:
    path = undo_log(attempt)
    return read_part(path, UndoLog).entries if path.exists() else []


def tell_of_rest(env: Environment, entries: Sequence[Undo], why: str) -> None:
    """They are all of one address."""
    env.findings.warn(
        Code.GLOBALS_NOT_PUT_BACK,
        f"At {entries[0].address}, {', '.join(x.name for x in entries)} could not be put back: "
        f"{why.rstrip('.')}. The next stage on this attempt tries again, or you can run there: "
        f"{' '.join(x.sql for x in entries)}",
    )


def global_problems(env: Environment, target: Target) -> list[str]:
    """What would keep any window from getting its values, at any address."""
    shared = env.scenario.target.global_variables
    asked = {
        ("" if shared.get(name) == value else prefix, name, value): None
        for prefix, table in global_tables(env.scenario)
        for name, value in table.items()
    }
    server, problems = target.engine.global_variables(), []
    for at in _endpoints(target):
        for prefix, name, value in asked:
            if problem := server.privilege_problem(at, name) or _problem(server, at, name, value):
                where = "" if target.private else f"{at.address}: "
                problems.append(f"{where}{prefix}{GLOBAL}{name}: {problem}")
    return list(dict.fromkeys(problems))


def _problem(server: GlobalVariables, at: Endpoint, name: str, value: SessionValue) -> str | None:
    if not (found := server.read(at, [name]).get(name)):
        return UNKNOWN
    if is_free_text(found):
        return FREE_TEXT
    return server.problem(at, name, found, server.spelled(value, found))


def _endpoints(target: Target) -> list[Endpoint]:
    """A standby gets the values too, since it may take over in mid-window. Primaries lead."""
    topology = target.topology
    return list({x.address: x for x in (*topology.writers, *topology.endpoints)}.values())


class GlobalKeeper:
    def __init__(self, env: Environment, target: Target) -> None:
        self._env, self._target, self._server = env, target, target.engine.global_variables()
        self._of_the_run = [*{name: 0 for _, x in global_tables(env.scenario) for name in x}]
        self._undo = {(each.address, each.name): each for each in still_changed(env.attempt)}
        self._told = set(self._undo)
        self._held: dict[str, Found] = {}  # By address, as the window opened.
        self._wanted: Wanted = {}

    def hold(self, wanted: Wanted) -> dict[str, GlobalVariable]:
        """All others get their old values. Raises Failure unless each reads back as it should."""
        if not self._of_the_run:
            return {}
        self._wanted, self._held, away = wanted, {}, {}
        # Two addresses may share their values, so all are read before any is changed.
        before = {}
        for at in _endpoints(self._target):
            try:
                before[at] = self._prepare(at, wanted)
            except DbError as error:
                away[at] = error
        self._save()
        problems = []
        for at, found in before.items():
            try:
                self._held[at.address], of_address = self._change(at, wanted, found)
                problems += of_address
            except DbError as error:
                away[at] = error
        self._forget_unchanged(self._held)
        self._save()
        # A window goes on without an address that is down. `changes` sees if it comes back.
        writers = self._target.topology.writers
        first = next((x.address for x in writers if x.address in self._held), None)
        for at, failure in away.items():
            if not failure.is_of_connection or (at in writers and not first):
                problems.append(f"target.global could not be set at {at.address}: {failure.text}.")
        if problems or not first:
            raise Failure(*problems, code=Code.GLOBAL_NOT_IN_EFFECT)
        return {
            name: GlobalVariable(
                asked=as_typed(wanted[name]) if name in wanted else None,
                value=found.value,
                old_value=x.old_value if (x := self._undo.get((first, name))) else found.value,
            )
            for name, found in self._held[first].items()
            if name in self._of_the_run
        }

    def changes(self, lost: Collection[str]) -> dict[str, dict[str, str]]:
        """By name and address: the values that the servers now at work no longer have as held."""
        topology, changed = self._target.topology, dict[str, dict[str, str]]()
        serving = (x for x in (*topology.writers, *topology.replicas) if x.address not in lost)
        for at in dict.fromkeys(serving):
            with suppress(DbError):  # The window records its outage.
                for name, found in self._server.read(at, self._of_the_run).items():
                    if held := self._held.get(at.address, {}).get(name):
                        holds = held.value == found.value
                    else:
                        holds = name not in self._wanted or self._has(self._wanted[name], found)
                    if not holds:
                        changed.setdefault(name, {})[at.address] = _shown(found)
        return changed

    def close(self) -> None:
        """A first Ctrl-C does not stop it, and the second is ignored. The third does."""
        was_interrupted = self._env.interrupts.seen.is_set()
        try:
            self.put_back()
        except KeyboardInterrupt:
            if not was_interrupted:
                self.close()
            else:
                for address in dict.fromkeys(address for address, _ in self._undo):
                    tell_of_rest(self._env, self._entries(address), "tipoc was interrupted")
            raise

    def put_back(self, lead: str = "Put back") -> None:
        """It raises nothing. What it cannot put back stays on disk, and is warned of."""
        if not self._server.outlast_the_stage:
            return
        for at in (each for each in _endpoints(self._target) if self._entries(each.address)):
            patience_s = BACK_WITHIN_S if at in self._target.topology.writers else 0
            with self._env.console.waiting(f"{at.address} to take its old values", SETTLE_WITHIN_S):
                for _ in polls(patience_s, 0.2):
                    try:
                        why = " ".join(self._put_back_at(at, lead))
                        break
                    except DbError as error:
                        why = error.text
            if rest := [each for each in self._entries(at.address) if each.ours]:
                tell_of_rest(self._env, rest, why)
            with suppress(OSError):  # On a full disk, a later stage finds the values back.
                self._save()

    def _put_back_at(self, at: Endpoint, lead: str) -> list[str]:
        before = self._prepare(at, {})
        due = [x for x in self._entries(at.address) if x.ours]
        # An earlier try may have stored these, and been stopped before the server applied them.
        stored = (x for x in due if before[x.name].stored == x.old)
        if unapplied := {x.name: x.old for x in stored if _shown(before[x.name]) != x.old_value}:
            self._server.write(at, unapplied)
        found, problems = self._change(at, {}, before)
        self._forget_unchanged({at.address: found})
        moved = (x for x in due if before[x.name].stored != x.old)
        if done := [x.name for x in moved if (at.address, x.name) not in self._undo]:
            values = ", ".join(f"{name} = {_shown(found[name])}" for name in done)
            text = f"{lead} {values} at {at.address}."
            self._env.findings.add(note(Code.GLOBALS_PUT_BACK, text))
            self._env.console.say(text)
        return problems

    def _entries(self, address: str) -> list[Undo]:
        return [each for each in self._undo.values() if each.address == address]

    def _prepare(self, at: Endpoint, wanted: Wanted) -> Found:
        """Reads the present values, and notes how to undo the coming changes."""
        server, earlier = self._server, self._entries(at.address)
        changing = [*wanted, *(each.name for each in earlier)]
        changing += [other for name in changing for other in server.linked.get(name, ())]
        identity, found = server.identity(at), server.read(at, {*changing, *self._of_the_run})
        for entry in earlier:
            self._require_ours(entry, found.get(entry.name), identity)
        for name in (each for each in changing if each in found):
            value, old = _shown(found[name]), found[name].stored
            fresh = Undo(at.address, identity, name, value, old, server.statement(name, old))
            self._undo.setdefault((at.address, name), fresh)
        for name, text in self._moves(at, wanted, found).items():
            if name in wanted:
                self._undo[at.address, name].ours.append(text)
        return found

    def _require_ours(self, entry: Undo, found: Variable | None, identity: str) -> None:
        """Gives the entry up, and says so, if the value is no longer tipoc's to put back."""
        if found and any(is_same(found.stored, each) for each in entry.ours):
            return
        if identity != entry.server and entry.ours:
            text = (
                f"{entry.address} now leads to another server than the one on which tipoc changed "
                f"{entry.name}. If that one is still in use, run there: {entry.sql}"
            )
            self._env.findings.warn(Code.GLOBALS_NOT_PUT_BACK, text)
        elif found and found.stored == entry.old:
            return
        elif found:
            text = (
                f"Someone else has changed {entry.name} at {entry.address}, so tipoc takes "
                f"{_shown(found)} for the value to leave there. It was {entry.old_value} before."
            )
            self._env.findings.warn(Code.GLOBAL_LEFT, text)
        del self._undo[entry.address, entry.name]
        self._told.discard((entry.address, entry.name))

    def _moves(self, at: Endpoint, wanted: Wanted, found: Found) -> dict[str, str | None]:
        server = self._server
        in_use = {*wanted, *(other for name in wanted for other in server.linked.get(name, ()))}
        moves: dict[str, str | None] = {
            name: server.spelled(value, found[name])
            for name, value in wanted.items()
            if name in found and not self._has(value, found[name])
        }
        follow = {x for name in moves for x in server.linked.get(name, ()) if x not in wanted}
        back = (x for x in self._entries(at.address) if x.name not in in_use - follow)
        return {x.name: x.old for x in back if found[x.name].stored != x.old} | moves

    def _has(self, value: SessionValue, found: Variable) -> bool:
        return self._server.is_in_effect(self._server.spelled(value, found), found)

    def _change(self, at: Endpoint, wanted: Wanted, found: Found) -> tuple[Found, list[str]]:
        """The values afterwards, and a sentence for each that is not as it should be."""
        server, names, errors = self._server, [*found], dict[str, str]()
        is_settled = self._settles(at, names)
        for _ in range(2):  # One variable may limit another, so the first order may not do.
            if not (is_settled and (moves := self._moves(at, wanted, found))):
                break
            try:
                errors = server.write(at, moves)
                self._note_stored(at, found)
            except KeyboardInterrupt:  # A SET that resizes can take long, and is not cut short.
                with suppress(DbError):
                    self._note_stored(at, found)
                raise
            is_settled, found = self._settles(at, names), server.read(at, names)
        problems = [f"{GLOBAL}{name}: {UNKNOWN}" for name in wanted if name not in found]
        if not is_settled:
            problems.append(
                f"After {SETTLE_WITHIN_S:,.0f} s, {at.address} was still resizing for "
                "target.global. End the long transactions there, and try again."
            )
        for name, text in self._moves(at, wanted, found).items() if is_settled else ():
            goal = as_typed(wanted[name]) if name in wanted else "its old value"
            why = "The server rounds or limits it, so give a value that it keeps."
            if name in errors:
                why = f"The server says: {errors[name].rstrip('.')}."
            goal += f" ({text})" if name in wanted and not is_same(text, goal) else ""
            problems.append(
                f"{name} was set to {goal} at {at.address}, and reads back as "
                f"{_shown(found[name])}. {why}"
            )
        return found, problems

    def _note_stored(self, at: Endpoint, earlier: Found) -> None:
        """What the server rounded, or moved along, is tipoc's change too."""
        found = self._server.read(at, [*earlier])
        for entry in self._entries(at.address):
            if (stored := found[entry.name].stored) != earlier[entry.name].stored:
                entry.ours.append(stored)
        with suppress(OSError):  # The old values are there already.
            self._save()

    def _settles(self, at: Endpoint, names: Iterable[str]) -> bool:
        with self._env.console.waiting(f"{at.address} to finish resizing", SETTLE_WITHIN_S):
            looks = polls(SETTLE_WITHIN_S, 0.02, longest_pause_s=0.5)
            return any(self._server.is_settled(at, [*names]) for _ in looks)

    def _forget_unchanged(self, by_address: Mapping[str, Found]) -> None:
        for address, found in by_address.items():
            for entry in self._entries(address):
                if (stored := found[entry.name].stored) == entry.old:
                    del self._undo[address, entry.name]
                elif any(is_same(stored, each) for each in entry.ours):
                    entry.ours = [stored]

    def _save(self) -> None:
        if not self._server.outlast_the_stage:
            return
        path = undo_log(self._env.attempt)
        if entries := [each for each in self._undo.values() if each.ours]:
            write_parts(path, UndoLog(entries))
        else:
            path.unlink(missing_ok=True)
        for entry in (each for each in entries if (each.address, each.name) not in self._told):
            self._told.add((entry.address, entry.name))
            self._env.console.say(
                f"Changing {entry.name} at {entry.address}, until the run ends. "
                f"To undo that by hand: {entry.sql}"
            )


def _shown(found: Variable) -> str:
    return "other text" if is_free_text(found) else found.value or "empty"
