"""Runs one leased task, and keeps the coordinator told of its progress."""

import logging
from time import monotonic
from typing import Any

from shared.errors import TipocError
from shared.generation import GenerationTask
from shared.leases import Lease, LeaseKind
from shared.protocol import Finished
from shared.redaction import redact
from shared.tasks import Advance, LeaseLost
from shared.verification import VerificationTask
from shared.wire import structure
from worker.lease_client import LeaseClient
from worker.stop_request import StopRequest

log = logging.getLogger(__name__)


def run_task(client: LeaseClient, lease: Lease, task: Any, stop: StopRequest) -> None:
    done = 0

    def advance(more_bytes: int) -> None:
        nonlocal done
        done += more_bytes
        now_s = client.membership.worked_s = monotonic()
        if stop.is_set() or not client.membership.is_valid:
            raise LeaseLost
        if client.is_waiting:
            client.receive()
        if client.is_due(now_s):
            client.send(progress={lease.epoch: done})

    try:
        client.finish(Finished(lease.epoch, lease.size, _perform(lease.kind, task, advance)))
    except LeaseLost:
        log.info("Gave up %s task %d.", lease.kind, lease.start)
    except Exception as error:
        log.error("%s task %d failed.", lease.kind, lease.start, exc_info=True)
        problem = str(error) if isinstance(error, TipocError | OSError) else repr(error)
        client.finish(Finished(lease.epoch, 0, problem=redact(problem)))


def _perform(kind: LeaseKind, task: Any, advance: Advance) -> object:
    # Imported here, so that a process pays only for the work that it is given.
    if kind is LeaseKind.GENERATION:
        from worker.generate.unit import generate

        return generate(structure(task, GenerationTask), advance)
    from worker.verify import verify

    return verify(structure(task, VerificationTask), advance)
