"""The text by which transactions look things up: names and tax ids."""

from functools import cache
from typing import NamedTuple

from shared.world import lcg
from shared.world.lcg import between, stream
from shared.world.securities import ISSUES, company_of, issue_of
from shared.world.words import SYLLABLES, capital, proper, spell

_GIVEN_NAMES = 5495
_MALE_NAMES = 1220
_SURNAMES = 65_000
_TAX_IDS = 10**10 * 26**4
_SCATTER = 2_654_435_761_000_003  # Shares no factor with any count of names below.
_COMPANY_FORMS = ("Inc.", "Group", "Holdings", "& Partners", "Works, Ltd.", "Corporation", "Co.")


class Person(NamedTuple):
    first_name: str
    initial: str
    last_name: str
    gender: str


def person(seed: int, person_id: int) -> Person:
    """A customer's person id is its customer id."""
    number = between(stream(seed, lcg.PERSON, person_id), 0, 2**60)
    number, surname = divmod(number, _SURNAMES)
    number, initial = divmod(number, 26)
    number, percent = divmod(number, 100)
    if percent < 49:
        gender, given = "M", number % _MALE_NAMES
    else:
        gender, given = "F", _MALE_NAMES + number % (_GIVEN_NAMES - _MALE_NAMES)
    return Person(proper(given), capital(initial), proper(_GIVEN_NAMES + surname), gender)


def executor_name(seed: int, person_id: int) -> str:
    who = person(seed, person_id)
    return f"{who.first_name} {who.last_name}"


@cache
def _name_offset(seed: int) -> int:
    return stream(seed, lcg.UNIQUE_NAMES, 0)


def _unique(seed: int, entity_id: int, count: int) -> int:
    """A permutation, so any `count` consecutive ids get different numbers."""
    return (entity_id * _SCATTER + _name_offset(seed)) % count


def tax_id(seed: int, person_id: int) -> str:
    letters, digits = divmod(_unique(seed, person_id, _TAX_IDS), 10**10)
    text = f"{digits:010}"
    first = capital(letters) + capital(letters // 26)
    second = capital(letters // 26**2) + capital(letters // 26**3)
    return f"{text[:3]}{first}{text[3:7]}{second}{text[7:]}"


def broker_name(seed: int, broker_id: int) -> str:
    who = person(seed, -broker_id)
    surname = spell(_unique(seed, broker_id, len(SYLLABLES) ** 4), 4).capitalize()
    return f"{who.first_name} {who.initial}. {surname}"


def company_name(seed: int, company_id: int) -> str:
    letters = spell(_unique(seed, company_id, len(SYLLABLES) ** 5), 5)
    form = _COMPANY_FORMS[company_id % len(_COMPANY_FORMS)]
    return f"{letters[:6].capitalize()} {letters[6:].capitalize()} {form}"


def security_name(seed: int, security: int) -> str:
    return f"{ISSUES[issue_of(security)]} of {company_name(seed, company_of(security))}"
