"""Copies of the kept attempt, to spoil. A forger may also put the hashes right afterwards."""

import csv
import json
import shutil
from contextlib import contextmanager, suppress

from attrs import evolve
from msgspec import ValidationError

from coordinator.analysis.verdict.driver import judge_driver
from coordinator.analysis.verdict.failures import counts_for_mix
from coordinator.analysis.verdict.rules import findings_of
from coordinator.analysis.verdict.steadiness import steadiness
from coordinator.analysis.verdict.version import RULES
from coordinator.evidence.codec import decode, document_of
from coordinator.evidence.files import sha256_of, to_json
from coordinator.evidence.run import Readings, RunReceipt
from coordinator.evidence.upgrade import upgraded
from coordinator.evidence.window import WindowResult
from coordinator.guard.judge import judge
from shared.workload.deck import judge_mix
from tests.support.receipts import KEPT
from tests.support.schema import schema_problem

RECEIPT, JOURNAL = "runs/0001/receipt.json", "runs/0001/events.jsonl"
INTERVALS, PLAN = "runs/0001/intervals.csv", "runs/0001/manifest.json"
READINGS, HISTOGRAMS = "runs/0001/readings.json", "runs/0001/histograms.jsonl"
OBJECTS = "prepare/objects.jsonl"
DEFINITIONS = {
    "manifest.json": "manifest",
    "prepare.json": "prepare",
    "cleanup.json": "cleanup",
    "world-state.json": "world_state",
    "export.json": "export",
    "runs/*/manifest.json": "run_manifest",
    "runs/*/receipt.json": "run_receipt",
    "runs/*/readings.json": "readings",
    "runs/*/events.jsonl": "event",
    OBJECTS: "object_line",
}


def failed(judgement, kind="evidence"):
    return {x.name: x.detail for x in judgement.checks if x.kind == kind and not x.passed}


def unmet(judgement):
    return {int(name.split()[0]) for name in failed(judgement, "formal")}


def outcomes(judgement):
    return [run.outcome for run in judgement.runs]


def with_failure(text, code="made_up", status="fail"):
    """The fields by which a receipt owns up to one failure, and to nothing else."""
    findings = [{"code": code, "severity": "failure", "text": text}]
    return {"status": status, "failures": [text], "warnings": [], "findings": findings}


def nothing_lost(window):
    facts = window["temporal_closeout"]["facts"]
    commits = sum(
        facts[x]["low"] for x in ("orders_committed", "results_filled", "results_cancelled")
    )
    return {"acknowledged": commits, "lost": 0, "lost_trade_ids": [], "lost_seconds": 0}


def steady_for(statements):
    """Of a window that was not steered, with so many statements in each of its seconds."""
    return {"steady": document_of(steadiness(statements, len(statements), []))}


def findings_for(window):
    """The fields that the present rules give a stored window."""
    result = decode(window, WindowResult)
    judged = document_of(evolve(result, findings=findings_of(result)))
    return {key: judged[key] for key in ("failures", "warnings", "findings")}


def summaries_for(window):
    """The mix and the driver's saturation, as the present rules give them."""
    result = decode(window, WindowResult)
    counts = counts_for_mix(result, {kind: x.count for kind, x in result.transactions.items()})
    return {
        "mix": [*map(document_of, judge_mix(result.declared_mix, counts))],
        "driver": document_of(judge_driver(result.workers, result.driver.coordinator_cpu_seconds)),
    }


def histograms_for(window):
    """Made-up lines for a window of the kept attempt, whose latencies become theirs.

    Every type gets the percentiles of all transactions, so that those stay as they were.
    """
    latency = window["all_transactions"]["latency_ms"]
    latency.update(p95=latency["p99"], p999=latency["max"])
    counts = {"p50": 50, "p90": 40, "p99": 9, "max": 1}
    buckets = [(round(latency[name] * 1000), count) for name, count in counts.items()]
    for figures in (window["all_transactions"], *window["transactions"].values()):
        figures.update(latency_ms=dict(latency), service_time_ms=dict(latency))
    line = {"window": window["window"], "measure": "latency", "max_us": buckets[-1][0]}
    return [line | {"transaction": kind, "buckets": buckets} for kind in window["transactions"]]


def assert_honest(root):
    """Real evidence fits the schema, line by line, and satisfies the guard, if any run passed."""
    for pattern, definition in DEFINITIONS.items():
        for path in root.glob(pattern):
            text = path.read_text()
            for each in text.split("\n")[:-1] if path.suffix == ".jsonl" else [text]:
                assert schema_problem(json.loads(each), definition) is None, path
    judgement = judge(root)
    assert failed(judgement).keys() <= {"result"}, failed(judgement)
    assert schema_problem(json.loads(to_json(document_of(judgement))), "guard") is None
    return judgement


def assert_valid(root):
    judgement = assert_honest(root)
    assert judgement.valid, judgement.runs
    return judgement


class Evidence:
    def __init__(self, root, source=KEPT[-1]):
        self.root = shutil.copytree(source, root, ignore=shutil.ignore_patterns("data"))

    def read(self, name):
        text = (self.root / name).read_text()
        if name.endswith(".csv"):
            return list(csv.DictReader(text.splitlines()))
        return json.loads(text) if name.endswith(".json") else [*map(json.loads, text.splitlines())]

    def write(self, name, content):
        (self.root / name).parent.mkdir(exist_ok=True)
        with (self.root / name).open("w") as file:
            if name.endswith(".csv"):
                rows = csv.DictWriter(file, content[0], lineterminator="\n")
                rows.writeheader()
                rows.writerows(content)
            else:
                documents = [content] if name.endswith(".json") else content
                file.writelines(f"{json.dumps(each)}\n" for each in documents)

    @contextmanager
    def editing(self, name):
        content = self.read(name)
        yield content
        self.write(name, content)

    def set(self, name, path, value):
        """`path` has slashes. `value` may be a function of the old one, or ... to remove it."""
        with self.editing(name) as place:
            *way, last = (int(key) if key.isdecimal() else key for key in path.split("/"))
            for key in way:
                place = place[key]
            if value is ...:
                del place[last]
            else:
                place[last] = value(place[last]) if callable(value) else value

    def remove(self, name):
        path = self.root / name
        shutil.rmtree(path) if path.is_dir() else path.unlink()

    def receipts(self):
        runs = sorted(str(x.relative_to(self.root)) for x in self.root.glob("runs/*/receipt.json"))
        names = ["manifest.json", "prepare.json", *runs, "cleanup.json"]
        return [name for name in names if (self.root / name).exists()]

    def reseal(self, readings=True):
        """With `readings`, each run's are first written anew from its receipt."""
        previous = {}
        for name in self.receipts():
            with self.editing(name) as receipt:
                receipt["previous"] = dict(previous)
                if readings and any(x.endswith("/readings.json") for x in receipt["files"]):
                    with suppress(ValidationError):
                        Readings.of(RunReceipt.of(receipt)).write((self.root / name).parent)
                there = (file for file in receipt["files"] if (self.root / file).is_file())
                receipt["files"] = {file: sha256_of(self.root / file) for file in there}
            previous[name] = sha256_of(self.root / name)
        return self

    def under_present_rules(self):
        """As if another build with today's rules had judged its run."""
        with self.editing(RECEIPT) as receipt:
            receipt.update(upgraded(receipt, WindowResult))
            receipt.update(durability=nothing_lost(receipt))
            self.write(HISTOGRAMS, histograms_for(receipt))
            receipt.update(summaries_for(receipt))
            receipt.update(steady_for([int(x["statements"]) for x in self.read(INTERVALS)]))
            receipt.update(findings_for(receipt))
            receipt["files"] |= dict.fromkeys((READINGS, HISTOGRAMS), "0" * 64)
        return self.judged_by(RULES)

    def judged_by(self, rules):
        for name in (PLAN, RECEIPT):
            self.set(name, "rules", rules)
        return self.reseal()

    def judge(self):
        return judge(self.root)


def objections(judgement):
    """By the check's name, without its run's."""
    return {name.split()[-1]: detail for name, detail in failed(judgement).items()}
