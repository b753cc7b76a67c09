"""What a run asks of the world: families, deck, statement ids and profiles."""
