"""The pairs of trials. Each trial is an ordinary fixed run in its side's attempt."""

from collections.abc import Callable
from contextlib import ExitStack

from attrs import evolve

from coordinator.analysis.comparison.fairness import as_trial
from coordinator.analysis.comparison.outcome import must_share_text, order_of
from coordinator.attempt.console import Console
from coordinator.attempt.folder import Attempt, locked, next_folder
from coordinator.compare.sides import Request, Side, Sides
from coordinator.compare.stage_process import StageProcesses
from coordinator.evidence.experiments import Pair, Trial, TrialRun
from coordinator.evidence.files import sha256_of
from coordinator.evidence.findings import Finding, note, warning
from coordinator.evidence.receipt import RUN_RECEIPT
from coordinator.evidence.window import WindowResult
from coordinator.evidence.world_state import WorldState
from coordinator.experiments.trials import run_pairs, speed_sentence
from coordinator.results.stored_runs import read_run
from coordinator.scenario.workers import chooses_workers, workers_of_both
from coordinator.stages.next_command import shown_path
from shared.base.errors import Failure
from shared.base.finding_codes import Code

_TROUBLE = ("outage: ", "Waiting for ")  # How a run begins the lines that explain a delay.


def attempt_of(side: Side) -> Attempt:
    assert side.attempt, "both sides are prepared before the first trial"
    return side.attempt


class Trials:
    def __init__(
        self, request: Request, sides: Sides, stages: StageProcesses, console: Console
    ) -> None:
        self.pairs: list[Pair] = []
        self.runs: list[TrialRun] = []
        self.findings: list[Finding] = []
        self._request, self._sides, self._stages, self._console = request, sides, stages, console
        self._prepared: dict[str, bool] = {}  # By side, once the first pair has settled it.

    def run(self, before_pair: Callable[[], object]) -> None:
        """Raises Failure if a trial does not stand. What was measured is kept."""

        def run_trial(number: int, letter: str) -> Trial:
            if letter == order_of(number)[0]:
                before_pair()
                self._align_requests()
            return Trial(self._run_trial(number, letter))

        for pairs in run_pairs(self._request.pairs, run_trial):
            self.pairs = pairs
            if not pairs[-1].windows:
                continue
            a, b = pairs[-1].windows
            if a.leases.first_token != b.leases.first_token:
                text = (
                    f"The sides of pair {len(pairs)} got different requests, since another run "
                    "used one of the databases."
                )
                self.findings.append(warning(Code.REQUESTS_DIFFER, text))
            if not (self._prepared or self._keeps_statement_forms(a, b)):
                self.pairs, self.runs = [], [evolve(each, pair=None) for each in self.runs]
                self.run(before_pair)
                return

    def _keeps_statement_forms(self, a: WindowResult, b: WindowResult) -> bool:
        """The first pair settles them. False if it must be run again, with text on both sides."""
        found = a.topology.prepared_statements, b.topology.prepared_statements
        asked = [side.scenario.pressure.prepared_statements for side in self._sides]
        if not must_share_text(asked, found):
            self._prepared = dict(zip("AB", found, strict=True))
            return True
        as_text = self._sides.b if found[0] else self._sides.a
        text = (
            f"{as_text.name} got text statements, because of its transport or its "
            "max_prepared_stmt_count. So both sides get them, and the first pair is run again."
        )
        self.findings.append(note(Code.TEXT_STATEMENTS, text))
        self._console.say(text)
        self._prepared = dict.fromkeys("AB", False)
        return False

    def _align_requests(self) -> None:
        """A window takes its attempt's next stream of tokens, so the one behind skips ahead."""
        roots = [attempt_of(side).root for side in self._sides]
        with ExitStack() as stack:
            for root in roots:
                stack.enter_context(locked(root))
            states = [WorldState.read(root) for root in roots]
            streams = max(state.token_streams for state in states)
            for root, state in zip(roots, states, strict=True):
                if state.token_streams < streams:
                    evolve(state, token_streams=streams).write(root)

    def _run_trial(self, number: int, letter: str) -> WindowResult:
        side = self._sides.a if letter == "A" else self._sides.b
        label = f"Pair {number} of {self._request.pairs}, {side.name}"
        folder = next_folder(attempt_of(side).root / "runs")

        def tell_of_trouble(line: str) -> None:
            if line.startswith(_TROUBLE):
                self._console.say(f"{label}: {line}")

        options = [*self._request.options, *self._options(letter, side)]
        end = self._stages.run("run", side, options, tell_of_trouble)
        window = None
        if (folder / RUN_RECEIPT).exists():
            receipt = read_run(folder).receipt
            self.runs.append(
                TrialRun(
                    pair=number,
                    side=letter,
                    run=str(folder),
                    status=receipt.header.status,
                    receipt_sha256=sha256_of(folder / RUN_RECEIPT),
                )
            )
            if receipt.stands:
                window = receipt.windows[0].result
        if not window:
            self._stages.stop_if_interrupted()
            problems = [*end.problems, f"Its logs are in {shown_path(attempt_of(side).logs)}."]
            raise Failure(f"{label} failed. {' '.join(problems)}", code=Code.TRIAL_FAILED)
        self._console.say(speed_sentence(label, window))
        return as_trial(window)

    def _options(self, letter: str, side: Side) -> list[str]:
        options = [f"pressure.restore={self._sides.restore}"]
        if side.scenario.pressure.min_statement_qps is None:
            options.append("pressure.min_statement_qps=0")  # The formal minimum is not asked here.
        if chooses_workers(side.scenario):
            workers = workers_of_both([each.scenario for each in self._sides])
            options.append(f"fleet.local_workers={workers}")
        if self._prepared:
            options.append(f"pressure.prepared_statements={self._prepared[letter]}")
        return options
