"""What a sweep's trials show: each cell's figures, the best, and its confirmation. No I/O."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from statistics import fmean, geometric_mean, median

from attrs import evolve

from coordinator.analysis.comparison.outcome import judge_comparison
from coordinator.analysis.search.points import flaw_of
from coordinator.analysis.server_terms import terms_of
from coordinator.analysis.sweep import plan
from coordinator.analysis.sweep.means import PooledMeans
from coordinator.analysis.sweep.plan import PlannedCell
from coordinator.analysis.sweep.summary import summary_of
from coordinator.analysis.verdict.cautions import unflushed_commits
from coordinator.analysis.verdict.latency_limits import limits_of, unmet_limits
from coordinator.evidence.experiments import Pair, Round, Sweep, Trial
from coordinator.evidence.findings import Finding, failure
from coordinator.evidence.sweeps import SweepCell
from coordinator.evidence.window import WindowResult
from coordinator.scenario.model import CASE, SideNames, SweepSettings
from shared.base.finding_codes import Code


def judge_sweep(settings: SweepSettings, rounds: Sequence[Round], pairs: Sequence[Pair]) -> Sweep:
    planned = plan.cells_of(settings)
    trials: list[list[Trial]] = [[] for _ in planned]
    for at, trial in (each for one in rounds for each in one.by_cell()):
        trials[at].append(trial)
    means = PooledMeans([[x.qps for x in _valid(each) if x.qps] for each in trials])
    cells = [_cell(at, planned[at], trials[at], means) for at in range(len(planned))]
    cells = [_against_others(at, planned, cells) for at in range(len(cells))]
    fit = [at for at, x in enumerate(cells) if x.statement_qps and not (x.failure or x.past_limit)]
    best = max(fit, key=means.mean, default=None)
    is_whole = sum(map(len, trials)) == sum(map(len, plan.orders_of(settings)))
    confirmation = None
    if sides := plan.confirming(settings, best if is_whole else None):
        names, limits = SideNames(sides.a.name, sides.b.name), limits_of(sides.b.pressure)
        confirmation = judge_comparison(pairs, plan.CONFIRMING_PAIRS, 0.0, names, limits)
    last_pair = pairs[plan.CONFIRMING_PAIRS - 1 :]
    sweep = Sweep(
        axes=plan.axes_of(settings),
        cells=cells,
        best=best,
        near_best=[] if best is None else means.near(best, [at for at in fit if at != best]),
        baseline=0 if best is None else plan.baseline_for(settings, best),
        confirmation=confirmation,
        finished=is_whole and (not sides or any(pair.a and pair.b for pair in last_pair)),
        summary="",
    )
    return evolve(sweep, summary=summary_of(sweep))


def sweep_findings(sweep: Sweep, settings: SweepSettings) -> Iterator[Finding]:
    """The minimum rate is asked of the best cell: others may be slow by design."""
    best = sweep.best_cell
    minimum = settings.cells[sweep.best or 0].pressure.min_statement_qps or 0
    if (qps := (best and best.statement_qps) or 0) < minimum:
        found = f"The best cell gave {qps:,.1f}" if best else "No cell is the best"
        text = f"{found}, and {minimum:,.0f} statements a second are required."
        yield failure(Code.TOO_SLOW, text)


def _valid(trials: Sequence[Trial]) -> list[WindowResult]:
    return [x.window for x in trials if x.window and not flaw_of(x.window)]


def _cell(at: int, planned: PlannedCell, trials: Sequence[Trial], means: PooledMeans) -> SweepCell:
    windows = _valid(trials)
    cell = SweepCell(
        name=planned.name,
        values=planned.values,
        x=planned.x,
        windows=[each.window for each in windows],
        failure=next((text for each in trials for text in each.outcome.failures), None),
    )
    if not windows:
        return cell
    causes = Counter(cause.code for each in windows for cause in each.diagnosis[:1])
    analytics = [each.analytics for each in windows if each.analytics]
    ages = [age for x in analytics if (age := x.staleness_seconds.median) is not None]
    cell = evolve(
        cell,
        cause=causes.most_common(1)[0][0] if causes else None,
        durable=not any(map(_gives_up_durability, windows)),
        analytic_queries_per_hour=fmean(x.queries_per_hour for x in analytics)
        if analytics
        else None,
        staleness_seconds=median(ages) if ages else None,
    )
    if not (trading := [each for each in windows if each.qps]):
        return cell
    return evolve(
        cell,
        statement_qps=means.mean(at),
        interval=means.interval(at),
        transactions_per_second=_mean([x.throughput.transactions_per_second for x in trading]),
        p99_ms=_mean([each.p99_ms for each in trading]),
        past_limit=next(iter(unmet_limits(trading, limits_of(planned.variant.pressure))), None),
    )


def _gives_up_durability(window: WindowResult) -> bool:
    """A server's own choice to leave torn pages unguarded may suit its disks, unlike a cell's."""
    guard = window.global_variables.get(terms_of(window).torn_page_setting or "")
    is_unguarded = guard and guard.asked is not None and guard.value.lower() == "off"
    return bool(is_unguarded or [*unflushed_commits(window)])


def _mean(values: Sequence[float]) -> float | None:
    return geometric_mean(values) if all(values) else None


def _against_others(at: int, planned: list[PlannedCell], cells: list[SweepCell]) -> SweepCell:
    """Its efficiency, and what trading and analytics cost each other."""
    own, cell = planned[at], cells[at]

    def share(figure: Callable[[SweepCell], float | None], other: int | None) -> float | None:
        mine, theirs = figure(cell), None if other is None else figure(cells[other])
        return mine / theirs if mine is not None and theirs else None

    def lightest(side: int) -> int | None:
        """The cell that differs only in having the fewest customer (0) or analytic (1) sessions."""
        mine = _sessions(own)
        lighter = [
            other
            for other, theirs in enumerate(map(_sessions, planned))
            if theirs[side] < mine[side] and theirs[1 - side] == mine[1 - side]
            if _other_settings(planned[other]) == _other_settings(own)
        ]
        return min(lighter, key=lambda other: _sessions(planned[other]), default=None)

    first = [each.place for each in planned].index((0, *own.place[1:]))
    speedup, first_x = share(lambda x: x.statement_qps, first), planned[first].x
    without_analytics, without_trading = lightest(1), lightest(0)
    trading = share(lambda x: x.statement_qps, without_analytics)
    analytics = share(lambda x: x.analytic_queries_per_hour, without_trading)
    return evolve(
        cell,
        efficiency=speedup * first_x / own.x if speedup and own.x and first_x else None,
        trading_kept=trading,
        trading_against=None if trading is None else without_analytics,
        analytics_kept=analytics,
        analytics_against=None if analytics is None else without_trading,
    )


def _sessions(cell: PlannedCell) -> tuple[int, int]:
    return cell.variant.pressure.concurrency, cell.variant.pressure.analytics.sessions


def _other_settings(cell: PlannedCell) -> list[int | None]:
    """Its place on each axis, unless the value there sets nothing but numbers of sessions."""
    variant, counts = cell.variant, {plan.SESSIONS, plan.ANALYTIC_SESSIONS}
    is_plain = not (variant.before or variant.overrides.keys() - counts - cell.values.keys())
    return [
        None if key in counts or (key == CASE and is_plain) else at
        for key, at in zip(cell.values, cell.place, strict=True)
    ]
