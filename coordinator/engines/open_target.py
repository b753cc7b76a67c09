"""Makes the database under test ready for a stage."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import product

from coordinator.attempt.environment import Environment
from coordinator.engines.base import Route
from coordinator.engines.contact import choose_routes, engine_for, probe_servers, target_of
from coordinator.engines.private.engine import PrivateEngine
from coordinator.engines.private.server import private_server
from coordinator.evidence.findings import note
from coordinator.scenario.derived import replicas_of
from coordinator.scenario.model import TargetSettings
from coordinator.targets import ownership
from coordinator.targets.database_lock import DatabaseLock
from coordinator.targets.failover import PrimaryWatcher
from coordinator.targets.standbys import may_take_writes
from coordinator.targets.target import Target
from coordinator.targets.waits import WaitWatcher
from shared.base.dialect import product_name
from shared.base.errors import Refusal
from shared.base.finding_codes import Code
from shared.db.topology import Topology


@contextmanager
def open_target(env: Environment) -> Iterator[Target]:
    """Start or reach the server, lock the database, and see that it holds no one else's tables."""
    with ExitStack() as stack:
        private = None if env.scenario.target.url else stack.enter_context(private_server(env))
        if private:
            routes: tuple[Route, ...] = (Route(private.endpoint, private.endpoint),)
        else:
            routes = choose_routes(env.scenario.target)
        topology, version = probe_servers([x.control for x in routes], writes=not env.only_reads)
        failing_over = topology
        if env.scenario.target.read_url and env.stage in ("init", "run"):
            to_replicas, replicas = _reach_replicas(
                env.scenario.target, target_of(topology, version)
            )
            routes, topology = routes + to_replicas, topology.with_replicas(replicas)
        engine = partial(PrivateEngine, server=private) if private else engine_for(topology.kind)
        bulk = topology.through(route.bulk for route in routes)
        target = Target(topology, version, engine, bool(private), env.interrupts.seen, bulk)
        stack.enter_context(
            DatabaseLock(
                lambda: target.topology.writers[0], partial(env.findings.fail, Code.LOCK_LOST)
            )
        )
        if len(failing_over.by_server()) > 1 and not topology.read_only:
            is_fit = partial(may_take_writes, env, target)
            stack.enter_context(PrimaryWatcher(failing_over, target.move_writes, is_fit))
        for standby in (each for each in topology.standbys if each not in topology.replicas):
            text = f"{standby.address} is read-only, so it is a standby, and is sent no work."
            env.findings.add(note(Code.STANDBY, text))
            env.console.say(text)
        stack.callback(target.end_statements)
        stack.enter_context(env.interrupts.waking(target.end_statements))
        stack.enter_context(WaitWatcher(target, env.console.say))
        ownership.admit(env, target)
        yield target


def _reach_replicas(
    settings: TargetSettings, primary: Target
) -> tuple[tuple[Route, ...], Topology]:
    try:
        routes = choose_routes(replicas_of(settings))
        replicas, version = probe_servers([route.control for route in routes], writes=False)
    except Refusal as refusal:
        problems = (each.replace("target.url", "target.read_url") for each in refusal.problems)
        raise Refusal(*problems) from refusal
    if replicas.kind is not primary.kind:
        raise Refusal(
            f"target.read_url leads to {product_name(version)}, another kind of server than "
            "target.url. List only replicas of the same kind."
        )
    for replica, writer in product(replicas.addresses, primary.topology.primaries.addresses):
        if primary.engine.is_one_server(replica, writer):
            raise Refusal(
                f"{replica.endpoint.address} in target.read_url is the primary itself, which "
                f"target.url reaches at {writer.endpoint.address}. List only its replicas, or "
                "leave target.read_url out."
            )
    return routes, replicas
