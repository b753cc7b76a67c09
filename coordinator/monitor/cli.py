"""The `tipoc-monitor` command. It imports little until it is called, so that help comes at once."""

import sys
from pathlib import Path

import click

from coordinator.attempt.command import Command
from shared.base.command_line import CONTEXT, Folder, version_option

_EPILOG = """\b
Examples:
  tipoc-monitor
  tipoc-monitor --attempt-root runs/trial/attempt-0001
  tipoc-monitor --web 8080
  tipoc-monitor --send sessions=16
  TIPOC_MONITOR_KEY=... tipoc-monitor --connect tcp://10.0.0.5:7101
  tipoc-monitor --attempt-root runs/trial/attempt-0001 --once | jq .workers

\b
Exit status: 0 done; 2 refused, or --once found no stage; 130 interrupted.
"""


@click.command(cls=Command, epilog=_EPILOG, context_settings=CONTEXT)
@click.option(
    "--attempt-root",
    type=Folder(),
    metavar="DIR",
    help="Watch the stages that work on this attempt, on this machine. "
    "By default, it follows the newest attempt in runs/.",
)
@click.option(
    "--connect",
    metavar="tcp://HOST:PORT",
    help="Watch at the scenario's fleet.monitor_listen. Needs TIPOC_MONITOR_KEY.",
)
@click.option("--json", "as_json", is_flag=True, help="Print a snapshot a second, one a line.")
@click.option("--once", is_flag=True, help="Print one snapshot, as JSON, and end.")
@click.option(
    "--web",
    metavar="[HOST:]PORT",
    help="Serve a live, read-only page. Without a HOST, only this machine can open it.",
)
@click.option(
    "--send",
    metavar="COMMAND",
    help="Steer the run, and end: sessions=N, rate=N, pause, resume, mark=TEXT or finish.",
)
@version_option("tipoc-monitor")
def monitor(
    attempt_root: Path | None,
    connect: str | None,
    as_json: bool,
    once: bool,
    web: str | None,
    send: str | None,
) -> None:
    """Watch the workers, leases and speed of `tipoc prepare` or `tipoc run`.

    It waits for a stage, and stays from one stage to the next. Only --send changes anything, and a
    stage never waits for it. In a pipe it prints plain lines.
    """
    if attempt_root and connect is not None:
        raise click.UsageError(
            "Give either --attempt-root DIR or --connect tcp://HOST:PORT, not both."
        )
    if web is not None and (as_json or once):
        raise click.UsageError("--web prints no snapshots. Leave out --json and --once.")
    if send is not None and connect is not None:
        raise click.UsageError(
            "--connect only watches. Send the command on the coordinator's machine, as the user "
            "who runs the stage."
        )
    if send is not None and (as_json or once or web is not None):
        raise click.UsageError("--send only sends. Leave out --json, --once and --web.")
    try:
        if send is not None:
            sys.exit(_send(attempt_root, send))
        sys.exit(_watch(attempt_root, connect, as_json, once, web))
    except BrokenPipeError:
        # The reader has had enough. Without a stdout, Python does not try it again at exit.
        sys.stdout = None


def _send(attempt_root: Path | None, command: str) -> int:
    from coordinator.attempt.folder import newest_root
    from coordinator.monitor.sender import send
    from coordinator.monitor.words import plain

    click.echo(plain(send(attempt_root or newest_root(), command)))
    return 0


def _watch(
    attempt_root: Path | None, connect: str | None, as_json: bool, once: bool, web: str | None
) -> int:
    from coordinator.attempt.folder import newest_root
    from coordinator.monitor import streams
    from coordinator.monitor.watcher import AttemptWatcher, TcpWatcher, Watcher

    watcher: Watcher
    if connect is None:
        watcher = AttemptWatcher(attempt_root or newest_root(), follows_newest=not attempt_root)
    else:
        watcher = TcpWatcher(connect)
    if web is not None:
        from coordinator.monitor.web.server import serve

        serve(web, watcher.sightings())
    elif once:
        streams.print_once(watcher)
    elif as_json:
        streams.print_json(watcher.sightings())
    elif not streams.has_screen():
        streams.print_lines(watcher.sightings())
    else:
        from coordinator.monitor.terminal.screen import show

        return show(watcher.sightings())
    return 0


def main() -> None:
    monitor(prog_name="tipoc-monitor")


if __name__ == "__main__":
    main()
