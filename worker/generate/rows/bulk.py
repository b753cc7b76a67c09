"""Draws and symbols, an array at a time."""

import numpy as np

from shared.world.lcg import draw, skip, stream
from shared.world.securities import packed_symbol
from worker.compiled import compiled
from worker.generate.cells import Integers


@compiled
def _fill_draws(
    seed: int, stream_id: int, entities: Integers, skipped: int, bounds: Integers, values: Integers
) -> None:
    for entity in range(len(entities)):
        state = skip(stream(seed, stream_id, entities[entity]), skipped)
        for row in range(values.shape[2]):
            for field in range(len(bounds)):
                state, value = draw(state, bounds[field, 0], bounds[field, 1])
                values[field, entity, row] = value


def draw_rows(
    seed: int, stream_id: int, entities: Integers, rows: range, *bounds: tuple[int, int]
) -> Integers:
    """For each of `bounds`, a matrix by entity and row. An entity's rows share its stream."""
    values = np.empty((len(bounds), len(entities), len(rows)), np.int64)
    _fill_draws(seed, stream_id, entities, rows.start * len(bounds), np.array(bounds), values)
    return values


@compiled
def _pack_symbols(indexes: Integers, securities: int) -> None:
    for position in range(len(indexes)):
        indexes[position] = packed_symbol(indexes[position], securities)


def symbols_of(indexes: Integers, securities: int) -> Integers:
    symbols = indexes.copy()
    _pack_symbols(symbols.reshape(-1), securities)
    return symbols
