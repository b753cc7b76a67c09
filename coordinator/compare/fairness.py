"""What sets the sides apart other than the servers' speed, and what their trials warned of."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from coordinator.analysis.departures import distinct_departures
from coordinator.evidence.experiments import Pair
from coordinator.evidence.findings import Finding, note, warning
from coordinator.evidence.server_comparison import ServerComparison
from coordinator.evidence.window import WindowResult
from coordinator.report.formats import setting, size
from coordinator.scenario.model import SideNames
from shared.base.dialect import ServerKind
from shared.base.phrases import counted

_DURABILITY = ("innodb_flush_log_at_trx_commit", "innodb_doublewrite", "log_bin", "sync_binlog")
_MEMORY = ("innodb_buffer_pool_size", "tidb_mem_quota_query")
_PRESSURE: dict[str, Callable[[WindowResult], object]] = {
    "pressure.concurrency": lambda x: x.concurrency,
    "pressure.rate": lambda x: x.open_loop and x.open_loop.rate,
    "pressure.think_time": lambda x: f"{x.think_time_seconds:g} s",
    "pressure.index_hints": lambda x: x.topology.index_hints,
    "pressure.warmup": lambda x: f"{x.warmup_seconds:g} s",
    "pressure.duration": lambda x: f"{x.throughput.elapsed_seconds:g} s",
    "pressure.batch_statements": lambda x: x.topology.batch_statements,
    "pressure.presplit": lambda x: x.presplit is not None,
    "the transport": lambda x: x.topology.transport,
    "TLS": lambda x: x.topology.tls,
    "the number of workers": lambda x: x.topology.workers,
    "the number of replicas": lambda x: len(x.topology.replicas),
    "target.session": lambda x: dict(sorted(x.topology.variables.items())),
}
_CONDITIONS = ("shared_machine", "short_window")  # The notes that bear on a comparison.


def findings_of_pairs(pairs: Sequence[Pair], names: SideNames) -> list[Finding]:
    whole = [(x.a.window, x.b.window) for x in pairs if x.a and x.b and x.a.window and x.b.window]
    # Any pair may differ, since a server can be changed while the comparison runs.
    found = [each for a, b in whole for each in _differences(a, b, names)]
    for a, b in whole[:1]:
        if a.earlier_windows != b.earlier_windows:
            text = (
                f"{counted(a.earlier_windows, 'earlier window')} had traded in {names.a}'s world, "
                f"and {b.earlier_windows:,} in {names.b}'s. To start both alike, add --restore."
            )
            # An interrupted comparison leaves one side a single short trial ahead.
            is_slight = abs(a.earlier_windows - b.earlier_windows) == 1
            found.append((note if is_slight else warning)("history_differs", text))
        if a.open_loop or b.open_loop:
            text = "In an open loop, throughput follows pressure.rate. Go by the latencies."
            found.append(warning("open_loop", text))
    return list(dict.fromkeys([*found, *_of_trials(pairs, names)]))


def departures_of_sides(result: ServerComparison) -> dict[str, list[str]]:
    """By name, for each side that has any."""
    found = {
        result.a.name: distinct_departures(x.a.window for x in result.pairs if x.a and x.a.window),
        result.b.name: distinct_departures(x.b.window for x in result.pairs if x.b and x.b.window),
    }
    return {name: departures for name, departures in found.items() if departures}


def _differences(a: WindowResult, b: WindowResult, names: SideNames) -> Iterator[Finding]:
    def told(differing: dict[str, tuple[str, str]]) -> str:
        return "; ".join(
            f"{name} is {of_a} on {names.a} and {of_b} on {names.b}"
            for name, (of_a, of_b) in differing.items()
        )

    durability = _differing(a, b, _DURABILITY)
    if "sync_binlog" in durability and all(
        x.server.variables.get("log_bin") == "OFF" for x in (a, b)
    ):
        idle = told({"sync_binlog": durability.pop("sync_binlog")})
        yield note("binlog_off", f"{idle}, which has no effect, since neither keeps a binary log.")
    if durability:
        yield warning(
            "durability_differs",
            f"The sides differ in durability: {told(durability)}. The side that flushes less may "
            "be faster for that alone.",
        )
    if memory := _differing(a, b, _MEMORY):
        sizes = {name: (_bytes(of_a), _bytes(of_b)) for name, (of_a, of_b) in memory.items()}
        yield warning("memory_differs", f"The sides differ in memory: {told(sizes)}.")
    if (a.server.kind is ServerKind.TIDB) != (b.server.kind is ServerKind.TIDB):
        yield warning(
            "settings_not_compared",
            "TiDB's durability and memory are set in TiKV, so tipoc could not compare them with "
            "the other side's.",
        )
    if (forms := (a.topology.statement_form, b.topology.statement_form))[0] != forms[1]:
        yield warning(
            "statement_forms_differ",
            f"The sides differ in how statements are sent: {told({'the form': forms})}. "
            "To send both text, add --set pressure.prepared_statements=false.",
        )
    both = {name: (setting(of(a)), setting(of(b))) for name, of in _PRESSURE.items()}
    if pressure := {name: values for name, values in both.items() if values[0] != values[1]}:
        yield warning("pressure_differs", f"The sides are not driven alike: {told(pressure)}.")


def _differing(
    a: WindowResult, b: WindowResult, names: Sequence[str]
) -> dict[str, tuple[str, str]]:
    """Of the variables that both servers have."""
    of_a, of_b = a.server.variables, b.server.variables
    return {x: (of_a[x], of_b[x]) for x in names if x in of_a and x in of_b and of_a[x] != of_b[x]}


def _bytes(value: str) -> str:
    return size(int(value)) if value.isdecimal() else value


def _of_trials(pairs: Sequence[Pair], names: SideNames) -> Iterator[Finding]:
    """Each kind of warning once for each side."""
    texts: dict[tuple[str, str], dict[int, str]] = defaultdict(dict)
    for pair in pairs:
        for letter, trial in pair.trials():
            for each in trial.outcome.findings:
                if each.code in _CONDITIONS:
                    yield each
                elif each.severity == "warning":
                    name = names.a if letter == "A" else names.b
                    texts[each.code, name].setdefault(pair.number, each.text)
    for (code, name), by_pair in texts.items():
        first, text = min(by_pair.items())
        more = f", and in {len(by_pair) - 1:,} more" * (len(by_pair) > 1)
        yield warning(code, f"{name}, in pair {first}{more}: {text}")
