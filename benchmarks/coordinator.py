"""The real fleet and window, serving simulated workers over TCP with CURVE."""

import json
import os
import secrets
import sys
import time
from collections import Counter, defaultdict
from contextlib import ExitStack
from itertools import count

from benchmarks.report import print_table
from benchmarks.watching import cpu_s, started
from coordinator.fleet.fleet import open_fleet
from coordinator.run.shares.assignments import part_of, shard_count
from coordinator.run.window import WindowActivity
from coordinator.run.window_state import WindowStart
from coordinator.scenario.derived import profile_of
from coordinator.scenario.reader import load_scenario
from shared.base.collector import collect_rarely
from shared.base.dialect import ServerKind
from shared.base.errors import Failure
from shared.db.endpoint import Endpoint
from shared.db.session_settings import SessionSettings
from shared.db.topology import Topology
from shared.protocol.keys import ListenerKind
from shared.protocol.latency import Histogram
from shared.protocol.window import Phase, WindowPlan
from shared.workload.deck import STANDARD_MIX
from tests.support.cli import stage_environment
from tests.support.servers import ROOT, free_port
from tests.support.targets import target_at

WORLD_BYTES = 100 * 2**30  # It has more securities than 500 workers have shards.
FIRST_RATE = 25_000
PROCESSES = 1  # Of simulated workers. One leaves a two-core machine a core for the coordinator.
WARMUP_S = 3
SUSTAINED_SHARE = 0.97
METHOD = """\
{workers} simulated workers, each with its two sockets. They renew, use up token and trade-id
leases, and send orders, histograms and totals of a real worker's size. No SQL is run.
A grant's latency runs from reporting a used-up lease to holding the next.
A rate is sustained if {share:.0%} of it arrives, and no reply takes as long as a resend."""


class Overwhelmed(Exception):
    """A worker's lease ran out while it waited for an answer."""


def measure(lab):
    collect_rarely()  # As the command does.
    options, lines = lab.options, []
    print(METHOD.format(workers=options.fleet, share=SUSTAINED_SHARE))
    # Only the fencing of an expelled worker would reach it.
    target = target_at(lab.server.endpoint)
    os.environ[ListenerKind.FLEET.value] = secrets.token_hex(16)
    os.environ["PYTHONHASHSEED"] = "1"  # So that an order hashes alike in every simulator.
    for step, rate in enumerate(options.orders or (FIRST_RATE * 2**n for n in count())):
        try:
            lines.append(_step(lab.folder / f"fleet-{step}", options, target, rate))
        except Overwhelmed:
            print(f"  {rate:,} offered: renewals came too late, and workers were expelled")
            break
        print(f"  {rate:,} offered: {lines[-1]['routed/s']:,.0f} routed", flush=True)
        if lines[-1]["sustained"] == "no" and not options.orders:
            break
    if lines:
        print_table(list(lines[0]), [line.values() for line in lines])


def _step(folder, options, target, rate):
    address, workers = f"tcp://127.0.0.1:{free_port()}", options.fleet
    folder.mkdir()
    (path := folder / "fleet.toml").write_text(f"size = {WORLD_BYTES}")
    scenario = load_scenario(path, [f"fleet.listen={address}", f"fleet.expect_workers={workers}"])
    with ExitStack() as stack:
        env = stack.enter_context(stage_environment(folder / "attempt", scenario, "run"))
        command = [sys.executable, "-m", "benchmarks.simulated_workers", address, WORLD_BYTES]
        crowds = [
            stack.enter_context(
                started([*command, part_of(workers, n, PROCESSES), rate / workers, n], cwd=ROOT)
            )
            for n in range(PROCESSES)
        ]
        with open_fleet(env, target) as fleet:
            with fleet.lock:
                plan = _plan(env, workers, options.seconds)
                start = WindowStart(workers * options.sessions, None, 0, 0, 0)
                window = WindowActivity(fleet.server, plan, start)
            with fleet.doing(window):
                ours, theirs = _follow(fleet, window, crowds)
        counts, latencies = _gather(crowds)
    if any(counts[f"sent{what}"] != counts[f"received{what}"] for what in ("", "_hashes")):
        raise Failure(f"Orders were lost or doubled: {dict(counts)}")
    routed = counts["received_in_window"] / options.seconds
    grants, renewals = Histogram.of(latencies["grant"]), Histogram.of(latencies["renewal"])
    return {
        "offered/s": rate,
        "routed/s": routed,
        "sustained": "yes" if routed >= SUSTAINED_SHARE * rate and not counts["too_late"] else "no",
        "coordinator, cores": ours / options.seconds,
        "µs/order": 1e6 * ours / max(1, counts["received_in_window"]),
        "grants": len(latencies["grant"]),
        "grant p50 ms": grants.percentile_ms(50),
        "p90": grants.percentile_ms(90),
        "p99": grants.percentile_ms(99),
        "max": grants.percentile_ms(100),
        "renewal p99 ms": renewals.percentile_ms(99),
        "simulators, cores": theirs / options.seconds,
    }


def _plan(env, workers, seconds):
    world, nowhere = env.attempt.world, Endpoint("nobody", "never_dialled")
    return WindowPlan(
        number=1,
        world=world,
        profile=profile_of(env.scenario.pressure, world),
        types=STANDARD_MIX.declarations(),
        sessions=SessionSettings(Topology.of_one_server(ServerKind.MARIADB, [nowhere])),
        tls_files={},
        warmup_s=WARMUP_S,
        duration_s=seconds,
        open_loop=False,
        shards=shard_count(workers),
        first_trade_id=10**12,
        origin_ms=time.time_ns() // 10**6,
    )


def _follow(fleet, window, crowds):
    """Until the market has drained. Returns our CPU seconds in the window, and the simulators'."""
    readings, ends = [], [window.plan.warmup_s, window.plan.end_s]
    while window.phase <= Phase.DRAIN:
        time.sleep(0.02)
        fleet.check()
        if len(fleet.server.ledger.deadlines) < len(fleet.server.members):
            raise Overwhelmed
        if ended := [crowd for crowd in crowds if crowd.poll() is not None]:
            raise Failure(f"The simulated workers ended early: {ended[0].stdout.read()[-2000:]}")
        if ends and (window.elapsed_s() or 0) >= ends[0]:
            ends.pop(0)
            readings.append((time.process_time(), cpu_s(*crowds)))
    if window.failures or ends:
        raise Failure(
            *(each.text for each in window.failures), "The window did not run to its end."
        )
    return [last - first for first, last in zip(*readings, strict=True)]


def _gather(crowds):
    counts, latencies = Counter(), defaultdict(list)
    for crowd in crowds:
        report = json.loads(crowd.communicate(timeout=60)[0])
        counts.update({name: int(value) for name, value in report["counts"].items()})
        for kind, seconds in report["latencies"].items():
            latencies[kind] += seconds
    return counts, latencies
