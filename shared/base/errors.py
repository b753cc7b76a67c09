"""The ways a command ends badly on purpose. Each is shown as text, never as a traceback."""

from collections.abc import Sequence
from typing import Literal

from shared.base.finding_codes import Code

ErrorStatus = Literal["fail", "refused", "interrupted"]
EXIT_STATUS = {"pass": 0, "fail": 1, "refused": 2, "interrupted": 130}


class TipocError(Exception):
    """One or more sentences, each naming a cause and its cure."""

    status: ErrorStatus = "fail"
    exit_status = EXIT_STATUS[status]

    def __init__(self, *problems: str, code: Code = Code.ERROR) -> None:
        super().__init__("\n".join(problems))
        self.problems = list(problems)
        self.code = code  # Of the findings that they become in a receipt.


class Refusal(TipocError):
    """The request was turned down before anything changed."""

    status = "refused"
    exit_status = EXIT_STATUS[status]


class Failure(TipocError):
    """Work began and did not pass."""


class Interruption(TipocError):
    """Ctrl-C or a signal came before there was a result to keep."""

    status = "interrupted"
    exit_status = EXIT_STATUS[status]


def refuse_for(problems: Sequence[str]) -> None:
    if problems:
        raise Refusal(*problems)
