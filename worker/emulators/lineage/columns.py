"""A token's inputs as a row of numbers. A column that its type does not use holds NONE."""

NONE = -1

(
    CARD,  # An index into DECK_TYPES.
    VARIANT,  # A frame, a kind of Market-Watch, or an index into TRADE_TYPES.
    CUSTOMER,
    ACCOUNT,
    SECURITY,
    WHEN,  # A day, or the start of a search in milliseconds.
    AMOUNT,  # Shares, days of history, or the length of a list.
    CHOICE,  # A sector, an industry, the account whose history is wanted, or the executor.
    BOUND,  # A limit in cents, or the first company of a range.
    FLAGS,
) = range(WIDTH := 10)

BY_TAX_ID, LARGE_OBJECT, BY_NAME, MARGIN, LIFO, ROLLBACK, RECENTLY_ORDERED = (
    1 << bit for bit in range(7)
)
WATCH_LIST, HOLDINGS, INDUSTRY = range(3)

TRADES_IN_A_LIST = 20
COMPANIES_IN_A_RANGE = 5000
