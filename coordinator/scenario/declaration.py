"""What makes a field of the model a key of the scenario."""

from collections.abc import Callable, Iterator
from typing import Any, get_args

import attrs
from attrs import frozen

from coordinator.scenario.values import Reader
from shared.workload.profiles import Skew


@frozen
class Key:
    reader: Reader
    by_side: bool = True  # False for a pressure key that both sides of a comparison must share.
    free_text: bool = False  # It may hold a secret, so no message repeats its value.
    is_path: bool = False  # Relative to the file that gives it.
    bound: bool = False  # A later stage refuses a change since init.
    no_effect: bool = False  # On what a window measures, so two sides may differ in it.
    is_address: bool = False  # It always differs, so only how many are given is compared.
    # From any value but its default: how that departs from the standard workload, if it does.
    departure: Callable[[Any], str | None] | None = None
    modes: tuple[str, ...] = ()  # That read it, if not all do.
    skews: tuple[Skew, ...] = ()  # Of the profiles that read it, if not all do.


def declared_keys(kind: type, prefix: str = "") -> Iterator[tuple[str, Key]]:
    """Each field that is `Annotated` with a Key, in `kind` and its tables, by dotted name."""
    for field in attrs.fields(kind):
        if key := next((x for x in get_args(field.type) if isinstance(x, Key)), None):
            yield prefix + field.name, key
        elif isinstance(field.type, type) and attrs.has(field.type):
            yield from declared_keys(field.type, f"{prefix}{field.name}.")
