"""The run stage. It starts the local workers first, so that they load while it does."""

from contextlib import nullcontext
from pathlib import Path

from coordinator.analysis.verdict.version import RULES
from coordinator.attempt.environment import Environment
from coordinator.evidence.run import RulesUsed
from coordinator.fleet.local import started_workers
from coordinator.scenario.workers import pressure_workers
from coordinator.stages.receipt_writer import ReceiptWriter
from shared.base.host import usable_cores


def describe(env: Environment, receipt: ReceiptWriter) -> list[str]:
    from coordinator.stages import run_steps

    return run_steps.describe(env, receipt)


def execute(env: Environment, receipt: ReceiptWriter) -> None:
    receipt.record(RulesUsed(RULES))
    count = pressure_workers(env.scenario)
    # More than the cores would hold up the checks, and a refusal with them.
    with started_workers(env.attempt, count) if count <= usable_cores() else nullcontext() as local:
        from coordinator.stages import run_steps

        run_steps.execute(env, receipt, local)


def finish(env: Environment, receipt: Path) -> None:
    from coordinator.stages import run_steps

    run_steps.finish(env, receipt)
