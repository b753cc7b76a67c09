"""Runs one leased task, and keeps the coordinator told of its progress."""

import logging
from typing import Any, assert_never

from shared.base.clock import monotonic
from shared.base.errors import TipocError
from shared.base.redaction import redact
from shared.object_store import open_store
from shared.protocol.generation import GenerationTask, VerificationTask, read_back
from shared.protocol.leases import Advance, Lease, LeaseKind, LeaseLost
from shared.protocol.messages import Finished
from shared.protocol.wire import structure
from worker.client.lease_client import LeaseClient
from worker.client.stop_request import StopRequest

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
    match kind:
        case LeaseKind.GENERATION:
            from worker.generate.unit import generate

            return generate(structure(task, GenerationTask), advance)
        case LeaseKind.VERIFICATION:
            stored = structure(task, VerificationTask)
            return read_back(open_store(stored.store), stored.objects, advance)
        case (
            LeaseKind.CE_TOKENS
            | LeaseKind.TRADE_IDS
            | LeaseKind.MEE_SHARD
            | LeaseKind.DM_STEP
            | LeaseKind.TRADE_CLEANUP
        ):
            raise ValueError(f"A {kind} lease belongs to a window, and has no task.")
        case _:
            assert_never(kind)
