"""One worker process: it joins a coordinator, does what is leased to it, and joins the next."""

import logging
import os
import sys
import traceback
from contextlib import closing
from importlib import import_module
from pathlib import Path
from threading import Thread

from shared.base.collector import collect_rarely
from shared.base.errors import Refusal, TipocError
from shared.base.host import kept_awake, raise_open_file_limit
from shared.base.redaction import RedactingFormatter, redact
from shared.protocol.caller import Caller
from shared.protocol.keys import Keys, ListenerKind
from shared.protocol.messages import Reply
from shared.protocol.worker_processes import STOP_WITHIN_S
from worker.client.lease_client import LeaseClient
from worker.client.membership import join
from worker.client.stop_request import StopRequest
from worker.task_runner import run_task

_WINDOW = "worker.pressure.window"
log = logging.getLogger(__name__)


def serve(address: str, slot: int, former: tuple[int, int] | None, stop: StopRequest) -> None:
    keys = Keys.for_listener(ListenerKind.FLEET) if address.startswith("tcp://") else None

    def turned_away(problem: str) -> None:
        if keys is None:  # A stage's own worker will never meet another coordinator.
            raise Refusal(problem)
        if slot == 0:  # It speaks for the whole machine.
            log.warning("%s Still waiting.", problem)

    if keys is None and not Path(address.removeprefix("ipc://")).exists():
        # Only a run starts its workers before it listens. They can load while they wait.
        Thread(target=import_module, args=[_WINDOW], daemon=True).start()
    former_key = None
    with closing(Caller(address, keys, Reply)) as renewals:
        while membership := join(renewals, former_key, former, stop, turned_away):
            log.info("Joined %s as %s.", membership.welcome.stage, membership.welcome.worker)
            # Work has a connection of its own, so renewals never queue behind it.
            with kept_awake(), closing(membership), closing(Caller(address, keys, Reply)) as work:
                client = LeaseClient(work, membership)
                try:
                    _work(client, stop)
                except Exception as fault:
                    client.report_crash(_described(fault))
                    raise
            log.info("No longer %s.", membership.welcome.worker)
            former_key, former = membership.key, None


def _work(client: LeaseClient, stop: StopRequest) -> None:
    if client.membership.welcome.stage == "run":
        import_module(_WINDOW)  # It is slow, and the coordinator is still busy.
    while client.membership.is_valid:
        if stop.is_set():
            client.leave()
        elif directive := client.exchange():
            for lease in list(directive.leases):
                if lease.epoch in directive.tasks:
                    run_task(client, lease, directive.tasks[lease.epoch], stop)
            if directive.window and directive.window.plan:
                from worker.pressure.window import serve_window

                serve_window(client, directive.window.plan, stop)
    if client.membership.fault:
        raise client.membership.fault


def _described(fault: Exception) -> str:
    place = traceback.extract_tb(fault.__traceback__)[-1]
    return redact(f"{fault!r}, in {Path(place.filename).name} at line {place.lineno}")[:500]


def main(address: str, slot: int, *former: int) -> int:
    handler = logging.StreamHandler()
    handler.setFormatter(RedactingFormatter("%(asctime)s worker %(process)d: %(message)s"))
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    for name in ("worker", __name__):
        logging.getLogger(name).setLevel(logging.INFO)
    stop = StopRequest()
    stop.on_signals()
    stop.on_end_of_input(STOP_WITHIN_S)
    raise_open_file_limit()
    collect_rarely(20_000)  # A collection adds to the latencies, so each must be short.
    try:
        serve(address, slot, (former[0], former[1]) if former else None, stop)
    except TipocError as error:
        log.error("%s", error)
        return error.exit_status
    except Exception:
        log.exception("The worker failed.")
        return 1
    return 0


if __name__ == "__main__":
    status = main(sys.argv[1], *map(int, sys.argv[2:]))
    logging.shutdown()
    os._exit(status)  # The stage waits for this process, and Python is slow to take numba apart.
