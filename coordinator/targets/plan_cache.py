"""How often a server found each statement's plan in its cache, over one window."""

from attrs import frozen


@frozen
class CacheUse:
    hits: int | None = None
    executions: int | None = None
    reason: str | None = None  # Why there are no figures.


class PlanCache:
    """It counts from when it is made, and raises nothing. This one suits a server without one."""

    def finish(self) -> None:
        """The window has ended."""

    def use(self, id: str, example: str | None) -> CacheUse:
        """`example` is the statement as it was once sent."""
        return CacheUse(reason="The server does not report plan-cache hits.")
