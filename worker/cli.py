"""tipoc-worker: lends this machine to a coordinator."""

import sys

import click

from shared.base.command_line import DiscreetCommand, version_option
from shared.base.errors import Refusal, TipocError

MAX_PROCESSES = 1024


@click.command(
    cls=DiscreetCommand,
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog="\b\nExample:\n  TIPOC_FLEET_KEY=... tipoc-worker --coordinator tcp://10.0.0.5:7100",
)
@click.option(
    "--coordinator", required=True, metavar="tcp://HOST:PORT", help="The scenario's fleet.listen."
)
@click.option(
    "--processes",
    type=click.IntRange(1, MAX_PROCESSES),
    metavar="N",
    help="Worker processes to run. Default: one for each usable core.",
)
@version_option("tipoc-worker")
def main(coordinator: str, processes: int | None) -> None:
    """Lend this machine: wait for a coordinator, and serve it stage after stage.

    TIPOC_FLEET_KEY must be the coordinator's. SIGTERM or Ctrl-C hands the leases back.
    """
    try:
        sys.exit(_supervise(coordinator, processes))
    except TipocError as error:
        click.echo(error, err=True)
        sys.exit(error.exit_status)


def _supervise(coordinator: str, count: int | None) -> int:
    from shared.base.host import usable_cores
    from shared.protocol.caller import tcp_address
    from shared.protocol.keys import ListenerKind, read_secret
    from shared.protocol.worker_processes import WorkerProcesses
    from worker.client.stop_request import StopRequest

    address = tcp_address(coordinator, "--coordinator")
    read_secret(ListenerKind.FLEET)
    stop = StopRequest()
    stop.on_signals()
    processes = WorkerProcesses(address, count or usable_cores())
    click.echo(f"Waiting for a coordinator at {address}. Processes: {len(processes)}.", err=True)
    statuses: list[int] = []
    try:
        while processes and not stop.wait(0.2):
            statuses += [status for _, status in processes.reap()]
    finally:
        processes.stop()
    if stop.is_set() or not any(statuses):
        return 0
    return Refusal.exit_status if Refusal.exit_status in statuses else 1


if __name__ == "__main__":
    main()
