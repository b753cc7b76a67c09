"""The benchmarks' command line."""

import signal
import sys
import tempfile
import traceback
from contextlib import closing
from importlib import import_module
from pathlib import Path
from time import monotonic

import click

from benchmarks.lab import Lab, Options
from benchmarks.report import hardware, print_rows
from shared.base.errors import TipocError
from shared.base.host import raise_open_file_limit

BY_DEFAULT = ("generation", "load", "waiting", "latency", "driver", "capacity", "tls")
# In the order in which they run. Each uses the worlds that those before it leave.
NAMES = (
    *BY_DEFAULT[:-1],
    "postgresql",
    "tls",  # From here on, the server offers TLS.
    "restore",
    "transports",
    "observing",
    "workers",
    "memory",
    "verification",
    "coordinator",
    "fleet",
    "scale",
    "large",
)
COUNT = click.IntRange(min=1)


@click.command(context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.argument("names", nargs=-1, type=click.Choice(NAMES), metavar="[NAME]...")
@click.option("--size", default="1G", help="Of the world.")
@click.option("--pairs", default=3, type=COUNT, help="Interleaved rounds of each comparison.")
@click.option("--seconds", default=20, type=COUNT, help="Of each measured window.")
@click.option("--warmup", default=10, type=COUNT, help="Seconds before each window.")
@click.option("--sessions", default=8, type=COUNT, help="In `workers`, for each worker.")
@click.option("--minutes", default=15.0, type=click.FloatRange(min=0.1), help="For `memory`.")
@click.option("--fleet", default=500, type=COUNT, help="Simulated workers, for `coordinator`.")
@click.option(
    "--orders",
    multiple=True,
    type=COUNT,
    help="Orders a second for `coordinator` to try; may be repeated. Default: doubling.",
)
@click.option(
    "--set",
    "settings",
    multiple=True,
    metavar="KEY=VALUE",
    help="A scenario key for every tipoc world; may be repeated.",
)
@click.option(
    "--tpce-mysql",
    envvar="TPCE_MYSQL",
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    help="A built checkout of Percona-Lab/tpce-mysql. Also TPCE_MYSQL.",
)
@click.option(
    "--tpce-mysql-port",
    default=3306,
    type=click.IntRange(1, 65535),
    help="The port that is compiled into that build. The benchmark's own server listens on it.",
)
def main(names, **options):
    """Measure tipoc on a MariaDB of its own, in a folder under TMPDIR.

    \b
    generation    bytes a CPU-second against EGenLoader; 2 workers against 1
    load          empty database to indexed tables, against EGenLoader and its scripts
    waiting       prepare, and a run's overhead, against the last release
    latency       at a low rate and after a deadlock, against the last release
    driver        CPU and rate, against tpce-mysql; on shared cores and on a core of its own
    capacity      statements a second from a saturated worker, against sysbench
    tls           the driver's CPU with TLS against without
    postgresql    CPU, memory and the load on a PostgreSQL, against MariaDB and pgbench
    restore       on the private MariaDB, against the last release
    transports    scheduling policy, plain transport and text statements; also on a busy host
    observing     pressure.observe on against off
    workers       1, 2, 4 and 8 workers
    memory        a long run; one worker with 256 sessions
    verification  a repeat check in layout 1 against layout 2
    coordinator   simulated workers on real sockets
    fleet         64 real workers, of which 8 are killed and replaced; needs root and 12 GB
    scale         generation alone, to a store that discards
    large         all stages at ten times --size, with a small buffer pool

    Without a NAME, the first seven run. If one fails, the others still run.
    """
    raise_open_file_limit()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the server is stopped.
    started_s, rows, failed = monotonic(), [], []
    print(hardware(), flush=True)
    try:
        with (
            tempfile.TemporaryDirectory(prefix="tipoc-bench-") as folder,
            closing(Lab(Options(**options), Path(folder))) as lab,
        ):
            for name in NAMES:
                if name in (names or BY_DEFAULT) and not run_one(name, lab, rows):
                    failed.append(name)
    except TipocError as error:
        click.echo(error, err=True)
        sys.exit(error.exit_status)
    finally:
        if rows:
            print("\n## Ratios")
            print_rows(rows)
    print(f"It took {(monotonic() - started_s) / 60:.1f} minutes.")
    if failed:
        sys.exit(f"These failed: {', '.join(failed)}.")


def run_one(name, lab, rows):
    """Print its rows and add them to `rows`, even if it then fails. False if it did."""
    print(f"\n## {name}", flush=True)
    started_s, first = monotonic(), len(rows)
    try:
        for row in import_module(f"benchmarks.{name}").measure(lab) or ():
            rows.append(row)
    except TipocError as error:
        click.echo(error, err=True)
        return False
    except Exception:
        traceback.print_exc()
        return False
    finally:
        if rows[first:]:
            print_rows(rows[first:])
        print(f"{name} took {(monotonic() - started_s) / 60:.1f} minutes.", flush=True)
    return True


if __name__ == "__main__":
    main()
