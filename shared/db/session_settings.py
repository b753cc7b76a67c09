"""How pressure sessions talk to the target, and what the defaults come to."""

import math
import re
from collections.abc import Mapping
from typing import Literal

from attrs import Factory, evolve, frozen

from shared.base.errors import Refusal
from shared.db.dialects.dialect import SessionValue as SessionValue
from shared.db.topology import Topology

PREPARED_PER_SESSION = 130  # The most that one session prepares: an identity may have variants.

_VARIABLE_NAME = re.compile(r"[A-Za-z]\w*(?:\.[A-Za-z]\w*)?", re.ASCII)
# A query that only reads, in sessions of its own, may choose its level with one of these.
LEVEL_VARIABLES = frozenset(
    {"default_transaction_isolation", "transaction_isolation", "tx_isolation"}
)
# Commit, rollback, quoting and fencing are correct only while these stay as the driver sets them.
_DRIVERS_OWN = {
    "autocommit",
    "character_set_client",
    "character_set_connection",
    "character_set_results",
    "completion_type",
    "sql_select_limit",
    "tidb_session_alias",
    "transaction_isolation",
    "tx_isolation",
    # PostgreSQL's.
    *("application_name", "bytea_output", "client_encoding", "client_min_messages", "datestyle"),
    *("default_transaction_isolation", "role", "search_path", "session_authorization"),
    "standard_conforming_strings",
}


@frozen
class SessionSettings:
    topology: Topology
    variables: dict[str, SessionValue] = Factory(dict)
    transport: Literal["auto", "plain"] = "auto"
    batch_statements: bool = True
    prepared_statements: bool | None = None
    reply_timeout_s: float = 60.0  # Longer than the servers' default lock wait of 50 s.
    keepalive_s: float = 30.0  # An idle session speaks this often.
    index_hints: bool = True
    writes: bool = True  # If not, a read-only server will do.
    table_owner: str | None = None  # The attempt whose mark the tables must bear for a write.
    reconnect_every_s: float | None = None

    @property
    def tuned(self) -> bool:
        return self.transport == "auto"

    @property
    def prepared(self) -> bool:
        """By default the faster form: SQL PREPARE pays only where it brings a plan cache."""
        if self.prepared_statements is None:
            return self.tuned or self.topology.dialect.caches_prepared_plans
        return self.prepared_statements

    @property
    def chosen_level(self) -> str | None:
        return next((str(x) for name, x in self.variables.items() if name in LEVEL_VARIABLES), None)

    @property
    def all_variables(self) -> dict[str, SessionValue]:
        """What pressure adds to a session's set-up: the driver's choices, then the user's."""
        ours = self.topology.dialect.pressure_variables(self.prepared)
        return ours | {name.lower(): value for name, value in self.variables.items()}


def variable_problems(
    variables: Mapping[str, SessionValue], may_set_level: bool = False
) -> list[str]:
    """What is wrong with `target.session`, as far as can be told without a server."""
    problems = []
    for name, value in variables.items():
        if not _VARIABLE_NAME.fullmatch(name):
            problems.append(
                f"target.session: {name!r} is not the name of a variable. "
                "Use letters, digits and underscores, without @@ or a scope."
            )
        elif name.lower() in _DRIVERS_OWN - (LEVEL_VARIABLES if may_set_level else set()):
            problems.append(f"target.session: tipoc must set {name} itself. Remove it.")
        elif isinstance(value, float) and not math.isfinite(value):
            problems.append(f"target.session: {name} is {value}. Give a finite number.")
    return problems


def fit_prepared_limit(settings: SessionSettings, sessions: int, limit: int) -> SessionSettings:
    """Hold the fleet's sessions to max_prepared_stmt_count, where a negative limit is none.

    The default gives way to text statements; an explicit choice is refused.
    """
    needed = sessions * PREPARED_PER_SESSION
    if not settings.prepared or limit < 0 or needed <= limit:
        return settings
    if settings.prepared_statements is None:
        return evolve(settings, prepared_statements=False)
    raise Refusal(
        f"{sessions} sessions may prepare {needed} statements, but the server's "
        f"max_prepared_stmt_count is {limit}. Raise it, or set pressure.prepared_statements "
        "to false."
    )


def one_at_a_time(settings: SessionSettings, address: str) -> SessionSettings:
    """For a front end that can't pipeline.

    Text in batches would be one command too, but a proxy that tracks autocommit must see each SET.
    """
    if settings.prepared_statements:
        raise Refusal(
            f"{address} cannot take pipelined commands, which prepared statements need. Leave "
            "pressure.prepared_statements out, or give target.url the server's own address."
        )
    return evolve(settings, prepared_statements=False, batch_statements=False)
