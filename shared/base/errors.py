"""The two ways a command ends badly on purpose. Each is shown as text, never as a traceback."""

from shared.base.finding_codes import Code


class TipocError(Exception):
    """One or more sentences, each naming a cause and its cure."""

    exit_status = 1

    def __init__(self, *problems: str, code: Code = Code.ERROR) -> None:
        super().__init__("\n".join(problems))
        self.problems = list(problems)
        self.code = code  # Of the findings that they become in a receipt.


class Refusal(TipocError):
    """The request was turned down before anything changed."""

    exit_status = 2


class Failure(TipocError):
    """Work began and did not pass."""
