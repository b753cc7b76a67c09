"""Invented words, spelled from numbers."""

SYLLABLES = tuple(consonant + vowel for vowel in "aeiou" for consonant in "bdghjlmnprstvwyz")
_ENDINGS = ("", "n", "r", "s", "l", "th", "nd", "m", "rt", "x", "", "ns", "ld")


def spell(number: int, syllables: int) -> str:
    """Numbers below 80 ** `syllables` each get a word of their own."""
    letters = ""
    for _ in range(syllables):
        number, digit = divmod(number, len(SYLLABLES))
        letters += SYLLABLES[digit]
    return letters


def word(number: int) -> str:
    """Four to eight small letters. Different numbers may share a word."""
    number, ending = divmod(number * 7919, len(_ENDINGS))
    number, length = divmod(number, 3)
    return spell(number, 3 if length else 2) + _ENDINGS[ending]


def proper(number: int) -> str:
    return word(number).capitalize()


def capital(number: int) -> str:
    return chr(ord("A") + number % 26)
