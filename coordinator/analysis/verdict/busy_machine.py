"""Whether other programs took the machine that a local server ran on."""

from collections.abc import Iterator

from coordinator.evidence.findings import Finding, warning
from coordinator.evidence.window import WindowResult
from shared.base.finding_codes import Code

# Shares of the server's cores.
MOST_OF_IT = 0.5
MUCH_OF_IT = 0.25  # Enough to slow the server if the machine is full.
FULL = 0.85
FEWEST_SECONDS = 1.5  # One reading says too little.


def busy_machine(window: WindowResult) -> Iterator[Finding]:
    for host in window.server_activity.hosts if window.server_activity else ():
        share, is_full = host.other_programs_share or 0, (host.cpu_share or 0) >= FULL
        if host.seconds >= FEWEST_SECONDS and share >= (MUCH_OF_IT if is_full else MOST_OF_IT):
            yield warning(
                Code.BUSY_MACHINE,
                f"Other programs used {share:.0%} of the server's CPU on {host.address}, so the "
                "figures may understate the database. Stop them, and run again.",
            )
