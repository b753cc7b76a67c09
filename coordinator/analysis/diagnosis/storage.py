"""The rules that name the server's cache, its commits or its log."""

from math import ceil

from coordinator.analysis.diagnosis.waits import FEWEST_READINGS, READS, share_waiting
from coordinator.analysis.diagnosis.window_facts import (
    BUSY_HOST,
    DOMINANT_SHARE,
    Causes,
    cost_phrase,
    is_paced,
    scenario_value,
    server_of,
    sessions_times,
    sure_share,
)
from coordinator.analysis.server_terms import bytes_of, settings_of, terms_of
from coordinator.evidence.observation import Diagnosis, ServerActivity, StatementTime, Tuning
from coordinator.evidence.window import WindowResult
from shared.base.phrases import format_size
from shared.workload.statements import COMMIT

MISSES_A_STATEMENT = 0.05
FEWEST_MISSES = 200
# A miss that the operating system's cache answers is cheap, so it takes more, or waits to show.
CHEAP_MISSES_A_STATEMENT = 1.0
READING_SHARE = 0.2  # Of the sessions' time.
FREQUENT_CHECKPOINTS_S = 30  # As PostgreSQL's own checkpoint_warning has it.
RARE_CHECKPOINTS_S = 300
COMMIT_SHARE = 0.35
SLOW_COMMIT_MS = 1.0
LARGER = 4  # A setting that is too small is tried at so many times its value.
SHORTEST_WARMUP_S = 60


def _misses(window: WindowResult) -> str | None:
    server, ours = server_of(window), window.throughput.executed_statement_count
    misses = server.buffer_pool_misses or 0
    if misses < max(FEWEST_MISSES, MISSES_A_STATEMENT * ours):
        return None
    source = "disk"
    if terms_of(window).uses_system_cache:
        source = "disk or the operating system's cache"
        is_seen = server.seconds >= FEWEST_READINGS
        waited = share_waiting(server, READS, window.concurrency) if is_seen else 0
        if misses < CHEAP_MISSES_A_STATEMENT * ours and waited < READING_SHARE:
            return None
    return (
        f"The server read {misses / server.seconds:,.0f} pages a second from {source}, "
        f"{misses / max(1, ours):.2f} for each statement"
    )


def _cache_is_full(server: ServerActivity) -> bool | None:
    evictions = server.buffer_pool_evictions
    return None if evictions is None else 2 * evictions >= (server.buffer_pool_misses or 0)


def _round_size(size: float) -> int:
    unit = 2**30 if size > 2**30 else 2**27
    return ceil(size / unit) * unit


def small_cache(window: WindowResult) -> Causes:
    misses, terms = _misses(window), terms_of(window)
    if not (misses and _cache_is_full(server_of(window))):
        return
    if not (setting := bytes_of(window, terms.cache_setting)):
        yield Diagnosis("buffer_pool", f"{misses}, since its {terms.cache} is full. Enlarge it.")
        return
    (name, size), world_size = setting, scenario_value(window, "size")
    whole = terms.cache_for_world * world_size if isinstance(world_size, int) else 0
    enough = _round_size(max(whole, 2 * size))
    why = ", which would hold the whole world" if whole > size else ""
    on_the_way = _round_size(LARGER * size)
    yield Diagnosis(
        "buffer_pool",
        f"{misses}, since its {terms.cache} of {format_size(size)} is full. Try {name} = "
        f"{terms.size_text(enough)}{why}, or {terms.cache_limit}.",
        tuning=Tuning("server", name, size, sorted({min(on_the_way, enough), enough})),
    )


def cold_cache(window: WindowResult) -> Causes:
    misses = _misses(window)
    if misses and _cache_is_full(server_of(window)) is False:
        spent_s = window.warmup_seconds + window.throughput.elapsed_seconds
        longer_s = max(SHORTEST_WARMUP_S, ceil(2 * spent_s))
        yield Diagnosis(
            "cold_cache",
            f"{misses}, while its {terms_of(window).cache} was still filling. Try "
            f"pressure.warmup = {longer_s}.",
            tuning=Tuning("scenario", "pressure.warmup", window.warmup_seconds, [longer_s]),
        )


def costly_commit(window: WindowResult) -> StatementTime | None:
    """On a busy machine, commits also wait for a core, so they must stand out further."""
    is_busy = (server_of(window).host_cpu_share or 0) >= BUSY_HOST
    least = DOMINANT_SHARE if is_busy else COMMIT_SHARE
    slow = (x for x in window.statements if x.id == COMMIT and (x.p50_ms or 0) >= SLOW_COMMIT_MS)
    return next((each for each in slow if sure_share(window, each) >= least), None)


def commit_waits(window: WindowResult) -> tuple[str, str] | None:
    """What the settings make a commit wait for, and where to look. None if nothing."""
    if not (waits := list(terms_of(window).commit_waits(settings_of(window)))):
        return None
    what = ", and for ".join(each.what for each in waits)
    return f"Each commit waits for {what}.", " ".join(each.cure for each in waits)


def slow_commits(window: WindowResult) -> Causes:
    if (commit := costly_commit(window)) and (waits := commit_waits(window)):
        is_shared = any(x.is_shared for x in terms_of(window).commit_waits(settings_of(window)))
        more = sessions_times(window, 2, 4) if is_shared and not is_paced(window) else None
        text = " ".join([f"{cost_phrase(commit)}.", *waits])
        text += " More sessions let commits share a flush." if more else ""
        yield Diagnosis("commit_flush", text, COMMIT, more)


def larger_log(window: WindowResult, at_least: float = 0) -> tuple[str, Tuning | None]:
    if not (setting := bytes_of(window, *terms_of(window).log_settings)):
        return "Enlarge it.", None
    name, size = setting
    larger = _round_size(max(LARGER * size, at_least))
    cure = f"Try {name} = {terms_of(window).size_text(larger)}."
    return cure, Tuning("server", name, size, [larger])


def full_log(window: WindowResult) -> Causes:
    share = server_of(window).checkpoint_share or 0
    if share >= window.server.kind.facts.full_redo_share:
        cure, tuning = larger_log(window)
        yield Diagnosis(
            "checkpoint",
            f"The {terms_of(window).log} was up to {share:.0%} full, at which writes wait for "
            f"pages to be flushed. {cure}",
            tuning=tuning,
        )


def frequent_checkpoints(window: WindowResult) -> Causes:
    """A checkpoint is forced once about half of the log's limit is written, or by a command."""
    server, terms = server_of(window), terms_of(window)
    setting, rate = bytes_of(window, *terms.log_settings), server.per_second("redo_bytes")
    if not (server.forced_checkpoints and setting and rate):
        return
    if (apart_s := setting[1] / 2 / rate) < FREQUENT_CHECKPOINTS_S:
        cure, tuning = larger_log(window, at_least=2 * rate * RARE_CHECKPOINTS_S)
        yield Diagnosis(
            "checkpoint",
            f"The server wrote {format_size(rate)} of {terms.log} a second, which forces a "
            f"checkpoint about every {max(1, apart_s):.0f} s, and began "
            f"{server.forced_checkpoints:,} in the window. After each, the first change to a page "
            f"logs all of it. {cure}",
            tuning=tuning,
        )
