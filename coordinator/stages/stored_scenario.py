"""What init's scenario file said, for a later stage that is given no file."""

from collections.abc import Collection
from pathlib import Path

from coordinator.attempt.folder import Attempt
from coordinator.scenario.commands import holds_command
from coordinator.scenario.entries import Entry
from coordinator.scenario.reader import value_of
from coordinator.scenario.values import Mistake
from coordinator.scenario.writing import chosen_values
from shared.base.errors import Refusal
from shared.base.redaction import HIDDEN

_SOURCE = "the stored scenario"
_EARLIER_DEFAULTS = {"target.tls": "off"}


def stored_entries(attempt: Attempt, given: Collection[str], *, runs_commands: bool) -> list[Entry]:
    """`given` are the keys that --set gives, now or at init."""
    written = attempt.origin.written
    if written is None:
        # The first release stored every key. One that has its default of then was not chosen.
        written = chosen_values(attempt.manifest.scenario, _EARLIER_DEFAULTS)
    entries, lacking = [], []
    for key, value in {**written, "name": attempt.name}.items():
        entry = Entry(key, value, _SOURCE, Path.cwd())
        if key in given:
            continue
        is_command = _is_command(entry)
        if not (is_command or (HIDDEN in str(value) and attempt.origin.written is None)):
            entries.append(entry)
        elif runs_commands or not is_command:
            lacking.append(key)
    if lacking:
        raise Refusal(
            f"{', '.join(lacking)} may hold a secret, so init did not store it in full. Name the "
            f"scenario file, which was {attempt.origin.scenario_file}, or give it with --set."
        )
    return entries


def _is_command(entry: Entry) -> bool:
    try:
        return holds_command(value_of(entry))
    except Mistake:
        return False  # The full reading reports it.
