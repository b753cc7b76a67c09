"""The twelve transactions, as generators that do no I/O."""
