"""The commands that `tipoc-monitor --send` takes, as people type them."""

from attrs import frozen

from coordinator.scenario import values as read
from coordinator.scenario.keys import KEYS
from coordinator.scenario.model import LONGEST_EVENT_NAME, MOST_SESSIONS
from coordinator.scenario.values import Mistake
from shared.base.errors import Refusal

COMMANDS = "sessions=N, rate=N, pause, resume, mark=TEXT or finish"


@frozen
class SteeringCommand:
    """Exactly one field is given."""

    sessions: int | None = None
    rate: float | None = None
    paused: bool | None = None
    mark: str | None = None
    finish: bool = False


def read_steering(text: str) -> SteeringCommand:
    name, equals, value = (part.strip() for part in text.partition("="))
    try:
        match name.lower(), bool(equals):
            case "sessions", True:
                return SteeringCommand(sessions=read.integer(1, MOST_SESSIONS)(value))
            case "rate", True:
                return SteeringCommand(rate=KEYS["pressure.rate"].reader(value))
            case "pause" | "resume" as word, False:
                return SteeringCommand(paused=word == "pause")
            case "mark", True if value:
                return SteeringCommand(mark=read.free_text(LONGEST_EVENT_NAME)(value))
            case "finish", False:
                return SteeringCommand(finish=True)
    except Mistake as mistake:
        raise Refusal(f"--send {name}: {mistake}") from None
    raise Refusal(f"--send: that is no command. Give one of {COMMANDS}.")
