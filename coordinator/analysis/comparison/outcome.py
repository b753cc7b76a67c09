"""Who is faster, and whether B is a GO: one rule for pairs and for separate runs. No I/O."""

from collections.abc import Callable, Sequence
from typing import Literal

from attrs import asdict, evolve

from coordinator.analysis.comparison import ratios
from coordinator.analysis.search.points import flaw_of
from coordinator.analysis.verdict.latency_limits import unmet_limits
from coordinator.evidence.experiments import (
    Comparison,
    ComparisonOutcome,
    ComparisonVerdict,
    LatencyLimit,
    Pair,
    UnpairedComparison,
    windows_by_side,
)
from coordinator.evidence.window import WindowResult
from coordinator.scenario.model import FEWEST_PAIRS, SIDE_LETTERS, SideNames
from shared.base.phrases import counted

MOST_P99_RATIO = 1.05


def order_of(number: int) -> Literal["AB", "BA"]:
    """Pairs count from 1. ABBA cancels a steady drift, and any gain from going second."""
    return "AB" if number % 2 else "BA"


def must_share_text(asked: Sequence[bool | None], prepared: Sequence[bool]) -> bool:
    """Whether the default left one side with text statements, so that both must have them."""
    return all(each is None for each in asked) and len(set(prepared)) > 1


def with_ratios(pair: Pair) -> Pair:
    """B over A. There are none unless both trials are there, and valid."""
    if pair.windows and not _flaws(pair):
        a, b = pair.windows
        return evolve(pair, ratio=b.qps / a.qps, p99_ratio=b.p99_ms / a.p99_ms)
    return evolve(pair, ratio=None, p99_ratio=None)


def judge_comparison(
    pairs: Sequence[Pair],
    planned_pairs: int,
    min_gain: float,
    names: SideNames = SIDE_LETTERS,
    limits: Sequence[LatencyLimit] = (),
) -> Comparison:
    valid = [pair for pair in map(with_ratios, pairs) if pair.ratio is not None]
    past_limits = [f"{names.b}: {text}" for text in unmet_limits(windows_by_side(valid)[1], limits)]
    verdict = _verdict(
        ratios.paired_ratio([each.ratio or 0 for each in valid]),
        ratios.paired_ratio([each.p99_ratio or 0 for each in valid]),
        names,
        min_gain,
        [*obstacles_of(pairs, planned_pairs), *past_limits],
        shortfall=f"{counted(len(valid), 'valid pair')}, and it takes {FEWEST_PAIRS}",
    )
    verdict = _with_price(verdict, *windows_by_side(valid), _ratio_of_pairs)
    return Comparison(
        **asdict(verdict),
        planned_pairs=planned_pairs,
        valid_pairs=len(valid),
        resamples=ratios.RESAMPLES,
        seed=ratios.SEED,
        past_limits=past_limits,
    )


def obstacles_of(pairs: Sequence[Pair], planned_pairs: int) -> list[str]:
    """What is wrong with the trials, whatever their figures."""
    found = [flaw for pair in pairs for flaw in _flaws(pair)]
    if (finished := sum(bool(pair.a and pair.b) for pair in pairs)) != planned_pairs:
        found.append(f"{finished} of the {planned_pairs} pairs were run.")
    return found


def only_latency_differs(comparison: ComparisonVerdict) -> bool:
    return _only_p99_differs(comparison.interval, comparison.p99_interval)


def _only_p99_differs(speed: list[float] | None, p99: list[float] | None) -> bool:
    return bool(speed and p99 and speed[0] <= 1 <= speed[1] and not p99[0] <= 1 <= p99[1])


def judge_unpaired(
    a: Sequence[WindowResult], b: Sequence[WindowResult], names: SideNames = SIDE_LETTERS
) -> UnpairedComparison:
    """Each side has a window at least, and each window has a rate and a p99."""
    runs = f"{counted(len(a), 'run')} against {len(b)}"
    verdict = _verdict(
        ratios.welch_ratio([each.qps for each in a], [each.qps for each in b]),
        ratios.welch_ratio([each.p99_ms for each in a], [each.p99_ms for each in b]),
        names,
        min_gain=0.0,
        obstacles=[],
        shortfall=f"{runs}, and it takes {ratios.FEWEST_RUNS} a side",
    )
    verdict = _with_price(verdict, a, b, ratios.welch_ratio)
    return UnpairedComparison(**asdict(verdict), a_runs=len(a), b_runs=len(b))


def _verdict(
    speed: ratios.Ratio,
    p99: ratios.Ratio,
    names: SideNames,
    min_gain: float,
    obstacles: list[str],
    shortfall: str,
) -> ComparisonVerdict:
    outcome, finding = _who_is_faster(speed, names, shortfall)
    if p99.value and _only_p99_differs(speed.interval, p99.interval):
        change = f"{abs(p99.value - 1):,.1%} {'higher' if p99.value > 1 else 'lower'}"
        finding = (
            f"No difference in throughput is proved between {names.a} and {names.b}, but "
            f"{names.b}'s p99 is {change}."
        )
    if speed.interval and p99.interval:
        reasons = obstacles + _unmet_limits(speed.interval, p99.interval, names, min_gain)
    else:
        reasons = obstacles or [f"There is no interval: {shortfall}."]
    verdict: Literal["GO", "NO-GO"] = "NO-GO" if reasons else "GO"
    summary = f"{verdict}. {finding}"
    if speed.value:
        summary += (
            f" {names.b}'s throughput is {_told(speed, names)}, and its p99 is {_told(p99, names)}."
        )
    return ComparisonVerdict(
        outcome=outcome,
        a_name=names.a,
        b_name=names.b,
        median_ratio=speed.value,
        interval=speed.interval,
        p99_median_ratio=p99.value,
        p99_interval=p99.interval,
        verdict=verdict,
        reasons=reasons,
        summary=summary,
        min_gain=min_gain,
        max_p99_ratio=MOST_P99_RATIO,
        confidence=ratios.CONFIDENCE,
    )


def _ratio_of_pairs(a: Sequence[float], b: Sequence[float]) -> ratios.Ratio:
    return ratios.paired_ratio([of_b / of_a for of_a, of_b in zip(a, b, strict=True)])


def _with_price(
    verdict: ComparisonVerdict,
    a: Sequence[WindowResult],
    b: Sequence[WindowResult],
    ratio_of: Callable[[Sequence[float], Sequence[float]], ratios.Ratio],
) -> ComparisonVerdict:
    """The price never changes the verdict."""
    names = SideNames(verdict.a_name, verdict.b_name)
    of_a, of_b = ([x.cost_per_million_transactions or 0 for x in side] for side in (a, b))
    if not any(of_a + of_b):
        return verdict
    if not all(of_a + of_b):
        reason = f"{names.b if all(of_a) else names.a} lacks target.cost_per_hour"
    elif len({(each.currency or "").casefold() for each in (*a, *b)}) > 1:
        reason = "they are not in one currency"
    else:
        price = ratio_of(of_a, of_b)
        told = f"{verdict.summary} Its price for a transaction is {_told(price, names)}."
        return evolve(
            verdict, price_median_ratio=price.value, price_interval=price.interval, summary=told
        )
    told = f"{verdict.summary} The prices are not compared, since {reason}."
    return evolve(verdict, price_reason=reason, summary=told)


def _who_is_faster(
    speed: ratios.Ratio, names: SideNames, shortfall: str
) -> tuple[ComparisonOutcome, str]:
    if not (speed.value and speed.interval):
        return "too_few", f"Too few to say which is faster: {shortfall}."
    if speed.interval[0] > 1:
        return "b_faster", f"{names.b} is {speed.value - 1:,.1%} faster than {names.a}."
    if speed.interval[1] < 1:
        return "a_faster", f"{names.a} is {1 / speed.value - 1:,.1%} faster than {names.b}."
    return "no_difference", f"No difference is proved between {names.a} and {names.b}."


def _unmet_limits(
    speed: list[float], p99: list[float], names: SideNames, min_gain: float
) -> list[str]:
    reasons = []
    if speed[0] <= 1 + min_gain:
        found = f"No gain is proved: the throughput ratio may be as low as {speed[0]:.3f}"
        if speed[1] < 1:
            found = f"{names.b} is slower: the throughput ratio is at most {speed[1]:.3f}"
        reasons.append(f"{found}, and must be above {1 + min_gain:g}.")
    if p99[1] > MOST_P99_RATIO:
        reasons.append(
            f"{names.b}'s p99 may be worse: the ratio may be as high as {p99[1]:.3f}, and "
            f"must be at most {MOST_P99_RATIO:g}."
        )
    return reasons


def _flaws(pair: Pair) -> list[str]:
    return [
        f"Trial {side} of pair {pair.number} is not valid. {flaw}"
        for side, trial in pair.trials()
        if (flaw := flaw_of(trial.window) if trial.window else trial.outcome.failures[0])
    ]


def _told(ratio: ratios.Ratio, names: SideNames) -> str:
    told, ends = f"{ratio.value:.3f} times {names.a}'s", ratio.interval
    return (
        f"{told} ({ratios.CONFIDENCE:.0%} interval {ends[0]:.3f} to {ends[1]:.3f})"
        if ends
        else told
    )
