"""The four stages. The command line needs their names, and must stay quick to import."""

from typing import Literal

StageName = Literal["init", "prepare", "run", "cleanup"]
