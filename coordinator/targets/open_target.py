"""Makes the database under test ready for a stage."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

from coordinator.attempt.environment import Environment
from coordinator.evidence.findings import note
from coordinator.targets import ownership
from coordinator.targets.database_lock import DatabaseLock
from coordinator.targets.failover import PrimaryWatcher
from coordinator.targets.private_server import private_server
from coordinator.targets.server_probe import probe_servers
from coordinator.targets.target import Target
from coordinator.targets.tls import Route, choose_routes
from coordinator.targets.waits import WaitWatcher


@contextmanager
def open_target(env: Environment) -> Iterator[Target]:
    """Start or reach the server, lock the database, and see that it holds no one else's tables."""
    with ExitStack() as stack:
        private = not env.scenario.target.url
        if private:
            endpoint, require_running = stack.enter_context(private_server(env))
            routes: tuple[Route, ...] = (Route(endpoint, endpoint),)
        else:
            routes, require_running = choose_routes(env.scenario.target), lambda: None
        topology, version = probe_servers([x.control for x in routes], writes=not env.only_reads)
        bulk = topology.through(route.bulk for route in routes)
        target = Target(topology, version, private, env.interrupts.seen, bulk, require_running)
        stack.enter_context(
            DatabaseLock(
                lambda: target.topology.writers[0], partial(env.findings.fail, "lock_lost")
            )
        )
        if len(topology.by_server()) > 1 and not topology.read_only:
            stack.enter_context(PrimaryWatcher(topology, target.move_writes))
        for standby in topology.standbys:
            text = f"{standby.address} is read-only, so it is a standby, and is sent no work."
            env.findings.add(note("standby", text))
            env.console.say(text)
        stack.callback(target.end_statements)
        stack.enter_context(env.interrupts.waking(target.end_statements))
        stack.enter_context(WaitWatcher(target, env.console.say))
        ownership.admit(env, target)
        yield target
