"""Release 0.2.0 gave an eighth of all accounts a wrong name. No prepare goes on with such rows."""

from contextlib import closing

from coordinator.attempt.environment import Environment
from coordinator.load.generation import SourceKeys, plan_of
from coordinator.targets.database_lock import end_leftover_sessions
from coordinator.targets.locations import source_store
from coordinator.targets.ownership import drop_tables
from coordinator.targets.target import Target
from shared.object_store import Store, open_store

_TABLE = "customer_account"
_WRONG_ENDING = b' TransactionType"'


def discard_misnamed_accounts(env: Environment, target: Target) -> None:
    """The resume then finds a table and some objects missing, and makes them afresh."""
    store = open_store(source_store(env.scenario, env.attempt))
    keys = {key for key, _ in store.list() if key.startswith(f"{_TABLE}/")}
    if not any(_holds_wrong_name(store, key) for key in keys):
        return
    written = SourceKeys.read(env.attempt, plan_of(env.scenario, env.attempt))
    env.console.say(
        f"Release 0.2.0 began this load, and misnamed some accounts, so {_TABLE} is made again."
    )
    # The table goes first, since only the objects tell a later prepare that it is wrong.
    end_leftover_sessions(target, env.console)
    drop_tables(target, env.attempt, [_TABLE])
    (env.attempt.checkpoints / "tables" / f"{_TABLE}.json").unlink(missing_ok=True)
    store.delete(lambda key: key in keys and written.holds(key))


def _holds_wrong_name(store: Store, key: str) -> bool:
    tail = b""
    with closing(store.read(key)) as chunks:
        for chunk in chunks:
            if _WRONG_ENDING in tail + chunk:
                return True
            tail = (tail + chunk)[-len(_WRONG_ENDING) :]
    return False
