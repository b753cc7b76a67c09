"""A window's latencies, worked out again from histograms.jsonl.

It shares no code with the histograms of a run, so it can judge them.
"""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import accumulate, groupby
from pathlib import Path

import msgspec
from attrs import evolve
from msgspec import UNSET

from coordinator.analysis.verdict.latency_limits import latencies_of
from coordinator.evidence.files import whole_lines
from coordinator.evidence.limits import MOST_WINDOWS, bounded_lines
from coordinator.evidence.side_files import HISTOGRAMS, StoredHistogram
from coordinator.evidence.window import Latency, WindowResult
from coordinator.guard.checks import Unsound, require, require_same_fields, within_memory
from coordinator.scenario.row_keys import ALL

Latencies = dict[tuple[str, str], Latency]  # By transaction type, or "all", and measure.

_PER_MILLE = (500, 900, 950, 990, 999)
_NOT_MEASURED = Latency(p50=None, p90=None, p95=None, p99=None, p999=None, max=None)


def read_latencies(path: Path, aside: Mapping[int, Collection[str]]) -> dict[int, Latencies]:
    """Each window's latencies, by its number. `aside` has the types that "all" leaves out."""
    found: dict[int, Latencies] = {}
    with within_memory(HISTOGRAMS):
        for window, histograms in groupby(_histograms(path), lambda each: each.window):
            require(window not in found, f"{HISTOGRAMS} holds window {window} twice.")
            require(len(found) < MOST_WINDOWS, f"{HISTOGRAMS} holds more windows than a run can.")
            found[window] = _latencies(histograms, aside.get(window, ()))
    return found


def _histograms(path: Path) -> Iterator[StoredHistogram]:
    with path.open("rb") as file:
        lines = whole_lines(line for _, line in bounded_lines(file, HISTOGRAMS))
        for number, line in enumerate(lines, 1):
            try:
                yield msgspec.json.decode(line, type=StoredHistogram)
            except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
                raise Unsound(f"Line {number} of {HISTOGRAMS} is damaged.") from error


def _latencies(histograms: Iterable[StoredHistogram], aside: Collection[str]) -> Latencies:
    counts: defaultdict[tuple[str, str], Counter[int]] = defaultdict(Counter)
    max_us: Counter[tuple[str, str]] = Counter()
    for each in histograms:
        for kind in {each.transaction} if each.transaction in aside else {each.transaction, ALL}:
            key = kind, each.measure
            counts[key].update(dict(each.buckets))
            max_us[key] = max(max_us[key], each.max_us)
    return {key: _latency(counts[key], max_us[key]) for key in counts}


def _latency(counts: Counter[int], max_us: int) -> Latency:
    tops_us = sorted(counts)
    reached = list(accumulate(counts[top] for top in tops_us))

    def percentile_ms(per_mille: int) -> float:
        rank = -(-reached[-1] * per_mille // 1000)
        return min(tops_us[bisect_left(reached, rank)], max_us) / 1000

    p50, p90, p95, p99, p999 = map(percentile_ms, _PER_MILLE)
    return Latency(p50=p50, p90=p90, p95=p95, p99=p99, p999=p999, max=max_us / 1000)


def require_percentiles(stated: WindowResult, found: Latencies) -> None:
    service = "service_time" if stated.open_loop else "latency"
    for kind in latencies_of(stated):
        figures = stated.all_transactions if kind == ALL else stated.transactions[kind]
        for field, given, measure in (
            ("latency_ms", figures.latency_ms, "latency"),
            ("service_time_ms", figures.service_time_ms, service),
        ):
            due = found.get((kind, measure), _NOT_MEASURED)
            if evolve(given, reason=UNSET) != due:
                require_same_fields(f"{kind}.{field}", evolve(given, reason=UNSET), due, HISTOGRAMS)
