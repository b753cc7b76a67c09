"""init's --set options, which hold for later stages. Those with a command stay out of evidence."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from attrs import frozen

from coordinator.attempt.folder import Attempt
from coordinator.evidence.codec import document_of, read_part
from coordinator.evidence.files import to_json, write_whole
from coordinator.evidence.manifest import Origin
from coordinator.evidence.receipt import Owner
from coordinator.scenario.commands import as_data, holds_command
from coordinator.scenario.entries import Entry
from coordinator.scenario.reader import value_of
from coordinator.scenario.record import without_passwords
from shared.base.errors import Refusal
from shared.base.redaction import HIDDEN


@frozen
class Overrides:
    public: dict[str, object]
    private: dict[str, object]  # Values that hold a command.

    @classmethod
    def of(cls, options: Sequence[Entry]) -> "Overrides":
        values = without_passwords({entry.key: value_of(entry) for entry in options})
        private = {key: value for key, value in values.items() if holds_command(value)}
        public = {key: as_data(value) for key, value in values.items() if key not in private}
        return cls(public, private)

    def origin(self, scenario_file: Path | None, written: Sequence[Entry] = ()) -> Origin:
        of_file = Overrides.of([x for x in written if x.key not in self.public | self.private])
        return Origin(
            str(scenario_file.resolve()) if scenario_file else "",
            self.public,
            as_data(self.private),  # Apart, so that no reader of `overrides` runs a cut command.
            of_file.public | as_data(of_file.private),
        )

    def store(self, attempt: Attempt) -> None:
        if self.private:
            values = _PrivateValues(attempt.id, as_data(self.private, in_full=True))
            write_whole(private_file(attempt), [to_json(document_of(values))], mode=0o600)


@frozen
class _PrivateValues(Owner):
    set: dict[str, object]


def private_file(attempt: Attempt) -> Path:
    return attempt.data / "private-overrides.json"


def held_overrides(
    attempt: Attempt, options: Sequence[Entry], *, runs_commands: bool
) -> list[Entry]:
    """What init's options still say, where this stage's own are silent."""
    origin, given = attempt.origin, {entry.key for entry in options}
    held = {key: value for key, value in origin.overrides.items() if key not in given}
    private = [key for key in origin.private_overrides or () if key not in given]
    if origin.private_overrides is None:  # Release 0.1.0 masked what it took for a secret.
        masked = [key for key, value in held.items() if HIDDEN in str(value)]
        for key in masked:
            del held[key]
            if runs_commands or not key.endswith((".before", ".extra_args")):
                raise Refusal(
                    f"{key} held a secret at init, so it was not kept. Give it again with --set."
                )
    if private and runs_commands:
        held |= _private_values(attempt, private)
    return [_entry(key, value) for key, value in held.items()]


def _entry(key: str, value: Any) -> Entry:
    return Entry(key, value, "--set at init", Path.cwd())


def _private_values(attempt: Attempt, keys: list[str]) -> dict[str, object]:
    path = private_file(attempt)
    with suppress(Refusal, KeyError):
        stored = read_part(path, _PrivateValues)
        if stored.attempt_id == attempt.id:
            return {key: stored.set[key] for key in keys}
    raise Refusal(
        f"The full words of {', '.join(keys)}, as set at init, were kept only in {path}, which is "
        "gone or damaged. Put it back, or give each again with --set."
    )
