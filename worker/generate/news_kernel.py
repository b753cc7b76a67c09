"""Fills the body of a news item with words."""

from shared.world.lcg import draw
from worker.compiled import compiled
from worker.generate.cells import WORD_BYTES, Integers
from worker.generate.memory import leading_zero_bytes, reversed_bytes, store

OVERRUN = 2 * WORD_BYTES
_SPACE = ord(" ")


@compiled
def write_words(state: int, vocabulary: Integers, at: int, length: int) -> None:
    """Writes `length` bytes and up to OVERRUN more. The words are packed as codes are."""
    stop = at + length
    while at < stop:
        state, choice = draw(state, 0, len(vocabulary) - 1)
        store(at, vocabulary[choice])
        at += WORD_BYTES - leading_zero_bytes(reversed_bytes(vocabulary[choice]))
        store(at, _SPACE)
        at += 1
