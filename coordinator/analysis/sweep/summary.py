"""A sweep's result in words. Only a confirmation that found the winner faster gives a gain."""

from collections.abc import Iterator, Sequence

from coordinator.evidence.experiments import Sweep
from coordinator.evidence.sweeps import SweepCell
from shared.base.phrases import counted

_MOST_NAMED = 4


def summary_of(sweep: Sweep) -> str:
    sentences = [_finding(sweep), *(_of_the_best(sweep) if sweep.finished else ())]
    if failed := [cell for cell in sweep.cells if cell.failure]:
        sentences.append(f"{counted(len(failed), 'cell')} failed: {_named(failed)}.")
    return " ".join(sentences)


def _finding(sweep: Sweep) -> str:
    cells, best, confirmation = sweep.cells, sweep.best_cell, sweep.confirmation
    is_limited = any(cell.past_limit for cell in cells)
    if not sweep.finished:
        measured = sum(bool(cell.windows) for cell in cells)
        return f"The sweep did not finish. It measured {measured} of its {len(cells)} cells."
    if not best:
        return "No cell kept to the latency limits." if is_limited else "No cell has a result."
    rivals = sum(bool(cell.statement_qps and not cell.failure) for cell in cells)
    fastest = f"The fastest of the {len(cells)} cells"
    if rivals < len(cells):
        fastest = f"The fastest of the {counted(rivals, 'cell')} with a valid throughput"
    fastest += " within the latency limits" * is_limited
    if sweep.best == sweep.baseline:
        return f"{fastest} was the baseline ({best.name})."
    if not confirmation:
        return f"{fastest} was {best.name}. That was not confirmed, so it may be chance."
    pairs = f"{counted(confirmation.valid_pairs, 'fresh pair')} against the baseline"
    opening = f"{fastest} was {best.name}. In {pairs} ({confirmation.a_name}), it"
    if confirmation.outcome == "a_faster":
        return f"{opening} was slower."
    if sweep.gain is None or not confirmation.interval:
        return f"{opening} was not shown to be faster."
    low, high = (end - 1 for end in confirmation.interval)
    return (
        f"{opening} was {sweep.gain:,.1%} faster ({confirmation.confidence:.0%} interval "
        f"{low:,.1%} to {high:,.1%})."
    )


def _of_the_best(sweep: Sweep) -> Iterator[str]:
    cells, best, found = sweep.cells, sweep.best_cell, sweep.confirmation
    if found and found.past_limits:
        yield "It did not keep to the latency limits in those pairs."
    if found and found.p99_median_ratio and found.p99_interval and found.p99_interval[0] > 1:
        yield f"Its p99 was {found.p99_median_ratio - 1:,.1%} higher."
    if best and best.durable is False:
        durable = [x for x in cells if x.durable and x.statement_qps and not x.past_limit]
        durable = [each for each in durable if not each.failure]
        yield "It is not durable."
        if fastest := max(durable, key=lambda each: each.statement_qps or 0, default=None):
            yield f"The fastest durable cell was {fastest.name}."
    # The confirmation is the better evidence on the baseline.
    near = [at for at in sweep.near_best if at != sweep.baseline or sweep.gain is None]
    if near:
        yield f"The rounds cannot tell the best from {_named([cells[at] for at in near])}."


def _named(cells: Sequence[SweepCell]) -> str:
    """A name may hold a comma."""
    more = len(cells[_MOST_NAMED:])
    return "; ".join(x.name for x in cells[:_MOST_NAMED]) + f"; and {more} more" * bool(more)
