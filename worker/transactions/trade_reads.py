"""The reads that Trade-Lookup and Trade-Update share. Each frame has them under its own ids."""

from collections.abc import Iterable, Sequence

from worker.transactions.statement import INT, Call, Kind, Statement, Transaction, between, exactly

MOST_TRADES = 20
Found = tuple[int, int]  # A trade's id, and whether it is a cash trade.

OF_ACCOUNT = "i_t_ca_id_dts", "t_ca_id = {account:int}"
OF_SYMBOL = "i_t_s_symb_dts", "t_s_symb = {symbol:text}"


def first_in_period(
    id: str, whose: tuple[str, str], *, columns: str, reads: Sequence[Kind], joins: str = ""
) -> Statement:
    """Ties go by id, so that all sessions lock a list's rows in one order."""
    index, owner = whose
    first = f"ORDER BY t_dts, t_id LIMIT {MOST_TRADES}"
    return Statement(
        id,
        expect=between(0, MOST_TRADES),
        reads=reads,
        sql=f"""
        SELECT {columns} FROM trade FORCE INDEX ({index}) {joins}
        WHERE {owner} AND t_dts BETWEEN {{start:time}} AND {{end:time}} {first}""",
        # Its generic plan takes any BETWEEN to be narrow, and would read and sort the whole period.
        variants={
            "postgresql": f"""
            SELECT {columns}
            FROM (SELECT * FROM trade WHERE {owner} AND t_dts >= {{start:time}} {first}) AS trade
            {joins} WHERE t_dts <= {{end:time}} ORDER BY t_dts, t_id"""
        },
    )


def trades_of_account(frame: str) -> Statement:
    columns = "t_id, t_is_cash, t_bid_price, t_exec_name, t_trade_price"
    return first_in_period(f"{frame}.trades", OF_ACCOUNT, columns=columns, reads=[INT, INT])


class Details:
    """What followed from a completed trade."""

    def __init__(self, frame: str) -> None:
        self.settlement = Statement(
            f"{frame}.settlement",
            expect=exactly(1),
            sql="""
            SELECT se_amt, se_cash_due_date, se_cash_type FROM settlement
            WHERE se_t_id = {trade:int}""",
        )
        self.cash = Statement(
            f"{frame}.cash",
            expect=exactly(1),
            sql="SELECT ct_amt, ct_dts, ct_name FROM cash_transaction WHERE ct_t_id = {trade:int}",
        )
        self.history = Statement(
            f"{frame}.history",
            expect=between(2, 3),
            sql="""
            SELECT th_dts, th_st_id FROM trade_history WHERE th_t_id = {trade:int}
            ORDER BY th_dts LIMIT 3""",
        )

    def of(self, trades: Iterable[Found]) -> list[Call]:
        # These are most of a run's calls, so they are built without `Statement.__call__`.
        settlement, cash, history = self.settlement, self.cash, self.history
        calls: list[Call] = []
        for trade, is_cash in trades:
            key = (trade,)
            if is_cash:
                calls += (settlement, key), (cash, key), (history, key)
            else:
                calls += (settlement, key), (history, key)
        return calls


class TradesById(Details):
    """Frame 1, where only a trade's own row tells whether it has a cash transaction."""

    def __init__(self, frame: str) -> None:
        super().__init__(frame)
        self.trade = Statement(
            f"{frame}.trade",
            expect=exactly(1),
            reads=[INT],
            sql="""
            SELECT t_is_cash, t_bid_price, t_exec_name, tt_is_mrkt, t_trade_price
            FROM trade JOIN trade_type ON tt_id = t_tt_id WHERE t_id = {trade:int}""",
        )

    def read(self, trade_ids: Sequence[int], after: Sequence[Call] = ()) -> Transaction[None]:
        """The calls in `after` go first, in the same trip."""
        keys = [(trade,) for trade in trade_ids]
        reads = self.trade, self.settlement, self.history
        results = yield [*after, *[(read, key) for key in keys for read in reads]]
        trades = zip(keys, results[len(after) :: len(reads)], strict=True)
        if cash := [(self.cash, key) for key, [(is_cash,)] in trades if is_cash]:
            yield cash
