from coordinator.analysis.queries import engines_in
from coordinator.evidence.queries import Staleness
from coordinator.evidence.side_files import Plan
from coordinator.run.queries.staleness import StalenessMeter
from shared.protocol.tallies import Interval

START = 5000


def staleness(answers, measured_s=(0, 100)):
    """Two workers, who report in turn, each see a trade completed every 0.2 s."""
    meter = StalenessMeter(START)
    for second in range(20):
        for offset in (0.1, 0.2):
            fills = [(second + offset + 0.2 * n, 1) for n in range(5)]
            sent = [each for each in answers if int(each[0]) == second and offset == 0.1]
            meter.hear(Interval(second, fills=fills, answers=sent))
            meter.settle(second + (offset == 0.2), measured_s)
    return meter.staleness()


def test_an_answer_with_every_acknowledged_trade_is_not_stale_however_many_more_it_has():
    assert staleness([(4.05, START + 40), (6.05, START + 500)]) == Staleness(0, 0)


def test_an_answer_is_as_old_as_the_first_trade_that_it_lacks():
    found = staleness([(t + 0.05, START + 10 * (t - 3)) for t in range(4, 15)] + [(19.05, START)])
    assert 2.95 <= found.median <= 2.98
    assert round(found.max, 2) == 18.95


def test_without_trades_or_answers_there_is_a_reason_and_no_figure():
    assert "no query" in staleness([(1.0, START)], measured_s=(2, 20)).reason
    meter = StalenessMeter(START)
    meter.hear(Interval(0, answers=[(0.5, START)]))
    meter.settle(1, (0, 1))
    assert (meter.staleness().median, meter.staleness().max) == (None, None)
    assert "no trade" in meter.staleness().reason


def test_a_plan_names_each_engine_that_it_reads():
    steps = [["Reader_1", "root"], ["Scan_2", "mpp[tiflash]"], ["Scan_3", "cop[tikv]"], ["x", None]]
    plan = Plan(window=1, id="x", sql="", columns=["id", "task"], steps=steps)
    assert engines_in(plan) == {"tiflash", "tikv"}
    assert not engines_in(Plan(window=1, id="x", sql="", columns=["table"], steps=[["[a]"]]))
