"""Sends one command to the run that is at work on an attempt."""

import time
from contextlib import closing
from pathlib import Path

from coordinator.attempt.folder import runtime_folder
from coordinator.fleet.listeners import steering_socket
from coordinator.scenario.steering import read_steering
from shared.base.errors import Refusal
from shared.protocol.caller import Caller
from shared.protocol.messages import Rejected, Steer, Steered

PATIENCE_S = 5.0


def send(root: Path, command: str) -> str:
    """Returns what the run did, once that has taken effect."""
    read_steering(command)
    try:
        runtime = runtime_folder(root)
        if runtime:
            next(runtime.iterdir(), None)
    except OSError as error:
        raise Refusal(
            f"Cannot read {error.filename}: {error.strerror}. "
            "Only the user who runs the stage can steer it."
        ) from error
    if not runtime:
        raise Refusal(f"No stage is at work on {root}. Start `tipoc run`, or check the path.")
    with closing(Caller(steering_socket(runtime), None, Steered | Rejected)) as caller:
        match caller.ask(Steer(command.strip()), PATIENCE_S):
            case Steered(text, takes_effect_in_s):
                time.sleep(takes_effect_in_s)
                return text
            case Rejected(reason):
                raise Refusal(reason)
    raise Refusal(
        f"The stage on {root} does not answer. It is starting, ending or stopped. Look at its "
        "output before you send the command again."
    )
