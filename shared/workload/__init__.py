"""What a run asks of the world: transaction types, mix, statement ids and profiles."""
