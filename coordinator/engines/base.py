"""What every engine starts from: its target, first contact, and refusals of what it lacks."""

from abc import abstractmethod

from attrs import frozen

from coordinator.attempt.environment import Environment
from coordinator.evidence.load import RestoreDetail, TakenBaseline
from coordinator.scenario.derived import baseline_kind, pressures
from coordinator.scenario.model import IMPORT_INTO, LOAD_DATA, BaselineKind, Scenario, Tls
from coordinator.targets.engine import Engine
from coordinator.targets.loading import Baseline, backup_in
from coordinator.targets.target import Target
from shared.base.errors import Failure, Refusal
from shared.db.connections import connect
from shared.db.endpoint import Endpoint
from shared.db.errors import DbError
from shared.db.queries import CONNECT_TIMEOUT_S, Connection

OR_LOAD_DATA = f'set prepare.import_executor to "{LOAD_DATA}"'
CHECK_PASSWORD = (
    "Check the user and the password. The password goes in target.url or in TIPOC_DB_PASSWORD; "
    "one given with --set is not kept for later stages."
)


@frozen
class Route:
    """One front end, as each kind of connection reaches it."""

    control: Endpoint  # The coordinator's own statements, which may hold the store's keys.
    bulk: Endpoint  # Pressure and LOAD DATA.


class BaseEngine(Engine):
    def __init__(self, target: Target) -> None:
        self._target = target

    @staticmethod
    @abstractmethod
    def route(endpoint: Endpoint, tls: Tls) -> Route:
        """Settle which connections use TLS. Raises DbError or Refusal."""

    @staticmethod
    @abstractmethod
    def login_cure(error: DbError) -> str | None: ...

    @staticmethod
    @abstractmethod
    def identity(connection: Connection) -> str:
        """The same at all addresses that lead to one server, or to one cluster's one database."""

    @staticmethod
    @abstractmethod
    def is_one_database(first: Endpoint, second: Endpoint) -> bool: ...

    def method_problems(self, env: Environment) -> list[str]:
        version, problems = self._target.version, []
        if self.import_executor(env.scenario) == IMPORT_INTO:
            problems.append(
                f"Only TiDB has IMPORT INTO, and the server is {version}: {OR_LOAD_DATA}."
            )
        if baseline_kind(env.scenario) == "br":
            problems.append(_NoBr(version).problem)
        return problems

    def presplit_problems(self, scenario: Scenario) -> list[str]:
        if not any(each.presplit for each in pressures(scenario)):
            return []
        return [
            "pressure.presplit splits Regions, which only TiDB has, and the server is "
            f"{self._target.version}. Leave it out."
        ]

    def baseline(self, kind: BaselineKind, env: Environment) -> Baseline:
        return _NoBr(self._target.version)


class _NoBr(Baseline):
    """For a scenario that asks for BR, once target.url has come to name another kind of server."""

    kind = "br"

    def __init__(self, version: str) -> None:
        self._version = version
        self.problem = f'BR works only on TiDB, not on {version}. Set baseline.kind to "reload".'

    def take(self) -> TakenBaseline:
        raise Failure(self.problem)

    def check(self, taken: TakenBaseline) -> None:
        backup_in(taken)
        raise Refusal(
            f"The baseline is a BR backup, but the server is {self._version}. "
            "Point target.url at TiDB."
        )

    def restore(self, taken: TakenBaseline) -> RestoreDetail:
        raise Failure(self.problem)


def connected(endpoint: Endpoint) -> Connection:
    return connect(endpoint, select_database=False, read_timeout=CONNECT_TIMEOUT_S)
