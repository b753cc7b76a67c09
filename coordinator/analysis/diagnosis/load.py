"""The rules that name the load itself: how much was sent, by whom, and from how far."""

from coordinator.analysis.diagnosis.machines import had_cpu_to_spare
from coordinator.analysis.diagnosis.window_facts import (
    Causes,
    event_at,
    event_sentence,
    is_of_a_search,
    is_paced,
    is_thinking,
    server_of,
    session_s,
    sessions_times,
)
from coordinator.analysis.verdict.driver import driver_cure
from coordinator.evidence.observation import Diagnosis, Tuning
from coordinator.evidence.window import WindowResult
from shared.base.phrases import counted

OTHERS_RUNNING = 0.6  # Statements of other clients, at the average moment.
OTHERS_SHARE = 0.25  # Of tipoc's own count.
FEWEST_OTHERS = 2000
SLOW_NETWORK_MS = 1.0
NETWORK_SHARE = 0.3  # Of the customer sessions' time.
FEW_RUNNING = 1.5


def other_load(window: WindowResult) -> Causes:
    server, ours = server_of(window), window.throughput.executed_statement_count
    facts, seen = [], sum(each.seconds for each in server.others)
    running, event = server.other_running or 0, None
    if running >= OTHERS_RUNNING and seen > 1:
        first = server.others[0]
        event = event_at(window, first.first_second)
        facts.append(
            f"Other clients had {running:.1f} statements running on average, such as "
            f"{first.sql} (user {first.user})."
        )
    if (count := server.other_statements or 0) >= max(FEWEST_OTHERS, OTHERS_SHARE * ours):
        facts.append(f"The server ran {count:,} statements beside tipoc's {ours:,}.")
        if server.others and not event:
            event = event_at(window, server.others[0].first_second)
    if facts:
        advice = event_sentence(event) if event else "Run again on a server that is left alone."
        yield Diagnosis("other_load", " ".join([*facts, advice]))


def driver(window: WindowResult) -> Causes:
    if window.driver.saturated:
        reason, cure = window.driver.reasons[0], driver_cure(window.workers)
        yield Diagnosis("driver", f"The driver may have held the database back. {reason} {cure}")


def slow_network(window: WindowResult) -> Causes:
    trip, trips = window.round_trip_ms, window.round_trips
    if trip and trips and trip.fastest >= SLOW_NETWORK_MS:
        in_server_ms = sum(each.count * (each.p50_ms or 0) for each in window.statements)
        in_transit_ms = trips * (trip.p50 or trip.fastest)
        busy_ms = min(1000 * session_s(window), in_server_ms + in_transit_ms)
        share = min(1, trips * trip.fastest / busy_ms)
        if share >= NETWORK_SHARE:
            more = None if is_paced(window) else sessions_times(window, 2, 4)
            yield Diagnosis(
                "network",
                f"A bare round trip takes {trip.fastest:.2f} ms at best, and {trips:,} of them "
                f"took {share:.0%} of the time in transactions. Move the workers nearer to the "
                f"server, or take out any proxy.{' More sessions hide the delay.' if more else ''}",
                tuning=more,
            )


def offered_rate(window: WindowResult) -> Causes:
    if window.open_loop and is_paced(window):
        # The loop has only the rate with which the run began, and `rate=N` may have changed it.
        rates = {each.rate for each in window.stretches} or {window.open_loop.rate}
        if len(rates) == 1 and (rate := rates.pop()):
            yield Diagnosis(
                "offered_rate",
                f"The database kept up with the {rate:,g} transactions a second that "
                "were offered. Raise pressure.rate to find its limit.",
                tuning=Tuning("scenario", "pressure.rate", rate, [2 * rate, 4 * rate]),
            )
    elif is_thinking(window):
        yield Diagnosis(
            "offered_rate",
            f"The sessions spent most of their time in pauses of {window.think_time_seconds:g} s. "
            "Raise pressure.concurrency or lower pressure.think_time to find the database's limit.",
            tuning=sessions_times(window, 2, 4),
        )


def too_few_sessions(window: WindowResult) -> Causes:
    server, sessions = server_of(window), window.concurrency
    if is_paced(window) or window.stalls or len(window.stretches) > 1:
        return
    if server.host_cores and sessions < server.host_cores:
        fact = f"{counted(sessions, 'session')} cannot keep {server.host_cores:g} cores busy"
    elif sessions == 1:
        fact = "One session sends one statement at a time"
    elif (
        server.own_running is not None
        and not window.queries  # It leaves their statements out.
        and server.own_running < FEW_RUNNING
        and had_cpu_to_spare(window)  # The samples miss statements that wait for a core.
    ):
        fact = f"The server ran only {server.own_running:.1f} statements at a time, on average"
    else:
        return
    advice = ' Raise pressure.concurrency, or set pressure.mode to "ceiling".'
    text = f"{fact}.{'' if is_of_a_search(window) else advice}"
    yield Diagnosis("too_few_sessions", text, tuning=sessions_times(window, 2, 4))
