"""Settles how a run's sessions talk to the target, by what the target can take."""

import math
from collections.abc import Mapping
from functools import cached_property

from attrs import evolve

from coordinator.attempt.environment import FindingLog
from coordinator.scenario.model import PressureSettings
from coordinator.targets.preflight import prepared_limit
from coordinator.targets.target import Target
from shared.base.finding_codes import Code
from shared.db.session_settings import (
    PREPARED_PER_SESSION,
    SessionSettings,
    SessionValue,
    fit_prepared_limit,
    one_at_a_time,
)

Variables = Mapping[str, SessionValue]


class SessionChoice:
    """The target is tried once, so that all of a run's windows are alike."""

    def __init__(self, target: Target, table_owner: str, findings: FindingLog) -> None:
        self._target, self._table_owner, self._findings = target, table_owner, findings

    def settings(
        self, pressure: PressureSettings, variables: Variables, sessions: int
    ) -> SessionSettings:
        """Raises Refusal if the server can't hold the prepared statements that are asked for."""
        in_the_deck = [each for each in pressure.running_queries.values() if each.weight]
        settings = SessionSettings(
            self._target.bulk,
            dict(variables),
            pressure.transport,
            pressure.batch_statements,
            pressure.prepared_statements,
            index_hints=pressure.index_hints,
            writes=pressure.declared_mix.writes or any(x.writes for x in in_the_deck),
            table_owner=self._table_owner,
            reconnect_every_s=pressure.reconnect_every,
        )
        of_server = self._target.variables()
        idle_limit = str(variables.get("wait_timeout", of_server.get("wait_timeout")))
        if idle_limit.isdecimal() and int(idle_limit):
            keepalive_s = min(settings.keepalive_s, int(idle_limit) / 3)
            settings = evolve(settings, keepalive_s=keepalive_s)
        if settings.tuned and self._needs_plain_transport:
            settings = evolve(settings, transport="plain")
        if settings.tuned and self._address_without_pipelining:
            settings = one_at_a_time(settings, self._address_without_pipelining)
        # Each session prepares the queries' statements too.
        sessions += math.ceil(
            sessions * sum(len(x.sql) for x in in_the_deck) / PREPARED_PER_SESSION
        )
        return fit_prepared_limit(settings, sessions, prepared_limit(self._target))

    @cached_property
    def _needs_plain_transport(self) -> bool:
        for endpoint in dict.fromkeys(x for x in self._target.bulk.endpoints if x.tls != "off"):
            if problem := self._target.engine.tuned_login_problem(endpoint):
                self._findings.warn(
                    Code.PLAIN_TRANSPORT,
                    f"The tuned transport cannot log in to {endpoint.address} with TLS: {problem}. "
                    "So the plain one is used, which takes about twice the driver's CPU.",
                )
                return True
        return False

    @cached_property
    def _address_without_pipelining(self) -> str | None:
        for endpoint in dict.fromkeys(self._target.bulk.writers):
            if self._target.engine.refuses_pipelining(endpoint):
                self._findings.warn(
                    Code.NO_PIPELINING,
                    f"{endpoint.address} cannot take pipelined commands, so each statement goes "
                    "as text, in a round trip of its own. Throughput will be lower than on a "
                    "direct connection.",
                )
                return endpoint.address
        return None
