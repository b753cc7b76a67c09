"""cleanup.json. The next cleanup replaces it, so it carries over what earlier ones dropped."""

from attrs import Factory, define, frozen

from coordinator.evidence.values import Count


@frozen
class Disposal:
    kind: str
    what: str


@define
class Cleanup:
    policy: list[str] = Factory(list)
    dropped: list[str] = Factory(list)  # All that cleanups have set out to drop.
    gone: list[str] | None = None  # All that they removed in full. The first release did not say.
    database_dropped_after_runs: Count | None = None
    removed: list[Disposal] = Factory(list)
    kept: list[Disposal] = Factory(list)
